"""The kinds of plot, from which dispatch, help and completion come. It imports nothing heavy."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

DEFAULT_PLOT = "diagnostics"
_CARS = "fit dist ~ speed on cars; plot"
_MTCARS = "fit mpg ~ wt + hp on mtcars; plot"
_HMDA = "fit deny ~ pirat + lvrat on hmda using logistic; plot"
_AIR = "fit log(Ozone) ~ Temp on airquality; plot"


class PlotEntry(NamedTuple):
    builder: str  # "module:function" in this package, imported only when it is first drawn
    usage: str
    about: str
    example: str


PLOTS: Mapping[str, PlotEntry] = MappingProxyType(
    {
        "diagnostics": PlotEntry(
            "panels:diagnostics",
            "plot [diagnostics] [by COLUMN] [with seed = 7]",
            "The default: residuals, spread, normality and influence side by side, each with its finding.",
            _CARS,
        ),
        "fit": PlotEntry(
            "response:fit",
            "plot fit [vs COLUMN] [by COLUMN]",
            "The data and the fitted curve, with its confidence and prediction bands, in the response's own units.",
            "fit log(dist) ~ log(speed) on cars; plot fit",
        ),
        "effect": PlotEntry(
            "effect:effect",
            "plot effect [vs COLUMN] [by COLUMN] [with level = 0.9]",
            "The mean response along one predictor, averaged over the others, in the response's own units.",
            "fit log(mpg) ~ wt * factor(am) + hp on mtcars; plot effect vs wt by am",
        ),
        "coefficients": PlotEntry(
            "coefficients:coefficients",
            "plot coefficients [of NAME, ...] [with keep = [x, z], level = 0.9]",
            "Each coefficient but the intercept with its interval, for one model or several.",
            f"{_MTCARS} coefficients",
        ),
        "actual": PlotEntry(
            "response:actual",
            "plot actual [by COLUMN]",
            "Observed against predicted values, in the response's own units. A good model follows the diagonal.",
            f"{_MTCARS} actual",
        ),
        "residuals": PlotEntry(
            "residuals:residuals",
            "plot residuals [vs COLUMN | row] [by COLUMN]",
            "Residuals against fitted values, any column or the row number. Look for a curve, a fan or lone points.",
            f"{_CARS} residuals",
        ),
        "binned": PlotEntry(
            "binned:binned",
            "plot binned [vs COLUMN | row] [by COLUMN]",
            "The mean residual in bins of equal counts, with the limits that chance allows. It shows a curve that "
            "single yes-or-no rows would hide.",
            f"{_HMDA} binned vs lvrat",
        ),
        "calibration": PlotEntry(
            "binned:calibration",
            "plot calibration [by COLUMN]",
            "For `logistic` and `two_part`: the share of events among rows with like predicted chances. A good model "
            "follows the diagonal.",
            f"{_HMDA} calibration",
        ),
        "qq": PlotEntry(
            "shape:qq",
            "plot qq [by COLUMN] [with seed = 7]",
            "Sorted residuals against those of a normal distribution. With normal errors, every point stays inside "
            "the band 95% of the time.",
            f"{_CARS} qq",
        ),
        "histogram": PlotEntry(
            "shape:histogram",
            "plot histogram [by COLUMN]",
            "The distribution of the residuals, under a normal curve.",
            f"{_CARS} histogram",
        ),
        "dots": PlotEntry(
            "shape:dots",
            "plot dots [by COLUMN]",
            "One dot for each residual, stacked: a histogram for small tables.",
            "fit spending ~ years on health; plot dots",
        ),
        "scale": PlotEntry(
            "residuals:scale",
            "plot scale [vs COLUMN | row] [by COLUMN]",
            "The size of the residuals against fitted values. The smoother is level when the spread is constant.",
            f"{_CARS} scale",
        ),
        "leverage": PlotEntry(
            "influence:leverage",
            "plot leverage [by COLUMN]",
            "Residuals against leverage, with contours of Cook's distance. Rows beyond them move the fit.",
            "fit buchanan ~ bush on florida; plot leverage",
        ),
        "cooks": PlotEntry(
            "influence:cooks",
            "plot cooks [by COLUMN]",
            "Cook's distance for each row: how far the fit moves without it.",
            f"{_MTCARS} cooks",
        ),
        "lag": PlotEntry(
            "serial:lag",
            "plot lag [vs COLUMN] [by COLUMN]",
            "Each residual against the one before it, by the table's clock or by `vs`. A slope is serial correlation.",
            f"{_AIR} lag",
        ),
        "acf": PlotEntry(
            "serial:acf",
            "plot acf [vs COLUMN]",
            "The correlation of residuals with those 1, 2, ... steps earlier, by the table's clock or by `vs`.",
            f"{_AIR} acf",
        ),
        "partial": PlotEntry(
            "terms:partial",
            "plot partial [vs COLUMN] [by COLUMN]",
            "Each predictor's part of the fit, plus the residuals. Where the smoother leaves the model's line, that "
            "predictor needs a curve.",
            f"{_MTCARS} partial",
        ),
        "added": PlotEntry(
            "terms:added",
            "plot added [vs COLUMN] [by COLUMN]",
            "The response against each term, with the other terms taken out of both. The slope is the term's "
            "coefficient; `vs` an unused column shows what adding it would do.",
            f"{_MTCARS} added",
        ),
        "boxcox": PlotEntry(
            "power:boxcox",
            "plot boxcox",
            "The likelihood of each power of the response, with a 95% interval for the best one.",
            f"{_CARS} boxcox",
        ),
        "lineup": PlotEntry(
            "panels:lineup",
            "plot lineup [vs COLUMN | row] [with seed = 7, reveal = true]",
            "Hides the residual plot among 19 simulated from the model. If you can pick it out, the pattern is real.",
            "fit dist ~ speed on cars; plot lineup",
        ),
    }
)
