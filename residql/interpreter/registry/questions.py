"""Statements that ask a model questions."""

from residql.interpreter.registry.entry import LEVEL, StatementEntry

ENTRIES = {
    "explain": StatementEntry(
        "explaining:explain",
        "explain [COLUMN] [by 10 | by 10% | by GROUP | by 10, GROUP] [on TABLE] [where COND]",
        "Gives each predictor's effect as a number, an interval and a sentence. A number after `by` is the step; "
        "a column there, or `where`, gives the average effect within those rows.",
        "fit log(dist) ~ log(speed) on cars; explain speed by 10%",
        {"unit": '"units" gives the average difference in means, whatever the model', **LEVEL},
    ),
    "estimate": StatementEntry(
        "testing:estimate_functions",
        "estimate EXPR, ...",
        "Gives any function of the coefficients with its standard error and interval, by the delta method. A bare "
        'name is a term\'s coefficient, and `coef("...")` is any coefficient. After `two_part`, `chance:x` is that '
        "of the chance.",
        'fit mpg ~ hp + hp^2 on mtcars; estimate -hp / (2 * coef("hp^2"))',
        LEVEL,
    ),
    "contrast": StatementEntry(
        "explaining:contrast_levels",
        "contrast CATEGORY[:CATEGORY] [by GROUP] [on TABLE] [where COND]",
        "Compares the means of each pair of levels in the response's own units, with Tukey's adjustment.",
        "fit breaks ~ wool * tension on warpbreaks; contrast tension by wool",
        LEVEL,
    ),
    "suppose": StatementEntry(
        "explaining:suppose",
        "suppose COLUMN = EXPR, ... [on TABLE] [where COND] [by GROUP]",
        "Gives the mean and the total of the response as they are, and as they would be after a change.",
        "fit log(dist) ~ log(speed) on cars; suppose speed = speed * 0.9",
        LEVEL,
    ),
    "solve": StatementEntry(
        "explaining:solve",
        "solve COLUMN at RESPONSE = 10 [, OTHER = 2]",
        "Finds the value of a predictor at which the fit gives that response. Its limits are where the range for "
        "one new value reaches it.",
        "fit voltage ~ current on ohm; solve current at voltage = 10",
        {"range": '"normal" takes the limits from the classical range for one new value', **LEVEL},
    ),
}
