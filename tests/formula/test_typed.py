from datetime import date

import pytest
from support import column, last, refusal


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("v = 1..3", [1, 2, 3]),
        ("v = 2..-1", [2, 1, 0, -1]),
        ("v = 0.5..3", [0.5, 1.5, 2.5]),
        ("v = [1..2, NA, -1/4, [2^3]]", [1, 2, None, -0.25, 8]),
        ("v = (1..3) * [2, 0, 1]", [2, 0, 3]),
        ("a = 2, v = a * (1..3)", [2, 4, 6]),
        ("`list 1` = 1..2, v = `list 1` + [10, 20]", [11, 22]),
        ('v = "a", b = 1..2', ["a", "a"]),
        ('v = ["b", NA, "a"]', ["b", None, "a"]),
        ("v = [true, FALSE, NA]", [True, False, None]),
        ("x = 1..3, v = x in [1, 3]", [True, False, True]),
        ("x = 1..3, v = lag(x)", [None, 1, 2]),
        ('v = "2024-02-28".."2024-03-01"', [str(date(2024, *day)) for day in ((2, 28), (2, 29), (3, 1))]),
        ('v = ["2024-01-01 batch"]', ["2024-01-01 batch"]),
    ],
)
def test_typed_columns(columns, expected):
    assert column(last(f"table t: {columns}"), "v") == expected


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ("a = 1..3, b = 1..2", "`b` has 2 values"),
        ("a = 1..3, b = a + [1, 2]", "differ in length"),
        ("a = 1, a = 2", "given twice"),
        ("a = []", "is empty"),
        ("a = [x, y]", "text goes in quotes"),
        ('a = [1, "b"]', "mixes text with numbers"),
        ('a = "a".."z"', "a range runs"),
        ("a = (1..2)..3", "a range runs"),
        ('a = ["2024-13-01"]', "is not a date"),
        ("a = log(0..2)", "row 1"),
    ],
)
def test_doubtful_columns_are_refused(columns, said):
    assert said in refusal(f"table t: {columns}")
