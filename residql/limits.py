"""How large an input may be. Past a limit the refusal comes before the work."""

from residql.errors import ResidqlError, Span

SCRIPT_CHARACTERS = 1_000_000
NESTING = 150
REFITTED_PARTS = 20_000
TYPED_ROWS = 1_000_000
TYPED_CELLS = 10_000_000
MADE_COLUMNS = 2_000
KEPT_CELLS = 100_000_000
MODEL_COLUMNS = 2_000
LISTED_TERMS = 50_000
POWER = 30
LAG = 1_000
DERIVED_LAGS = 1_000
GRID_ROWS = 100_000
FORECAST_STEPS = 1_000
FORECAST_ROWS = 1_000_000
FORECAST_CELLS = 50_000_000  # for one series
FORECAST_WORK = 1_000_000_000
DESCRIBED_GROUPS = 1_000
UNPACKED_BYTES = 1_000_000_000
MODEL_BYTES = 250_000_000
SAVED_AVERAGES = 1_000_000_000
EXCEL_ROWS = 1_048_575
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767


def enforce(count: float, limit: int, what: str, hint: str | None = None, span: Span | None = None) -> None:
    """`what` leads up to the count, as in "this model needs {} columns"."""
    if count > limit:
        size = f"{count:,.0f}" if count < 1e15 else "over 1e15"
        before, _, after = what.rpartition("{}")
        raise ResidqlError(f"{before}{size}{after}, and the limit is {limit:,}", hint, span)
