"""The statement registry, from which dispatch, help, completion and the reference all come."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

_LEVEL = {"level": "the coverage of intervals; 0.95 by default"}
_SEED = {"seed": "the seed of whatever is random; it is fixed by default"}
_FOLDS = {"folds": "how many parts the rows are split into; 10 by default", **_SEED}
_PICTURE = {"window": "true opens the picture in a window", **_SEED}
_FIT_CLAUSES = "[on TABLE] [where COND] [without rows 23, 49] [weights EXPR] [using METHOD, ...] [as NAME]"
_PREDICT_CLAUSES = '[at x = 1, g = "a" | on TABLE] [where COND] [by COLUMN]'


class StatementEntry(NamedTuple):
    handler: str  # "module:function" under `statements`, imported only when it is first run
    usage: str
    about: str
    example: str
    options: Mapping[str, str] = MappingProxyType({})
    changes: bool = False  # whether it changes the session; if so, `as` is the handler's to carry out


STATEMENTS = MappingProxyType(
    {
        "load": StatementEntry(
            "loading:load",
            'load "path" [as NAME] [with OPTION = VALUE, ...]',
            "Reads a CSV, TSV, Parquet, Arrow or Excel file as a table. A glob reads many files as one.",
            'load "sales.csv" as sales',
            {
                "separator": 'the character between cells, such as ";" or "tab"',
                "decimal": 'the decimal mark, "." or ","',
                "missing": 'further marks for a missing value, such as "?" or [-999, "none"]',
                "encoding": 'the text encoding, such as "cp1252"; UTF-8 by default',
                "sheet": "an Excel sheet's name or number",
                "header": "the number of the line that names the columns, or false if none does",
                "dates": 'how dates are written, such as "%d/%m/%Y"',
                "text": 'columns to keep as written, such as "rooms" or ["zip", "rooms"]',
            },
            changes=True,
        ),
        "table": StatementEntry(
            "tables:make_table",
            "table NAME: COLUMN = VALUES, ...",
            "Makes a table from lists, ranges and arithmetic on its earlier columns.",
            'table t: x = 1..4, y = x^2, g = ["a", "a", "b", "b"]',
            changes=True,
        ),
        "derive": StatementEntry(
            "tables:derive_column",
            "derive NAME = EXPR [on TABLE]",
            "Adds a column; it never replaces one. New rows that lack it get it from the same expression.",
            "derive metres = dist * 0.3048 on cars",
            changes=True,
        ),
        "describe": StatementEntry(
            "tables:describe",
            "describe [TABLE]",
            "Gives each column's type, gaps, range, skew and a small histogram.",
            "describe airquality",
        ),
        "fit": StatementEntry(
            "fitting:fit_model",
            f"fit FORMULA {_FIT_CLAUSES}",
            "Fits a model, by least squares unless `using` names another method. Weights are inverse variances.",
            "fit log(dist) ~ speed + speed^2 on cars",
            _LEVEL,
            changes=True,
        ),
        "refit": StatementEntry(
            "fitting:refit_model",
            f"refit [FORMULA] {_FIT_CLAUSES}",
            "Fits the current model again with changes, as a new model. `.` is the old side of the formula. Clauses "
            "persist: a repeated one replaces the old, `none` clears it, and a new table clears `without rows`.",
            "fit dist ~ speed on cars; refit log(.) ~ . + speed^2",
            _LEVEL,
            changes=True,
        ),
        "use": StatementEntry(
            "fitting:use_model",
            "use NAME",
            "Makes a model the current one.",
            "fit dist ~ speed on cars as line; refit . ~ . + speed^2; use line",
            changes=True,
        ),
        "show": StatementEntry(
            "showing:show",
            "show model | models | tables | residuals | dfbetas | anova | vif",
            "Shows the fit again, or a table about it. `anova` is type II. `show TABLE` shows a table's rows.",
            "fit mpg ~ wt + hp on mtcars; show anova",
            _LEVEL,
        ),
        "check": StatementEntry(
            "checking:check_model",
            "check residuals | check CONCERN, ... [vs COLUMN, ...]",
            "Says what is wrong with the model, whether it matters, and what to type to fix it.",
            "fit spending ~ years on health; check residuals",
        ),
        "test": StatementEntry(
            "testing:run_test",
            "test NAME [vs COLUMN]",
            "Runs one classical test, exactly as published.",
            "fit dist ~ speed on cars; test breusch_pagan",
        ),
        "impact": StatementEntry(
            "testing:impact",
            "impact [rows 23, 49]",
            "Shows the fit with and without these rows: by default, those that `check` names.",
            "fit buchanan ~ bush on florida; impact rows 50",
        ),
        "plot": StatementEntry(
            "plotting:plot_model",
            'plot [KIND] [vs COLUMN] [by COLUMN] [to "file.png"]',
            "Draws a picture of the model: in the terminal, or to a PNG, SVG or PDF file.",
            "fit dist ~ speed on cars; plot residuals",
            {**_PICTURE, "reveal": "true marks the real panel of `plot lineup`"},
        ),
        "plot_data": StatementEntry(
            "plotting:plot_data",
            "plot data [EXPR [vs EXPR]] [on TABLE] [by COLUMN]",
            "Draws a histogram, a scatter or, with neither, columns in pairs. It needs no model.",
            "plot data dist vs speed on cars",
            _PICTURE,
        ),
        "predict": StatementEntry(
            "predicting:predict",
            f"predict {_PREDICT_CLAUSES}",
            "Predicts in the response's own units: after a transform, the median. `at` crosses lists and ranges, and "
            "averages over the predictors that it leaves out. `by` averages within groups.",
            "fit dist ~ speed on cars; predict at speed = [10, 20]",
            _LEVEL,
        ),
        "smear": StatementEntry(
            "predicting:predict",
            f"smear predict {_PREDICT_CLAUSES} [using duan | lognormal | variance]",
            "Predicts the mean in the response's own units, by the method that the residuals call for.",
            "fit log(dist) ~ log(speed) on cars; smear predict at speed = 21",
            _LEVEL,
        ),
        "explain": StatementEntry(
            "explaining:explain",
            "explain [COLUMN [by 10 | by 10%]]",
            "Gives each predictor's effect as a number, an interval and a sentence.",
            "fit log(dist) ~ log(speed) on cars; explain speed by 10%",
            {"unit": '"units" gives the average difference in means, whatever the model', **_LEVEL},
        ),
        "compare": StatementEntry(
            "selecting:compare",
            "compare [NAME, ...]",
            "Sets models side by side, on their common rows and in the response's own units.",
            "fit dist ~ speed on cars as line; refit log(.) ~ log(speed) as curve; compare line, curve",
            _FOLDS,
        ),
        "validate": StatementEntry(
            "selecting:validate",
            "validate [on TABLE | using loo | by GROUP | vs TIME] [with folds = 10]",
            "Measures the error of predicted means on rows that were not fitted.",
            "fit dist ~ speed on cars; validate using loo",
            {**_FOLDS, **_LEVEL},
            changes=True,
        ),
        "improve": StatementEntry(
            "improving:improve",
            "improve [as NAME]",
            "Tries revisions of the model and rechecks them. The best becomes current.",
            "fit spending ~ years on health; improve",
            changes=True,
        ),
        "expect": StatementEntry(
            "expecting:expect_condition",
            "expect COND",
            "A gate that ends the script, with exit status 1, unless the condition holds. It reads the model's figures "
            '(`n`, `sigma`, `r_squared`, `aic`, ...), its validation\'s (`rmse`, `mae`, ...), and `coef("term")`, '
            '`std_error("term")`, `p_value("term")`, `conf_low("term")` and `conf_high("term")`.',
            'fit dist ~ speed on cars; expect r_squared > 0.6 and coef("speed") > 0',
        ),
        "expect_no_problems": StatementEntry(
            "checking:expect_no_problems",
            "expect no problems [in CONCERN, ...]",
            "A gate that fails if `check` finds a problem, or cannot judge what was asked.",
            "fit voltage ~ current on ohm; expect no problems",
        ),
        "report": StatementEntry(
            "reporting:report",
            'report to "path.html"',
            "Writes one self-contained page: findings, pictures, coefficients, effects and how to reproduce them.",
            'fit dist ~ speed on cars; report to "cars.html"',
        ),
        "help": StatementEntry(
            "helping:show_help",
            "help [TOPIC]",
            "Explains a statement, function, method, concern, test, plot or data set, with an example.",
            "help spline",
        ),
    }
)
