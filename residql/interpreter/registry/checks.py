"""Statements that judge a model."""

from residql.interpreter.registry.entry import StatementEntry

ENTRIES = {
    "check": StatementEntry(
        "checking:check_model",
        "check residuals | check CONCERN, ... [vs COLUMN, ...] [on TABLE] [where COND]",
        "Says what is wrong with the model, whether it matters, and what to type to fix it. With `on` or `where`, it "
        "says whether the model still holds on those rows: their bias, the coverage of its ranges, and extrapolation.",
        "fit spending ~ years on health; check residuals",
    ),
    "test": StatementEntry(
        "testing:run_test",
        "test NAME [vs COLUMN] | test a = b, c = 0",
        "Runs one classical test, exactly as published, or a joint Wald test of equations in the coefficients. There "
        "a bare name is a term's coefficient, `coef(\"...\")` is any coefficient, and `g = 0` tests all of a term's. "
        "After `two_part`, `chance:x` is the chance's coefficient.",
        "fit dist ~ speed on cars; test breusch_pagan; test speed = 4",
    ),
    "impact": StatementEntry(
        "testing:impact",
        "impact [rows 23, 49]",
        "Shows the fit with and without these rows: by default, those that `check` names.",
        "fit buchanan ~ bush on florida; impact rows 50",
    ),
    "expect": StatementEntry(
        "expecting:expect_condition",
        "expect COND",
        "A gate that ends the script, with exit status 1, unless the condition holds. It reads the model's figures "
        '(`n`, `sigma`, `r_squared`, `aic`, ...), its validation\'s (`rmse`, `mae`, ...), and `coef("term")`, '
        '`std_error("term")`, `p_value("term")`, `conf_low("term")` and `conf_high("term")`. Terms are named as in '
        "`test`.",
        'fit dist ~ speed on cars; expect r_squared > 0.6 and coef("speed") > 0',
    ),
    "expect_no_problems": StatementEntry(
        "checking:expect_no_problems",
        "expect no problems [in CONCERN, ...] [vs COLUMN, ...] [on TABLE] [where COND]",
        "A gate that fails if `check` finds a problem, or cannot judge what was asked. `on` names new rows to judge.",
        "fit voltage ~ current on ohm; expect no problems",
    ),
}
