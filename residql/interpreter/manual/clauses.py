"""The clauses that may follow a statement."""

from types import MappingProxyType

from residql.interpreter.manual.topic import Page

_CARS = "fit dist ~ speed on cars"

CLAUSES = MappingProxyType(
    {
        "on": Page(
            'on TABLE | on "path"',
            "Names the table. Left out, it is the one last loaded, made, derived on or fitted on. A statement about a "
            "model uses that model's own table, and with `on` it applies the model to that table's rows.",
            _CARS,
        ),
        "where": Page(
            "where COND",
            "Keeps the rows where the condition holds. Row numbers do not shift. `refit where none` clears it.",
            "fit mpg ~ wt on mtcars where cyl in [4, 6] and hp < 150",
        ),
        "without": Page(
            "without rows 23, 49",
            "Leaves out rows by number; `1..10` is a range. `refit without none` puts them back.",
            f"{_CARS} without rows 23, 49",
        ),
        "weights": Page(
            "weights EXPR | weights frequency(n) | weights sampling(w)",
            "Weights each row by the inverse of its variance. `frequency(n)` counts each row n times. `sampling(w)` "
            "gives survey weights, with `hc1` errors unless others are asked for. A row of weight zero is left out, "
            "and a negative weight is refused.",
            f"{_CARS} weights 1 / speed",
        ),
        "using": Page(
            "using METHOD, ...",
            "Names a method. `fit` takes one estimator, one kind of standard error, or one of each. `help methods` "
            "lists them.",
            "fit breaks ~ wool + tension on warpbreaks using poisson, hc3",
        ),
        "as": Page(
            "as NAME",
            "Names the model or table that a statement makes, or keeps a result's rows as a table. Unnamed models are "
            "`m1`, `m2`, and so on.",
            f"{_CARS} as line; predict as predicted; describe predicted",
        ),
        "of": Page(
            "of MODEL",
            "Names the model. Left out, it is the current one: the last fitted, or the one chosen by `use`.",
            f"{_CARS} as line; refit . ~ . + speed^2; show model of line",
        ),
        "at": Page(
            "at COLUMN = VALUES, ...",
            "Gives the values to predict for. Lists and ranges are crossed. For a predictor that is left out, "
            "predictions are averaged over the fitted rows.",
            "fit mpg ~ wt + hp on mtcars; predict at wt = 2..4, hp = [100, 200]",
        ),
        "vs": Page(
            "vs COLUMN, ...",
            "Names what to plot, check or test the residuals against. For `validate`, it names the time column, and "
            "for `audit` the columns to watch.",
            f"{_CARS}; plot residuals vs speed",
        ),
        "by": Page(
            "by COLUMN | by 10 | by 10%",
            "Names groups: to colour in a plot, to average predictions within, or to hold out together. For `explain`, "
            "a number here is the size of the step, and groups may follow it: `by 10, region`.",
            "fit breaks ~ wool + tension on warpbreaks; predict by tension",
        ),
        "to": Page(
            'to "path"',
            "Writes the result's rows, picture or report to a file, in the format that its extension names.",
            f'{_CARS}; predict to "predicted.csv"',
        ),
        "with": Page(
            "with OPTION = VALUE, ...",
            "Sets a statement's rarer options, which its help lists. Anything random has a fixed default seed.",
            f"{_CARS} with level = 0.9",
        ),
    }
)
