"""Users' text in a figure: as written, never as mathematics or TeX, and in fonts that can draw it."""

from functools import cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font

from residql.display.text import visible

INK, QUIET = "#1c2430", "#566070"
_FAMILY = "DejaVu Sans"  # which comes with matplotlib


def lettered(text: str, size: float, colour: str = INK, bold: bool = False) -> dict[str, Any]:
    """The properties of a matplotlib Text. A character that no installed font has is spelled as its code point."""
    shown = "\n".join(map(visible, text.split("\n")))
    families = {character: _family_with(character) for character in shown if not character.isascii()}
    others = [family for family in dict.fromkeys(families.values()) if family and family != _FAMILY]
    bold = bold and all(map(_bold_has, families))
    return {
        "text": "".join(own if families.get(own, _FAMILY) else own.encode("unicode_escape").decode() for own in shown),
        "fontproperties": _font([_FAMILY, *others], "bold" if bold else "normal", size),
        "color": colour,
        "parse_math": False,
        "usetex": False,
    }


def _font(families: list[str], weight: str, size: float = 10) -> FontProperties:
    return FontProperties(family=families, style="normal", weight=weight, stretch="normal", size=size)


@cache
def _characters(family: str, weight: str = "normal") -> frozenset[int]:
    path = findfont(_font([family], weight))
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # a font that FreeType cannot scale or read
        return frozenset()


def _bold_has(character: str) -> bool:
    return ord(character) in _characters(_FAMILY, "bold")


@cache
def _family_with(character: str) -> str | None:
    plain = {font.name for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")}
    # Last Resort has a box for everything, and matplotlib's fonts for mathematics put symbols under other codes.
    usable = sorted(name for name in plain if not name.startswith(("Last Resort", "cm", "STIX")))
    ordered = [_FAMILY, *sorted(usable, key=lambda name: "Sans" not in name)]
    return next((family for family in ordered if ord(character) in _characters(family)), None)
