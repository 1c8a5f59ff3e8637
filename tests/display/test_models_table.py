import html
import re
import shutil
import subprocess

import docx
import numpy as np
import polars as pl
import pytest
from support import column, last, refusal, shown

import residql
from residql.display.text import Style, width_of

TWO = "fit mpg ~ wt on mtcars as a; refit . ~ . + hp as b; "
ODD = ["a_b & 50% #1 $x$ {y}", "\\input{secret} ~^", "<b>x</b> | *y* [z](u)", "Größe β ≤ 3", "[x]--\"q\" 'r'"]


@pytest.fixture(scope="module")
def odd():
    random = np.random.default_rng(1)
    return pl.DataFrame({name: random.normal(size=40) for name in ("y", *ODD)})


@pytest.fixture(scope="module")
def firms():
    random = np.random.default_rng(2)
    firm, x = np.arange(300) % 20, random.normal(size=300)
    return pl.DataFrame({"firm": [f"f{at:02}" for at in firm], "x": x, "y": x + firm / 20 + random.normal(size=300)})


def written(folder, table, ending):
    terms = " + ".join(f"`{name}`" for name in ODD)
    residql.run(f'fit y ~ {terms} on t; show coefficients to "t.{ending}"', {"t": table}, folder)
    return folder / f"t.{ending}"


def test_rows_agree_with_r():
    # R: summary(lm(mpg ~ wt, mtcars)); summary(lm(mpg ~ wt + hp, mtcars))
    result = last(TWO + "show coefficients of a, b")
    assert column(result, "model") == ["a", "a", "b", "b", "b"]
    assert column(result, "term") == ["(Intercept)", "wt", "(Intercept)", "wt", "hp"]
    assert column(result, "estimate") == pytest.approx([37.2851, -5.3445, 37.22727, -3.87783, -0.03177], rel=1e-4)
    assert column(result, "std_error") == pytest.approx([1.8776, 0.5591, 1.59879, 0.63273, 0.00903], rel=1e-4)


def test_the_table_has_errors_stars_and_fit():
    text = shown(TWO + "show coefficients of a, b")
    assert "wt -5.344*** -3.878*** (0.559) (0.633) hp -0.0318** (0.0090)" in text
    assert "Standard errors classical classical Observations 32 32 R-squared 0.753 0.827" in text


def test_options():
    text = shown(TWO + 'show coefficients of a, b with keep = [hp, "wt"], stars = false, intervals = true, digits = 2')
    # R: confint(lm(mpg ~ wt + hp, mtcars))
    assert "hp -0.03 [-0.05, -0.01] wt -5.34 -3.88 [-6.49, -4.20] [-5.17, -2.58]" in text
    assert "*" not in text and "Not shown: (Intercept)." in text
    assert "90% intervals" in shown(TWO + "show coefficients with level = 0.9")
    assert column(last(TWO + "show coefficients of a, b with keep = hp"), "model") == ["b"]
    assert "did you mean `wt`" in refusal(TWO + "show coefficients with keep = [wtt]")


@pytest.mark.parametrize("scale", [1e-12, 1e-5, 1e-2, 1, 1e4, 1e12])
def test_decimals_line_up_and_no_figure_is_rounded_away(scale):
    script = f"derive z = hp * {scale} on mtcars; fit mpg ~ wt + z; show coefficients"
    lines = [line for line in residql.run(script)[-1].text().split("─" * 20 + "\n")[2].split("\n") if "." in line]
    assert len({line.index(".") for line in lines}) == 1
    estimate, error = (float(line.split()[-1].strip("*()")) for line in lines[2:4])
    assert (estimate, error) == pytest.approx((-0.031773 / scale, 0.00903 / scale), rel=0.05)


def test_many_models_go_on_below():
    script = "".join(f"fit mpg ~ wt + hp on mtcars as model_{at};" for at in range(9))
    result = residql.run(f"{script} show coefficients of {', '.join(f'model_{at}' for at in range(9))}")[-1]
    for style in (Style(80), Style(40, unicode=False)):
        text = result.text(style)
        assert max(map(width_of, text.split("\n"))) <= style.width and text.count("-3.878***") == 9


def test_many_levels_get_one_line_unless_they_are_asked_for(firms):
    script = "fit y ~ x on t as a; refit . ~ . + firm using cluster(firm) as b; show coefficients of a, b"
    text = shown(script, t=firms)
    assert "firm no yes" in text and "firm[" not in text and "Clustered by firm" in text
    assert len(last(script, t=firms)["rows"]) == 2 + 21
    assert "firm[f19]" in shown(f"{script} with keep = firm", t=firms)


def test_the_fit_folds_many_levels_into_their_joint_test(firms):
    x = np.column_stack([firms["x"], firms["firm"].to_dummies().to_numpy()])
    full, rest = (np.linalg.lstsq(own, firms["y"].to_numpy())[1][0] for own in (x, np.c_[x[:, 0], np.ones(300)]))
    text = shown("fit y ~ x + firm on t", t=firms)
    assert f"firm (19 df) F {(rest - full) / 19 / (full / 279):.3g} " in text and "firm[" not in text


@pytest.mark.parametrize("length", [20, 36, 45, 70])
def test_an_estimate_keeps_its_p_value_beside_it(firms, length):
    name = "x" * length
    result = residql.run(f"fit y ~ {name} on t", {"t": firms.with_columns((pl.col("x") * -1e7).alias(name))})[-1]
    row, text = result.to_dict()["coefficients"][1], result.text()
    assert any(f"{row['estimate']:.4g}" in line and "<1e-16" in line for line in text.split("\n"))
    assert f"\n  {name}" in text


def test_names_stay_text_in_word(tmp_path, odd):
    (table,) = docx.Document(written(tmp_path, odd, "docx")).tables
    assert [row.cells[0].text for row in table.rows][2:12:2] == ODD


def test_names_stay_text_in_html(tmp_path, odd):
    labels = re.findall(r'<th scope="row">([^<]+)</th>', written(tmp_path, odd, "html").read_text("utf-8"))
    assert list(map(html.unescape, labels[:5])) == ODD


def test_names_stay_text_in_markdown(tmp_path, odd):
    lines = written(tmp_path, odd, "md").read_text("utf-8").split("\n")[3:13:2]
    labels = [re.split(r"(?<!\\)\|", line)[1].strip() for line in lines]
    assert not any(set(re.sub(r"\\.", "", label)) & set("*[]<>$~`") for label in labels)
    assert [html.unescape(re.sub(r"\\(.)", r"\1", label)) for label in labels] == ODD


def test_names_stay_text_in_latex(tmp_path, odd):
    text = written(tmp_path, odd, "tex").read_text("utf-8")
    assert r"a\_b \& 50\% \#1 \$x\$ \{y\} &" in text and r"\input" not in text and "\n[" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(tmp_path, odd):
    written(tmp_path, odd, "tex")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.pdf").exists()


def test_latex_says_what_pdflatex_cannot_set(tmp_path, firms):
    text = shown('fit y ~ 城 on t; show coefficients to "t.tex"', tmp_path, t=firms.rename({"x": "城"}))
    assert "pdfLaTeX cannot set 城" in text


def test_other_endings(tmp_path):
    residql.run(TWO + 'show coefficients of a, b to "t.csv"', files=tmp_path)
    assert pl.read_csv(tmp_path / "t.csv").height == 5
    assert ".docx" in refusal(TWO + 'show coefficients to "t.doc"', tmp_path)
    assert ".docx" not in refusal(TWO + 'show anova to "t.tex"', tmp_path)


def test_the_plot_draws_the_intervals():
    (panel,) = last(TWO + "plot coefficients of a, b")["panels"]
    _, first, second = panel["marks"]
    assert panel["y"]["levels"] == ["hp", "wt"]
    assert [*first["low"], *first["high"]] == pytest.approx([-6.486308, -4.202635])  # R: confint
    assert second["x"] == pytest.approx([-3.87783, -0.031773], rel=1e-4)
    assert np.round(second["y"]).tolist() == [1, 0]
