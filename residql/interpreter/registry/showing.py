"""Statements that show and draw."""

from residql.interpreter.registry.entry import LEVEL, SEED, StatementEntry

_PICTURE = {"window": "true opens the picture in a window", **SEED}

ENTRIES = {
    "show": StatementEntry(
        "showing:show",
        "show model | models | tables | residuals | dfbetas | anova | vif",
        "Shows the fit again, or a table about it. `anova` is type II. `show TABLE` shows a table's rows.",
        "fit mpg ~ wt + hp on mtcars; show anova",
        LEVEL,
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
