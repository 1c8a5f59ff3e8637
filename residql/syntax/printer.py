"""Trees back to text that parses to the same tree."""

import unicodedata

from residql.syntax.expressions import Binary, Call, Dot, Expr, Formula, Items, Name, Number, Text, Unary
from residql.syntax.statements import CLAUSE_WORDS, RESERVED
from residql.words import exact_number

_NOT, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = 3, 4, 6, 7, 9, 10, 11
_BINDING = {"or": 1, "and": 2, "..": 5, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, ":": 8, "^": _POWER}
# Bare, these could be read as a clause or a keyword at the start of `refit`, `explain` or a `where`.
_AMBIGUOUS = RESERVED | set(CLAUSE_WORDS) | {"none"}


def first_stray(name: str) -> int | None:
    """The position of the first character that a bare name may not hold."""
    for position, character in enumerate(name):
        if character == "_" or character.isalpha():
            continue
        continues = character.isdecimal() or unicodedata.category(character).startswith("M")
        if position == 0 or not (continues or (character == "." and name[position - 1] != ".")):
            return position
    return None


def quoted_name(name: str) -> str:
    if name and name not in _AMBIGUOUS and first_stray(name) is None:
        return name
    return "`" + name.replace("`", "``") + "`"


def quoted_text(value: str) -> str:
    return f"'{value}'" if '"' in value and "'" not in value else '"' + value.replace('"', '""') + '"'


def text_of(expr: Expr, tightness: int = 0) -> str:
    """The expression as typed, in brackets if it binds less tightly than its place demands."""
    text, binding = _printed(expr)
    return f"({text})" if binding < tightness else text


def operand_text(expr: Expr) -> str:
    """The expression as one side of `a:b`."""
    return text_of(expr, _SIGNED)


def formula_text(formula: Formula) -> str:
    right = " ".join(f"{sign} {text_of(part, _PRODUCT)}" for sign, part in formula.right)
    return f"{text_of(formula.left, _SUM)} ~ {right.removeprefix('+ ')}"


def _printed(expr: Expr) -> tuple[str, int]:
    match expr:
        case Name(name):
            return quoted_name(name), _ATOM
        case Number(value):
            return exact_number(value), _ATOM
        case Text(text):
            return quoted_text(text), _ATOM
        case Dot():
            return ".", _ATOM
        case Call("true" | "false" | "NA" | "pi" as constant, ()):
            return constant, _ATOM
        case Call(function, arguments):
            return f"{quoted_name(function)}({', '.join([text_of(argument) for argument in arguments])})", _ATOM
        case Items(items):
            return f"[{', '.join([text_of(item) for item in items])}]", _ATOM
        case Unary("not", operand):
            return f"not {text_of(operand, _NOT)}", _NOT
        case Unary(_, operand):
            return f"-{text_of(operand, _SIGNED)}", _SIGNED
        case Binary("^", left, right):
            return f"{text_of(left, _ATOM)}^{text_of(right, _SIGNED)}", _POWER
        case Binary(operator, left, right):
            binding = _BINDING.get(operator, _COMPARISON)
            chains = binding != _COMPARISON and operator != ".."
            numeric = isinstance(left, Number)
            tight = operator == ":" or (operator in ("/", "..") and numeric and not isinstance(right, Dot))
            joint = operator if tight else f" {operator} "
            return text_of(left, binding if chains else binding + 1) + joint + text_of(right, binding + 1), binding
    raise AssertionError(expr)
