"""Statements that show and draw."""

from residql.interpreter.registry.entry import LEVEL, SEED, StatementEntry

_WINDOW = {"window": "true opens the picture in a window"}
_KEEP = {"keep": 'the terms whose coefficients are shown, in order, such as [wt, "cyl[6]"]'}

ENTRIES = {
    "show": StatementEntry(
        "showing:show",
        "show model | coefficients | vcov | groups | residuals | dfbetas | anova | vif\n"
        "show models | tables | TABLE [where COND]",
        "Shows the fit again, a table about it, or a table's rows. `groups` are the levels of absorbed or random "
        "effects, and `anova` is type II. `residuals` takes `on TABLE` for other rows. `show coefficients of a, b` "
        "sets models side by side as in a paper, and `to` writes that as .tex, .md, .html or .docx.",
        "fit mpg ~ wt on mtcars as a; refit . ~ . + hp as b; show coefficients of a, b",
        {
            **_KEEP,
            "stars": "false leaves the stars off `show coefficients`",
            "intervals": "true gives `show coefficients` intervals in place of standard errors",
            "digits": "the decimals in `show coefficients`; by default they suit each standard error",
            **LEVEL,
        },
    ),
    "plot": StatementEntry(
        "plotting:plot_model",
        'plot [KIND] [vs COLUMN] [by COLUMN] [on TABLE] [where COND] [to "file.png"]',
        "Draws a picture of the model: in the terminal, or to a PNG, SVG or PDF file. With `on` or `where`, it "
        "draws the model's errors on those rows.",
        "fit dist ~ speed on cars; plot residuals",
        {**_WINDOW, **SEED, "reveal": "true marks the real panel of `plot lineup`", **_KEEP, **LEVEL},
    ),
    "plot_data": StatementEntry(
        "plotting:plot_data",
        "plot data [EXPR [vs EXPR]] [on TABLE] [by COLUMN]",
        "Draws a histogram, a scatter or, with neither, columns in pairs. It needs no model.",
        "plot data dist vs speed on cars",
        _WINDOW,
    ),
    "report": StatementEntry(
        "reporting:report",
        'report [on TABLE] [where COND] to "path.html"',
        "Writes one self-contained page: findings, pictures, coefficients, effects and how to reproduce them. With "
        "`on` or `where`, it says whether the model holds on those rows.",
        'fit dist ~ speed on cars; report to "cars.html"',
    ),
    "help": StatementEntry(
        "helping:show_help",
        "help [TOPIC]",
        "Explains a statement, function, method, concern, test, plot or data set, with an example.",
        "help spline",
    ),
}
