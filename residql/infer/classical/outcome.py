"""What every test is asked, and what it answers."""

from typing import NamedTuple

from residql.errors import ResidqlError
from residql.model.model import Model
from residql.model.variables import Variables
from residql.words import counted

ALPHA = 0.05


class Question(NamedTuple):
    name: str
    model: Model
    against: Variables | None = None
    lags: int = 1

    def require_rows(self, least: int) -> None:
        if self.model.n < least:
            raise self.refusal(f"needs at least {least} rows here, and the fit has {self.model.n:,}")

    def require_spare_rows(self, least: int) -> None:
        """Beyond one for each coefficient."""
        if self.model.df_residual < least:
            raise self.refusal(f"needs at least {counted(least, 'more row')} than the model has coefficients")

    def refusal(self, why: str, hint: str | None = None) -> ResidqlError:
        return ResidqlError(f"`{self.name}` {why}", hint)


class Outcome(NamedTuple):
    statistic: float
    df: tuple[float, ...]
    p_value: float
    reading: str
    estimate: float | None = None  # the size of what was tested, where it has one
    rows: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


def reading(p_value: float, claim: str) -> str:
    strength = "Strong" if p_value < 0.001 else "Some" if p_value < ALPHA else "No clear"
    return f"{strength} evidence that {claim}."
