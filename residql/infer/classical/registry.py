"""The tests that `test` knows. Help and completion read this, so it imports no numerics."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class RegisteredTest(NamedTuple):
    """A test is run by the function of its own name in `module`."""

    title: str
    usage: str
    about: str
    example: str
    module: str
    concern: str  # the one under which `check` judges the same thing
    any_estimator: bool = False  # whether it reads the residuals alone, and none of the least-squares algebra
    instead: str | None = None  # the test to use after absorbed effects, where this one cannot allow for them

    @property
    def takes_lags(self) -> bool:
        return "(k)" in self.usage

    @property
    def takes_column(self) -> bool:
        return " vs " in self.usage.replace("[", "")


_CARS = "fit dist ~ speed on cars; "
_DAYS = "fit revenue ~ temperature on lemonade; "

TESTS: Mapping[str, RegisteredTest] = MappingProxyType(
    {
        "breusch_pagan": RegisteredTest(
            "Breusch-Pagan test, studentized",
            "test breusch_pagan [vs COLUMN, ...]",
            "Whether the spread rises or falls with the model's columns, or with those named (Koenker's form).",
            _CARS + "test breusch_pagan",
            "spread",
            "variance",
        ),
        "white": RegisteredTest(
            "White's test",
            "test white [vs COLUMN, ...]",
            "Whether the spread follows the model's columns, or those named, with their squares and products.",
            _CARS + "test white",
            "spread",
            "variance",
        ),
        "goldfeld_quandt": RegisteredTest(
            "Goldfeld-Quandt test",
            "test goldfeld_quandt [vs COLUMN]",
            "Whether the spread differs between the two halves of the rows, in row order or sorted by a column.",
            _CARS + "test goldfeld_quandt vs speed",
            "spread",
            "variance",
            instead="breusch_pagan",
        ),
        "reset": RegisteredTest(
            "Ramsey's RESET",
            "test reset [vs COLUMN, ...]",
            "Whether squares and cubes of the fitted values, or of the columns named, would improve the fit.",
            _CARS + "test reset",
            "form",
            "linearity",
        ),
        "lack_of_fit": RegisteredTest(
            "Lack-of-fit F test",
            "test lack_of_fit",
            "Whether the model misses the means of rows that share their predictor values.",
            _CARS + "test lack_of_fit",
            "form",
            "linearity",
            instead="reset",
        ),
        "box_cox": RegisteredTest(
            "Box-Cox likelihood ratio test",
            "test box_cox",
            "Whether a power of the response fits better than the response itself (likelihood ratio).",
            _CARS + "test box_cox",
            "form",
            "normality",
        ),
        "shapiro_wilk": RegisteredTest(
            "Shapiro-Wilk test",
            "test shapiro_wilk",
            "Whether the residuals are normal, by how straight their QQ plot is. For 3 to 5,000 rows.",
            _CARS + "test shapiro_wilk",
            "shape",
            "normality",
            any_estimator=True,
        ),
        "anderson_darling": RegisteredTest(
            "Anderson-Darling test",
            "test anderson_darling",
            "Whether the residuals are normal, with most weight on their tails.",
            _CARS + "test anderson_darling",
            "shape",
            "normality",
            any_estimator=True,
        ),
        "jarque_bera": RegisteredTest(
            "Jarque-Bera test",
            "test jarque_bera",
            "Whether the residuals have the skewness and kurtosis of a normal distribution.",
            _CARS + "test jarque_bera",
            "shape",
            "normality",
            any_estimator=True,
        ),
        "outlier": RegisteredTest(
            "Bonferroni outlier test",
            "test outlier",
            "Whether the largest studentized residual is too large for this many rows (Bonferroni).",
            "fit buchanan ~ bush on florida; test outlier",
            "shape",
            "outliers",
        ),
        "durbin_watson": RegisteredTest(
            "Durbin-Watson test",
            "test durbin_watson [vs COLUMN]",
            "Whether each residual resembles the one before, on the table's clock or sorted by a column.",
            _DAYS + "test durbin_watson",
            "serial",
            "independence",
            instead="wooldridge",
        ),
        "breusch_godfrey": RegisteredTest(
            "Breusch-Godfrey test",
            "test breusch_godfrey(k) [vs COLUMN]",
            "Whether the k residuals before (1 if left out) predict each one. Valid with a lagged response.",
            _DAYS + "test breusch_godfrey(7)",
            "serial",
            "independence",
        ),
        "ljung_box": RegisteredTest(
            "Ljung-Box test",
            "test ljung_box(k) [vs COLUMN]",
            "Whether the residuals' first k autocorrelations (1 if left out) are all zero.",
            _DAYS + "test ljung_box(7)",
            "serial",
            "independence",
            any_estimator=True,
        ),
        "runs": RegisteredTest(
            "Runs test",
            "test runs [vs COLUMN]",
            "Whether the residuals change sign as often as chance would have them, on the clock or by a column.",
            _DAYS + "test runs",
            "serial",
            "independence",
        ),
        "wooldridge": RegisteredTest(
            "Wooldridge's test",
            "test wooldridge",
            "Whether a panel's errors carry over from one step to the next, beyond a level for each series.",
            "time year by state on fatalities; fit frate ~ beertax | state; test wooldridge",
            "serial",
            "independence",
        ),
    }
)
