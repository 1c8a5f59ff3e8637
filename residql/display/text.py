"""Text for a terminal: its width, its wrapping, its colours, and errors."""

import locale
import os
import re
import sys
from typing import NamedTuple, TextIO

from residql.errors import ResidqlError, Span
from residql.syntax.statements import CLAUSE_WORDS, RUNS_ON

_CODES = {"bold": "1", "quiet": "2", "code": "36", "problem": "1;31", "unclear": "33", "note": "34", "ok": "32"}
_CODES |= {"passed": "32", "failed": "1;31", "error": "1;31", "skipped": "2"}
# Control characters, and those that reorder text.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_BARS = str.maketrans("▁▂▃▄▅▆▇█", "._-=+*%#")
_STATEMENT_PIECE = re.compile(r"""\s*(?:#.*|(?:`[^`]*`|"[^"]*"|'[^']*'|\S)+)""")


class Style(NamedTuple):
    width: int = 80
    colour: bool = False
    unicode: bool = True

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        terminal, unicode = stream.isatty(), _shows_unicode(stream)
        colour = terminal and unicode and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = min(max(_columns(stream) or 80, 40), 100) if terminal else 80
        return cls(width, colour, unicode)

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if self.colour and role in _CODES else text

    def spell(self, text: str) -> str:
        """Without Unicode, each character past ASCII becomes its escape."""
        return text if self.unicode else text.translate(_ASCII_BARS).encode("ascii", "backslashreplace").decode()


def _columns(terminal: TextIO) -> int:
    """0 for a device that claims to be a terminal but has no size, as Windows' NUL and IDLE's shell do."""
    try:
        return os.get_terminal_size(terminal.fileno()).columns
    except (OSError, ValueError, AttributeError):
        return 0


def _shows_unicode(stream: TextIO) -> bool:
    """Python writes UTF-8 even under LC_ALL=C, so the locale is asked too, unless the user has chosen."""
    chosen = os.name == "nt" or os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8") == "1"
    # Under LANG=C alone it changes the locale as well (PEP 538).
    coerced = sys.flags.utf8_mode and os.environ.get("LANG") in ("C", "POSIX") and not os.environ.get("LC_ALL")
    in_locale = "utf" in locale.getencoding().lower() and not coerced
    return "utf" in (stream.encoding or "").lower() and bool(chosen or in_locale)


def visible(text: str) -> str:
    """Users' text, with anything that a terminal would act on spelled out instead."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(int(wcswidth(text)), 0)


def wrap(text: str, width: int) -> list[str]:
    """Breaks lines at spaces only, so that a name or a number is never split."""
    lines, used = [""], 0
    for word in visible(text).split(" "):
        size = width_of(word)
        if used and used + 1 + size > width:
            lines.append(word)
            used = size
        else:
            lines[-1] += f" {word}" if used else word
            used += size + bool(used)
    return lines


def wrap_statement(text: str, width: int) -> list[str]:
    """Breaks a long line only where the language reads on, so that it can still be pasted."""
    text = visible(text)
    if width_of(text) <= width:
        return [text]
    runs: list[str] = []
    previous = ""
    for piece in _STATEMENT_PIECE.findall(text):
        word = piece.strip()
        after = previous.endswith((",", ";")) or previous in RUNS_ON
        before = word.removeprefix("[") in CLAUSE_WORDS  # a usage line puts its clauses in brackets
        if not runs or ((after or before) and not word.startswith("#") and not word.endswith("]")):
            runs.append("")
        runs[-1] += piece
        previous = word
    lines = runs[:1] or [""]
    for run in runs[1:]:
        if width_of(lines[-1] + run) <= width:
            lines[-1] += run
        else:
            lines.append(run.lstrip() if lines[-1].endswith(";") else f"  {run.lstrip()}")
    return lines


def clipped(text: str, width: int) -> str:
    """The middle goes, since the names of terms differ at their ends."""
    if width_of(text) <= width:
        return text
    half = max(width - 3, 0) // 2
    return f"{_leading(text, half)}...{_leading(text[::-1], half)[::-1]}"


def _leading(text: str, width: int) -> str:
    text = text[: max(width, 0)]
    while width_of(text) > width:
        text = text[:-1]
    return text


def render_error(error: ResidqlError, style: Style, origin: str = "") -> str:
    """The cause, the place with the span marked, and the hint."""
    first, *rest = wrap(style.spell(error.message), style.width - 7)
    lines = [f"{style.paint('error:', 'error')} {first}", *(f"       {line}" for line in rest)]
    if error.span and error.column:
        place = f"{style.spell(visible(origin))}, line {error.line}" if origin else f"line {error.line}"
        lines += [style.paint(f"  at {place}:", "quiet"), *_marked(error.span, error.column - 1, style)]
    if error.hint:
        first, *rest = wrap(style.spell(error.hint), style.width - 8)
        lines += [f"  hint: {first}", *(f"        {line}" for line in rest)]
    return "\n".join(lines)


def _marked(span: Span, offset: int, style: Style) -> tuple[str, str]:
    """The span's line, or as much of it around the span as fits, and carets under the span."""
    line = span.source[span.start - offset :].partition("\n")[0].replace("\t", " ")
    end, room = offset + span.end - span.start, style.width - 4
    before, marked, after = (style.spell(visible(part)) for part in (line[:offset], line[offset:end], line[end:]))
    if (
        width_of(before + marked) > room - 3
        and width_of(before + marked + after) > room
        and width_of(before) > room / 2
    ):
        before = "..." + _leading(before[::-1], room // 2)[::-1]
    shown = before + marked + after
    if width_of(shown) > room:
        shown = _leading(shown, room - 3) + "..."
    carets = "^" * max(min(width_of(marked), room - width_of(before)), 1)
    return f"    {shown}", f"    {' ' * width_of(before)}{style.paint(carets, 'error')}"
