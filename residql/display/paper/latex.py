"""A table as a LaTeX `tabular`, which needs the booktabs package and no other."""

import re
import unicodedata

from residql.display.document import Aligned, Numbers, PaperTable, TableRow
from residql.display.paper.padding import Padding, padded_lines
from residql.display.text import visible, wrap

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho ςvarsigma "
    "σsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
_SPELLED = {
    **{own: f"\\{own}" for own in "#$%&_{}"},
    **{letter[0]: f"$\\{letter[1:]}$" for letter in _GREEK.split()},
    "ο": "o",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "−": "$-$",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",  # the default text font has no straight quote
}
_LIGATURE = re.compile(r"([-,])(?=\1)")
_TYPESET = re.compile("[\x00-\u017f–—‘’“”…€]")  # what pdfLaTeX has, with T1 fonts
_SHORTEST_NOTE = 48


def file_of(table: PaperTable) -> bytes:
    paddings = [Padding.of(column) for column in table.columns]
    count = len(paddings) + 1

    def row(line: TableRow) -> str:
        if not line.cells:
            return rf"\multicolumn{{{count}}}{{l}}{{\emph{{{_text(line.label)}}}}} \\"
        label = _text(line.label)
        if label.lstrip().startswith(("[", "*", "(")):  # or the rule or line end before it would take it as an option
            label = f"{{}}{label}"
        return " & ".join([label, *map(_cell, line.cells, paddings)]) + r" \\"

    letters = max(len(line.label) for line in table.lines) + sum(len(own) + 2 for own in padded_lines(table, str)[0])
    notes = [part for note in table.notes for part in wrap(note, max(letters, _SHORTEST_NOTE))]
    lines = [
        rf"\begin{{tabular}}{{l{'c' * len(paddings)}}}",
        r"\toprule",
        *map(row, table.header),
        *(own for section in table.sections for own in (r"\midrule", *map(row, section))),
        r"\bottomrule",
        *(rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {_text(note)}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    body = "\n".join(lines)
    needs = r"% Needs \usepackage{booktabs}" + ("." if body.isascii() else r" and \usepackage[T1]{fontenc}.")
    return f"{needs}\n{body}\n".encode()


def beyond_pdflatex(table: PaperTable) -> list[str]:
    """The characters that only XeLaTeX or LuaLaTeX can set, and then only in a font that has them."""
    return list(dict.fromkeys(_TYPESET.sub("", file_of(table).decode())))


def _text(text: str) -> str:
    spelled = "".join(_SPELLED.get(own, own) for own in unicodedata.normalize("NFC", visible(text)))
    return _LIGATURE.sub(r"\1{}", spelled)


def _cell(cell: Aligned | str, padding: Padding) -> str:
    if isinstance(cell, str):
        return cell.replace("-", "$-$") if isinstance(cell, Numbers) else _text(cell)
    before, after, stars = padding.lacking(cell)
    raised = f"^{{{cell.stars}{_unseen(stars)}}}" if cell.stars or stars else ""
    # A comma in mathematics would be followed by a space, and a minus after a phantom would be spaced as a subtraction.
    body = f"{_unseen(before)}{_symbols(cell.whole + cell.fraction)}{raised}{_unseen(after)}"
    return f"${body}$"


def _symbols(text: str) -> str:
    return text.replace("-", "{-}").replace(",", "{,}").replace("e", r"\mathrm{e}")


def _unseen(text: str) -> str:
    return rf"\phantom{{{_symbols(text)}}}" if text else ""
