"""How large an input may be. Past a limit the refusal comes before the work."""

from residql.errors import ResidqlError, Span

SCRIPT_CHARACTERS = 1_000_000
NESTING = 150
TYPED_ROWS = 1_000_000
TYPED_CELLS = 10_000_000
MODEL_COLUMNS = 2_000
POWER = 30
LAG = 1_000
GRID_ROWS = 100_000


def enforce(count: float, limit: int, what: str, hint: str | None = None, span: Span | None = None) -> None:
    """`what` leads up to the count, as in "this model needs {} columns"."""
    if count > limit:
        size = f"{count:,.0f}" if count < 1e15 else "over 1e15"
        before, _, after = what.rpartition("{}")
        raise ResidqlError(f"{before}{size}{after}, and the limit is {limit:,}", hint, span)
