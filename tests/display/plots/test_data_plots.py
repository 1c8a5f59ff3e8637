import numpy as np
import pytest
from drawing import by_row, mark, panel
from support import last, refusal


def test_a_histogram_counts_each_value_in_its_bin(any_blocks):
    values = np.random.default_rng(1).exponential(size=200)
    bars = mark(panel("plot data log(x) on t", t={"x": values}), "bars")
    assert bars["counts"] == [np.histogram(np.log(values), bars["edges"])[0].tolist()]


def test_categories_are_counted_and_stacked_by_group(any_blocks):
    drawn = panel("plot data factor(cyl) on mtcars by am")
    assert drawn["x"]["levels"] == ["4", "6", "8"]
    assert mark(drawn, "bars")["counts"] == [[3, 4, 12], [8, 3, 2]]  # R: table(mtcars$am, mtcars$cyl)


def test_a_scatter_names_the_rows_that_it_leaves_out():
    plot = last("plot data log(y) vs x on t where x < 5", t={"x": [1, 2, 3, 4, 5], "y": [1, 0, None, np.e, 9]})
    assert by_row(plot["panels"][0]) == pytest.approx({1: 0, 4: 1})
    assert plot["notes"] == ["Left out 2 rows where log(y) has no value."]


def test_pairs_are_of_the_models_columns_or_else_the_tables():
    titles = [own["title"] for own in last("fit log(mpg) ~ wt + hp on mtcars; plot data")["panels"]]
    assert titles == ["hp against wt", "mpg against wt", "mpg against hp"]
    assert panel("fit mpg ~ wt on mtcars; plot data on cars")["title"] == "dist against speed"
    assert "no room" in last("plot data on boston")["notes"][0]


@pytest.mark.parametrize("values", [[5.0], [5.0, 5.0], [0.0, 0.0], [1.7e15, 1.7e15 + 1], [1e-200, 3e-200]])
def test_awkward_ranges_have_room(values):
    for typed in ("x", "x vs x"):
        axis = panel(f"plot data {typed} on t", t={"x": values})["x"]
        assert axis["low"] < min(values) <= max(values) < axis["high"]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("vs speed", "plot data Y vs X"),
        ("dist where speed > 99", "no row"),
        ("log(-dist)", "no value"),
        ("spline(speed, 3)", "several columns"),
        ("3", "a column is needed"),
    ],
)
def test_refusals(typed, said):
    assert said in refusal(f"plot data {typed} on cars")
