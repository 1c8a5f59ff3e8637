"""A missing value leaves its row out. A value that cannot be computed is refused, and never mistaken for one."""

import math

import pytest
from support import last, refusal

T = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 0, 5, 4, 9, 7], "z": [1, -1, None, 3, 2, 8], "big": [1, 2, 3, math.inf, 5, 6]}


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("log(y) ~ x", "`log` needs positive values, but `y` is 0 in row 2"),
        ("log(y) ~ x", "`fit y ~ ... using poisson, hc3` keeps the zeros"),
        ("x ~ sqrt(z)", "`z` is -1 in row 2"),
        ("x ~ 1/y", "divides by zero in row 2"),
        ("x ~ I(y / y)", "divides by zero in row 2"),
        ("x ~ z^0.5", "no finite value in row 2"),
        ("x ~ logit(y / 9)", "in rows 2 and 5"),
        ("x ~ exp(y * 100)", "no finite value in row 5"),
        ("x ~ exp(-1 / y)", "divides by zero in row 2"),
        ("x ~ big", "`big` is infinite in row 4"),
        ("x ~ 1/big", "`big` is infinite in row 4"),
        ("x ~ spline(log(y), 2)", "row 2"),
        ("x ~ factor(log(y))", "row 2"),
        ("x ~ missing(log(y))", "row 2"),
        ("x ~ lag(log(y))", "`lag(log(y))` has no finite value in row 3"),
        ("x ~ y where log(y) > 1", "row 2"),
        ("x ~ y where 1 in [log(y), 5]", "row 2"),
        ("x ~ y weights z", "negative in row 2"),
        ("x ~ I(y * 1e200)", "too large"),
        ("x ~ I(y * 1e-200)", "too small"),
    ],
)
def test_a_fault_is_refused_with_its_rows(formula, said):
    assert said in refusal(f"fit {formula} on t", t=T)


@pytest.mark.parametrize(
    ("formula", "n"),
    [
        ("x ~ z", 5),
        ("x ~ log(z + 2)", 5),
        ("x ~ log(y) where y > 0", 5),
        ("x ~ log(y) without rows 2", 5),
        ("x ~ log(y) weights y", 5),
        ("x ~ y where y > 0 and log(y) > 1", 4),
        ("x ~ y where log(y) > 1 or y = 0", 5),
        ("x ~ if(y > 0, log(y), 0)", 6),
        ("x ~ log(y) + if(x = 2, NA, x^2)", 5),
        ("x ~ y where z > 0", 4),
        ("x ~ y where not z > 0 or x > 3", 4),
    ],
)
def test_a_fault_in_a_row_that_is_not_used_does_not_count(formula, n):
    assert last(f"fit {formula} on t", t=T)["n"] == n


@pytest.mark.usefixtures("small_blocks")
def test_rows_are_counted_across_blocks_and_the_first_named():
    said = refusal("table t: x = 1..40, y = if(x > 5, 0, x); fit log(y) ~ x")
    assert "rows 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 and 25 more" in said
