"""The topics that are about no one word."""

from types import MappingProxyType

from residql.interpreter.manual.topic import Page

GUIDES = MappingProxyType(
    {
        "syntax": Page(
            "",
            "A statement ends at `;` or a line end, and `#` starts a comment. It goes on after a trailing operator or "
            "comma, inside brackets, and on a following line that starts with a clause word or `+`. Clauses come in "
            "any order. A whole script is parsed before any of it runs, and a statement that fails changes nothing.\n\n"
            "Text takes double or single quotes. A backslash in it is literal, so Windows paths work; to include the "
            "quote itself, double it.",
            "fit mpg ~ wt  # a comment\n  + hp\n  on mtcars",
        ),
        "names": Page(
            "",
            "A name starts with a letter of any script or `_`, and goes on with letters, combining marks, digits, `_` "
            "and single dots. Any other name goes in backticks, where a backtick is doubled. A name followed by `(` is "
            "a function, and otherwise a column.\n\n"
            "Only `and`, `or`, `not` and `in` are reserved, so a column may be called `log`, `fit` or `on`. Where a "
            "clause could start, the clause word wins, and the column needs backticks.\n\n"
            "A column's name matches exactly or else, if only one fits, ignoring letter case. Results use the table's "
            "own spelling.",
            "table shop: items = 1..5, `cost ($)` = [2, 4, 5, 4, 7]; fit `cost ($)` ~ ITEMS",
        ),
        "rows": Page(
            "",
            "Row numbers count a table's data rows from 1, and never shift when rows are filtered or dropped. The "
            "first text column whose values all differ labels the rows in messages and plots.",
            "fit buchanan ~ bush on florida without rows 50",
        ),
        "formulas": Page(
            "RESPONSE ~ TERM + TERM ...",
            "The right side lists terms. Inside a function, `I(...)` included, everything is arithmetic. Forms that R "
            "reads differently are refused, with the spelling of each meaning: `(a + b)^2`, `a/b`, `x*x` and `x:x`.\n\n"
            "Text and booleans are categories, each compared with the first in sorted order. Terms are named "
            "`(Intercept)`, `speed^2`, `log(bush)`, `tension[M]` and `Insul[Before]:Temp`. What a function learns from "
            "the data, such as levels, knots and centres, is frozen at the fit.",
            "fit log(mpg) ~ wt * hp + wt^2 + factor(cyl) on mtcars",
            {
                "a + b": "both terms",
                "a - b": "a, with the term b removed",
                "a:b": "their interaction",
                "a * b": "a + b + a:b",
                "(a + b):c": "a:c + b:c",
                "x^2, x**2": "the square of x; in R it would be x",
                "1/x": "the reciprocal",
                "I(a / b)": "one term, by arithmetic",
                ".": "every other usable column; in `refit`, the old side",
                "0 + x, x - 1": "no intercept",
                "x | g + h": "absorbed effects of g and h; see `help panels`",
            },
            ("Form", "Meaning"),
        ),
        "panels": Page(
            "RESPONSE ~ TERM ... | GROUP + GROUP:GROUP ...",
            "Each group after `|` is absorbed: it has a level for each of its values, a fixed effect, but takes no "
            "column, so there may be millions. Least squares and `poisson` take them, and equal R's `fixest::feols` "
            "and `fepois`. `show groups` lists the levels, and `within_r_squared` is the share that the terms explain "
            "of what the levels leave.\n\n"
            "Rows that are alone in their level are left out. A term that never changes within a level has no "
            "estimate, and a level that was not in the fit has no prediction.",
            "fit frate ~ beertax | state + year on fatalities using cluster(state); refit | state",
        ),
        "responses": Page(
            "",
            "A formula's left side is arithmetic. Every step that can be undone is peeled off, as in `log10(y + 1)`, "
            "`1/y` or `y^0.25`, and what is left is the response. For `log(cost / area)` it is `cost / area`. "
            "Predictions, validation errors and likelihoods are in its units; `sigma` and the residual table stay on "
            "the model's scale.\n\n"
            "`predict` undoes the transform, which gives the median. `smear predict` gives the mean. A derived column "
            "is its own response, so write a log or a root in the formula, not in `derive`.",
            "fit log(dist) ~ log(speed) on cars; predict at speed = 21; smear predict at speed = 21",
        ),
        "expressions": Page(
            "",
            "Arithmetic is in float64, and a missing value gives a missing result. The operators are listed from the "
            "tightest to the loosest. `true`, `false`, `NA` and `pi` are constants, unless a column has that name.",
            "fit mpg ~ wt on mtcars where hp / wt > 30 and not cyl in [6] weights 1 / wt^2",
            {
                "^ **": "power; -x^2 is -(x^2)",
                "* /": "multiply, divide",
                "+ -": "add, subtract",
                "..": "a range: 1..4 is the list [1, 2, 3, 4]",
                "= == != < <= > >=": "compare",
                "in, not in": "whether a value is in a list or a range; as tight as a comparison",
                "not": "the opposite of a condition",
                "and": "both conditions",
                "or": "either condition",
            },
            ("Operator", "Meaning"),
        ),
        "gaps": Page(
            "",
            "What a fit does with data that is incomplete or awkward.",
            "fit Ozone ~ Temp + Solar.R on airquality",
            {
                "missing value": "The row is left out, counted and named in a note. So is one of weight zero.",
                "impossible value": "The log of zero, an infinity or a negative weight is refused, with the rows and "
                "the ways out.",
                "redundant column": "The later one gets no estimate, and a note names what it repeats.",
                "exact fit": "There are coefficients and a note, but no tests, and every check is skipped.",
                "leverage 1": "What is undefined for that row is null; the rest is computed.",
                "no intercept": "R squared is uncentred and labelled so, unless the terms span a constant.",
                "gap in a new row": "The row stays, with nulls and the reason in its note. So does one with an unseen "
                "level.",
                "extrapolation": "A new row outside the fitted range is predicted, and its note says so.",
            },
            ("Case", "Result"),
        ),
        "verdicts": Page(
            "",
            "`check` gives one finding for each concern, with one of these verdicts. A finding's fix is a statement "
            "that runs.",
            "fit spending ~ years on health; check residuals",
            {
                "problem": "clear, large enough to matter, and not a side effect of another finding",
                "unclear": "looks large enough to matter, but these rows cannot settle it",
                "note": "real but small, or worth knowing; the most that omitted, collinearity and balance reach",
                "ok": "nothing found",
                "skipped": "cannot be judged here, with the reason",
            },
            ("Verdict", "Meaning"),
        ),
        "results": Page(
            "",
            "Each statement gives one result, which `residql --json` prints and Python's `to_dict()` returns. It is "
            "strict JSON, with null for whatever is undefined. Every result has `kind` and `notes`, and each kind has "
            "the same fields on every call; these are the main ones. Any other statement has its own word as its "
            "kind.\n\n"
            "`aic` and `bic` count sigma, as R does, and include the Jacobian of the transform, so they compare across "
            "response scales. In a prediction, `fitted` is on the model's scale, `conf_low` and `conf_high` bound the "
            "estimate, and `pred_low` and `pred_high` a new value. Each row also has its own columns, with `_input` "
            "added to a name that clashes.",
            "fit dist ~ speed on cars; expect sigma < 20",
            {
                "fit": "name, formula, n, df_residual, sigma, sse, correlation, r_squared, adj_r_squared, f_statistic, "
                "f_p_value, aic, bic, coefficients (term, estimate, std_error, statistic, p_value, conf_low, "
                "conf_high)",
                "check": "problems, largest, findings (concern, verdict, message, method, statistic, p_value, effect, "
                "variables, rows, fix)",
                "test": "name, statistic, df, p_value",
                "table": "rows. Of residuals: row, observed, fitted, residual, standardized, studentized, leverage, "
                "cooks_distance, dffits. Of dfbetas: row and each term. Of anova: term, sum_sq, df, statistic, "
                "p_value. Of vif: term, vif",
                "impact": "coefficients (term, estimate, without, shift)",
                "predict": "response, estimand, method, factor, rows (row, fitted, median, estimate, conf_low, "
                "conf_high, pred_low, pred_high, observed, note)",
                "forecast": "those of predict; each row also has its groups, and its time or step",
                "time": "name, time, groups, series",
                "explain": "estimand, effects (variable, level, group, at, step, effect, unit, conf_low, conf_high, "
                "odds_ratio, through_chance, through_amount, sentence)",
                "estimate": "rows (row, label, estimate, std_error, statistic, p_value, conf_low, conf_high, sentence)",
                "contrast": "estimand, rows (those of `estimate`, with level, base and the columns of `by`)",
                "suppose": "rows (row, n, baseline, scenario, difference, conf_low, conf_high, total_baseline, "
                "total_scenario, total_difference, total_low, total_high, sentence)",
                "solve": "estimand, rows (row, estimate, conf_low, conf_high, target, sentence)",
                "compare": "n, rows (model, formula, aic, bic, rmse, problems, p_value)",
                "validate": "n, unscored, rmse, mae, bias, coverage, log_loss, brier, auc",
                "improve": "changed, formula, statement, steps, rows",
                "expect": "passed, message",
                "help": "topic, entries (kind, name, usage, about, example, details)",
                "error": "message, hint, line, column, file",
            },
            ("Kind", "Fields"),
        ),
        "keys": Page(
            "",
            "The keys of the prompt. A pasted script runs as a whole, on Enter.",
            "help keys",
            {
                "Tab": "completes a word; on an empty line, takes the suggested statement",
                "Right": "at the end of a line, takes the suggestion in grey",
                "Enter": "runs the input, or goes on after an operator, a comma or an open bracket",
                "Alt-Enter": "adds a line",
                "Up, Down": "go through earlier inputs",
                "Ctrl-R": "searches earlier inputs",
                "Ctrl-C": "clears the input, or stops the running statement and keeps everything else",
                "Ctrl-D": "leaves, as `quit` does",
            },
            ("Key", "Does"),
        ),
    }
)
