"""Results in a notebook, and the report."""

from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.signal import lfilter
from support import by_term, last, refusal

import residql
from residql.syntax.printer import quoted_name


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.tags[-1][0] != "style":
            self.texts.append((self.tags[-1][0], data))

    def within(self, tag):
        return [text for own, text in self.texts if own == tag]


def report(script, folder, **tables):
    residql.run(f'{script}; report to "r.html"', tables, folder)
    return Page((folder / "r.html").read_text(encoding="utf-8"))


def test_a_result_shows_as_html():
    fit, plot = residql.run("fit dist ~ speed on cars; plot qq")
    assert {"speed", "3.932"} <= set(Page(fit._repr_html_()).within("td"))
    (image,) = [attributes for tag, attributes in Page(plot._repr_html_()).tags if tag == "img"]
    assert image["src"].startswith("data:image/png;base64,") and "QQ" in image["alt"]
    assert fit.figure is None


def test_the_report_puts_each_finding_beside_its_picture_and_fix(tmp_path):
    script = "fit spending ~ years on health"
    page, found = report(script, tmp_path), last(f"{script}; check linearity")["findings"][0]
    assert page.within("h2") == ["Findings", "Coefficients", "Effects", "The data", "To reproduce this"]
    first = (tmp_path / "r.html").read_text(encoding="utf-8").split('<div class="finding">')[1].split("</figure>")[0]
    assert found["message"] in Page(first).within("p") and Page(first).within("code") == [found["fix"]]
    assert "<img" in first
    sources = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    assert sources and all(source.startswith("data:") for source in sources)


def test_users_text_stays_text(tmp_path):
    name, level = '<script>a`b "$1 & $2"</script>\x1b[0m', "<img src=x onerror=1>"
    x = np.arange(30.0)
    table = {name: x, "g": [level, "b"] * 15, "y": x**2 + x % 7}
    script = f"fit y ~ {quoted_name(name)} + g on t"
    results = residql.run(f"{script}; check residuals; plot fit; show t", {"t": table})
    for page in (report(script, tmp_path, t=table), Page("".join(result._repr_html_() for result in results))):
        assert not [tag for tag, attributes in page.tags if tag == "script" or "onerror" in attributes]
        assert name.replace("\x1b", "\\x1b") in page.within("td")


@pytest.mark.parametrize(
    "script",
    [
        'load "d.csv" as d with missing = -9; derive z = scale(x); fit log(y) ~ z without rows 2 using hc3',
        'derive z = x^2 on "d.csv"; fit y ~ z on "d.csv" where y > 0 weights x',
        'table t: x = 1..9,\n y = x^2 to "t.csv"; fit y ~ x as `my fit`',
        "derive m = dist * 0.3 on cars; fit m ~ speed; show residuals as r; fit abs(residual) ~ fitted on r",
        "fit dist ~ speed on cars as a; table new: speed = 5..15; predict on new as p; fit pred_high ~ speed on p",
        "table t: y = [1, 2, 4]; fit y ~ 1",
    ],
)
def test_the_statements_reproduce_the_model(script, tmp_path, undrawn):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,5\n3,-9\n4,7\n5,12\n6,11\n7,20\n8,19\n")
    statements = report(script, tmp_path).within("code")[-1]
    assert " to " not in statements
    assert by_term(last(f"{statements}\nshow model", tmp_path)) == by_term(last(f"{script}; show model", tmp_path))


def test_a_lent_table_is_said_to_be_needed(tmp_path):
    lent = {"speed": [1, 2, 3], "dist": [2, 4, 6]}
    assert "must be supplied" in report("fit dist ~ speed on cars", tmp_path, cars=lent).within("code")[-1]


def test_refusals(tmp_path):
    assert 'report to "report.html"' in refusal("fit dist ~ speed on cars; report")
    assert ".html" in refusal('fit dist ~ speed on cars; report to "r.pdf"', tmp_path)
    assert "no model" in refusal('report to "r.html"', tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("residql.display.plots.figure.image_of", lambda *_, **__: b"")


def pictures(page):
    return [attributes["alt"].split(".")[0] for tag, attributes in page.tags if tag == "img"]


def series(effect):
    """200 days, whose errors are some function of the day's number and of noise."""
    random, days = np.random.default_rng(0), np.arange(200)
    x = random.normal(size=200)
    dates = np.datetime64("2024-01-01") + days  # a Monday
    return {"day": dates, "x": x, "y": x + effect(days, random.normal(size=200))}


@pytest.mark.parametrize(
    ("effect", "title"),
    [
        (lambda days, noise: noise + 4 * (days % 7 > 4), "Residuals against weekend(day)"),
        (lambda _, noise: lfilter([1], [1, -0.7], noise), "Each residual against the one before"),
    ],
)
def test_a_finding_in_time_gets_the_picture_that_shows_it_once(effect, title, tmp_path, undrawn):
    assert pictures(report("fit y ~ x on t", tmp_path, t=series(effect))).count(title) == 1


def test_the_report_gives_effects_and_says_which_rows_are_left_out(tmp_path, undrawn):
    script = "fit log(Ozone) ~ Temp on airquality"
    said = " ".join(report(script, tmp_path).within("p"))
    assert last(f"{script}; explain")["effects"][0]["sentence"] in said
    assert "116 of the 153 rows" in said  # sum(!is.na(airquality$Ozone))


@pytest.mark.parametrize(
    "fit",
    [
        "breaks ~ wool * tension on warpbreaks using poisson, hc3",
        "log(weight) ~ time on chickweight using random(chick)",
        "dist ~ smooth(speed) on cars",
        "dist ~ speed on cars using huber",
        "I(2 * speed) ~ speed on cars",
    ],
)
def test_every_kind_of_fit_has_a_report_whose_statements_run(fit, tmp_path, undrawn):
    page = report(f"fit {fit}", tmp_path)
    assert pictures(page)
    assert by_term(last(f"{page.within('code')[-1]}\nshow model")) == by_term(last(f"fit {fit}"))


def test_a_fix_that_names_an_awkward_column_runs_as_the_page_shows_it(tmp_path, undrawn):
    name, x = "a`b <i> & $1", np.arange(40.0)
    table = {name: x, "y": (x - 15) ** 2 + 9 * np.random.default_rng(0).normal(size=40)}
    fix, *_, statements = report(f"fit y ~ {quoted_name(name)} on t", tmp_path, t=table).within("code")
    assert last(f"{statements}\n{fix}", t=table)["r_squared"] > 0.99


def test_many_findings_are_still_told_in_full_each_with_its_fix(tmp_path, undrawn):
    script = "fit medv ~ lstat on boston"
    page, findings = report(script, tmp_path), last(f"{script}; check residuals")["findings"]
    told = [own for own in findings if own["verdict"] not in ("ok", "skipped")]
    assert len(told) > 4 and {own["message"] for own in told} <= set(page.within("p"))
    assert Counter(own["fix"] for own in told if own["fix"]) <= Counter(page.within("code"))


def test_the_report_holds_the_latest_validation_and_how_to_repeat_it(tmp_path, undrawn):
    script = "table new: speed = 5..15, dist = 3 * speed; fit dist ~ speed on cars; validate; validate on new"
    page, rmse = report(script, tmp_path), last(script)["rmse"]
    assert "Validation" in page.within("h2") and f"{rmse:.4g}" in page.within("td")
    (again,) = [own for own in residql.run(page.within("code")[-1]) if own.kind == "validate"]
    assert again.to_dict()["rmse"] == rmse
    assert "Validation" not in report(f"{script}; refit . ~ . + speed^2 as m1", tmp_path).within("h2")


def test_the_report_draws_each_effect_and_each_interaction(tmp_path, undrawn):
    drawn = pictures(report("fit mpg ~ wt * factor(am) + hp on mtcars", tmp_path))
    assert [drawn.count(f"Mean mpg by {name}") for name in ("wt", "am", "hp")] == [2, 1, 1]
