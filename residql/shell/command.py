"""The `residql` command. Nothing heavy is imported until a script has parsed."""

import argparse
import atexit
import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from residql.errors import InternalError, ResidqlError
from residql.shell import interrupts
from residql.shell.console import ERROR, INTERRUPTED, PASSED, PIPE_CLOSED, Console
from residql.shell.scripts import Script, is_data, loading, read_file, read_stream, typed
from residql.shell.startup import quick_imports

if TYPE_CHECKING:
    from residql.interpreter.session import Session

_EXAMPLES = """\
examples:
  residql                  open the prompt
  residql sales.csv        open the prompt with this table loaded
  residql model.rq         run a script
  residql -e 'fit dist ~ speed on cars; check residuals'
  residql -e help          list the statements

exit status: 0, or 1 after a failed `expect`, or 2 on an error"""


class _Arguments(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ResidqlError(message, "`residql --help` lists the options")


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = _Arguments(
        prog="residql",
        description="A small language for regression and residual analysis.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="a script to run, or data files to load first")
    add("-e", metavar="TEXT", dest="texts", action="append", default=[], help="run these statements")
    add("-i", dest="stay", action="store_true", help="open the prompt afterwards")
    add("--json", action="store_true", help="print one JSON result on each line, errors too")
    add("--scheduler", metavar="ADDRESS", help="read and fold files on this Dask cluster")
    add("--version", action="store_true", help="show the version and exit")
    return parser.parse_intermixed_args(arguments)


def run_process() -> int:
    """`main`, for a process that ends with it. Python would take a tenth of a short run to free the libraries."""
    ended: list[int] = []
    atexit.register(lambda: ended and os._exit(ended[0]))  # registered first, so it runs after every other clean-up
    ended.append(main())
    return ended[0]


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    console = Console(as_json="--json" in arguments)
    try:
        try:
            with interrupts.ending_cleanly(), interrupts.handled(), ExitStack() as closing:
                return _run(_options(arguments), console, closing)
        except ResidqlError as error:
            return console.refuse(error)
        except OSError:
            raise
        except Exception as error:
            return console.refuse(InternalError(f"residql failed unexpectedly ({error!r})", "please report it"))
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        with suppress(OSError, KeyboardInterrupt):
            console.refuse(ResidqlError("interrupted"))
        return INTERRUPTED
    except OSError as error:
        # Python flushes again as it exits, and would complain of the same fault.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        with suppress(OSError):
            print(f"error: input or output failed: {error.strerror or error}", file=sys.stderr)
        return ERROR


def _run(options: argparse.Namespace, console: Console, closing: ExitStack) -> int:
    if options.version:
        from importlib import import_module

        print(f"residql {import_module('residql').__version__}")
        return PASSED
    paths = [name for name in options.files if not is_data(name)]
    if len(paths) > 1:
        raise ResidqlError(f'"{paths[0]}" and "{paths[1]}" are both scripts', "run one at a time")
    path = Path(paths[0]) if paths and paths != ["-"] else None
    folder = path.parent if path and os.path.isfile(path) else Path()
    reads_on = options.stay or not (paths or options.texts)
    prompts = reads_on and sys.stdin.isatty()
    piped = paths == ["-"] or (reads_on and not prompts)

    scripts = [loading(name, folder) for name in options.files if is_data(name)]
    scripts += [read_file(path)] if path else [read_stream(sys.stdin.buffer)] if paths else []
    scripts += [typed("\n".join(options.texts))] if options.texts else []
    scripts += [read_stream(sys.stdin.buffer)] if piped and paths != ["-"] else []
    status = _check_syntax(scripts, console)
    if status and not prompts:
        return status

    client = _connect(options.scheduler, closing) if options.scheduler else None

    def start() -> "Session":
        return _session(client, folder=folder, script=path, stdin=None if prompts or piped else sys.stdin.buffer)

    if prompts:
        from residql.shell.repl import converse

        return converse(start, console, () if status else scripts, folder)
    return console.run_all(start(), scripts)


def _check_syntax(scripts: list[Script], console: Console) -> int:
    from residql.shell.private import cache_folder
    from residql.syntax.parser import grammar, parse

    grammar(cache_folder())
    for script in scripts:
        try:
            parse(script.text)
        except ResidqlError as error:
            return console.refuse(error, script.origin)
    return PASSED


def _connect(address: str, closing: ExitStack) -> Any:
    from residql.tables.cluster import connect

    client = connect(address)
    closing.callback(client.close)
    return client


def _session(client: Any, **files: Any) -> "Session":
    with quick_imports():
        from residql.interpreter.session import Session
        from residql.tables.paths import Files
    interrupts.break_waits()
    return Session(files=Files(confined=False, **files), client=client)
