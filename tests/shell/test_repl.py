"""The prompt, through a pseudo-terminal and a terminal emulator."""

import os
import sys
import time
from contextlib import suppress

import pexpect
import pyte
import pytest

UP, RIGHT, CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\x1b[A", "\x1b[C", "\x03", "\x04", "\x12", "\x15"
PATIENCE = 90  # seconds
# Holds the heavy imports back until a file appears.
GATED = """
import os, sys, time
def gate(event, arguments):
    while event == "import" and arguments[0] == "numpy" and not os.path.exists("open"):
        open("waiting", "w").close()
        time.sleep(0.02)
sys.addaudithook(gate)
from residql.shell.command import main
sys.exit(main())
"""


class Terminal:
    def __init__(self, arguments, folder, environment):
        self.child = pexpect.spawn(sys.executable, arguments, cwd=folder, env=environment, dimensions=(200, 80))
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(80, 200)
        self.screen.write_process_input = self.child.send  # answers the prompt's questions about the cursor
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        self.lines = self.screen.display

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.lines).rstrip()

    @property
    def line(self):
        return self.lines[self.screen.cursor.y].rstrip()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                try:
                    data = self.child.read_nonblocking(65536, 0.2)
                except pexpect.EOF:
                    pytest.fail(f"the process ended:\n{self.text}")
                self.raw += data
                self.stream.feed(data)
                self.lines = self.screen.display

    def shows(self, text):
        self.until(lambda: text in self.text)

    def ready(self):
        """The status line is drawn only while the prompt reads keys."""
        self.until(lambda: self.line.startswith("rq>") and " | " in self.lines[-1])

    def type(self, keys, line):
        self.child.send(keys)
        self.until(lambda: self.line == line)

    def enter(self, keys, answer):
        self.child.send(keys + "\r")
        self.until(lambda: answer in self.text.rpartition("rq>")[0])
        self.ready()

    def colour_of(self, word):
        return self.screen.buffer[self.screen.cursor.y][self.line.index(word)].fg

    def leave(self, keys=CTRL_D):
        self.child.send(keys)
        self.child.expect(pexpect.EOF, timeout=PATIENCE)
        assert b"Traceback" not in self.raw + self.child.before
        return self.child.wait()


@pytest.fixture
def start(tmp_path, environment):
    started = []

    def start(*arguments, program=("-m", "residql"), prompts=True, **variables):
        started.append(terminal := Terminal([*program, *arguments], tmp_path, environment | variables))
        if prompts:
            terminal.ready()
        return terminal

    yield start
    for terminal in started:
        terminal.child.close(force=True)


def test_a_first_session_follows_the_suggestions(start):
    terminal = start()
    terminal.shows("Try:\n  fit log(y) ~ x + x^2 on cars; check residuals; smear predict")
    terminal.shows("no table | no model")
    terminal.enter("\t", "m1: log(dist) ~ speed + speed^2")
    terminal.enter("fit spending ~ years on health", "m2: spending ~ years")
    terminal.shows("table health | m2: spending ~ years")
    terminal.until(lambda: terminal.line == "rq> check residuals")
    terminal.enter(RIGHT, "fix: refit spending")
    fix = terminal.text.rpartition("rq> check residuals")[2].partition("fix: ")[2].partition("\n")[0]
    terminal.enter("", "\nrq>\n")  # Enter alone does not take a suggestion
    terminal.enter("show tables", "whiteside")
    terminal.until(lambda: terminal.line == f"rq> {fix}")
    assert "m3" not in terminal.text
    terminal.enter("\t", "m3: ")
    assert terminal.leave("quit\r") == 0


def test_completion_colour_and_mistakes(start, tmp_path):
    (tmp_path / "shop.csv").write_text("cost ($),<b>\x1b[2J,size\n1,2,1\n2,5,3\n4,6,2\n5,9,9\n")
    terminal = start("shop.csv")
    terminal.shows("table shop | no model")
    terminal.type("fi\t cos\t ~ ", "rq> fit `cost ($)` ~")
    assert (terminal.colour_of("fit"), terminal.colour_of("cost")) == ("blue", "default")
    terminal.child.send("\t")
    terminal.until(lambda: r"`<b>\x1b[2J`" in terminal.text.rpartition("rq>")[2])
    terminal.child.send("`<\t")
    terminal.enter("", "m1: ")
    terminal.shows(r"table shop | m1: `cost ($)` ~ `<b>\x1b[2J`")
    terminal.enter("fit size ~ `\x1b[200~\x07\x1b[201~`", r"no column `\x07`")
    terminal.enter("lm(size ~ x, data = shop)", "write `fit size ~ x on shop`")
    terminal.type('describe "sh\t', 'rq> describe "shop.csv"')
    assert b"\x1b[2J" not in terminal.raw
    assert terminal.leave(CTRL_U + CTRL_D) == 0


def test_statements_over_several_lines(start):
    terminal = start()
    terminal.type("fit mpg ~ wt +\r", "...")
    terminal.type("log(hp\r", "...")
    terminal.type(")\x1b\r", "...")
    terminal.enter("on mtcars", "m1: mpg ~ wt + log(hp)")
    terminal.enter("\x1b[200~fit dist ~ speed\r\n\ton cars\r\n\r\nexpect n = 50\r\n\x1b[201~", "n is 50")
    # A terminal that does not mark pastes sends the same keys as typing would, all at once.
    terminal.enter("fit dist ~ speed\r  # slow ones\r\twhere speed < 10\rexpect n = 6", "n is 6")
    terminal.enter("fit dist ~ (speed\r", "never closed")
    terminal.enter("expect n = 7", "failed")
    assert terminal.leave() == 0


def test_history_is_private_persists_and_can_be_searched(start, tmp_path):
    first = start()
    first.enter("help spline", "natural cubic")
    first.enter("help ohm", "resistor")
    assert first.leave() == 0
    assert (tmp_path / ".state" / "residql" / "history").stat().st_mode & 0o777 == 0o600
    second = start()
    second.type(UP, "rq> help ohm")
    second.child.send(CTRL_U + CTRL_R + "spl")
    second.shows("help spline")
    second.enter("\r", "natural cubic")


def test_slow_work_shows_progress_and_ctrl_c_keeps_the_rest(start, tmp_path):
    os.mkfifo(tmp_path / "slow.csv")  # reading it waits for ever
    terminal = start()
    terminal.child.send('fit dist ~ speed on cars; load "slow.csv"; refit using hc3\r')
    terminal.until(lambda: 'load "slow.csv"' in terminal.line and "Ctrl-C stops" in terminal.line)
    terminal.child.send(CTRL_C)
    terminal.shows("Stopped.")
    terminal.ready()
    assert "Ctrl-C stops" not in terminal.text
    terminal.type("half typed", "rq> half typed")
    terminal.type(CTRL_C, "rq> check residuals")
    terminal.enter("expect n = 50", "passed")
    terminal.shows("table cars | m1: dist ~ speed")


def test_the_prompt_works_before_the_imports_finish(start, tmp_path):
    terminal = start(program=("-c", GATED))
    terminal.enter("fti", "did you mean `fit`?")
    terminal.child.send("describe cars\r")
    terminal.shows("Ctrl-C stops")
    terminal.child.send(CTRL_C)
    terminal.shows("Stopped.")
    terminal.ready()
    (tmp_path / "open").touch()
    terminal.enter("fit dist ~ speed on cars", "3.932")


def test_ctrl_c_during_an_import_waits_for_it(start, tmp_path):
    terminal = start("-e", "help", program=("-c", GATED), prompts=False)
    terminal.until((tmp_path / "waiting").exists)
    terminal.child.send(CTRL_C)
    terminal.shows("^C")
    (tmp_path / "open").touch()
    terminal.shows("error: interrupted")
    assert terminal.leave("") == 130


def test_i_stays_open_after_a_script_even_if_it_fails(start, tmp_path):
    (tmp_path / "a.rq").write_text("fit dist ~ speed on cars as line\nfit dist ~ sped")
    terminal = start("-i", "a.rq", NO_COLOR="1")
    terminal.shows("at a.rq, line 2")
    terminal.shows("line: dist ~ speed")
    terminal.type("fit 2", "rq> fit 2")
    assert {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()} == {"default"}


def test_an_ascii_terminal_gets_ascii(start):
    terminal = start("-i", "-e", "table größe: x = 1..9; describe", LC_ALL="C")
    terminal.shows(r"table gr\xf6\xdfe | no model")
    assert terminal.raw.isascii()


def test_a_dumb_terminal_still_works(start):
    terminal = start(prompts=False, TERM="dumb")
    terminal.shows("rq>")
    terminal.child.send("fit dist ~ speed on cars\r")
    terminal.until(lambda: "3.932" in terminal.text and terminal.line == "rq>")
    assert terminal.leave() == 0
