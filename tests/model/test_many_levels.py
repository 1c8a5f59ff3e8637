"""A category with many levels is held as codes. Its fits are checked against plain algebra on the indicators."""

import numpy as np
import pytest
from support import by_term, last

pytestmark = pytest.mark.usefixtures("any_blocks")


@pytest.fixture
def firms():
    rng = np.random.default_rng(1)
    firm, x, w = np.arange(300) % 40, rng.normal(50, 2, 300), rng.uniform(1, 4, 300)
    y = np.exp(0.1 * x + rng.normal(size=40)[firm] + rng.normal(0, 0.3, 300))
    return {"firm": firm, "x": x, "w": w, "y": y, "size": np.sqrt(firm + 1.0), "year": np.arange(300) // 6}


@pytest.mark.parametrize("using", ["none", "hc3", "cluster(year)"])
def test_weighted_errors_equal_plain_algebra(firms, using):
    root = np.sqrt(firms["w"])
    x = np.column_stack([np.ones(300), *(firms["firm"] == k for k in range(1, 40)), firms["x"]]) * root[:, None]
    spread = np.linalg.pinv(x)
    estimates = spread @ (np.log(firms["y"]) * root)
    e = np.log(firms["y"]) * root - x @ estimates
    pulls = {
        "none": spread * np.sqrt(e @ e / 259),
        "hc3": spread * e / (1 - np.diag(x @ spread)),
        "cluster(year)": (spread * e).reshape(41, 50, 6).sum(axis=2) * np.sqrt(50 / 49 * 299 / 259),
    }
    fit = last(f"fit log(y) ~ factor(firm) + x on d weights w using {using}", d=firms)
    assert list(by_term(fit).values()) == pytest.approx(estimates, rel=1e-9)
    assert list(by_term(fit, "std_error").values()) == pytest.approx(np.linalg.norm(pulls[using], axis=1), rel=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        "y ~ x + factor(firm) using poisson, hc1",
        "y ~ 0 + x + factor(firm) using gamma",
        "boxcox(y) ~ size + factor(firm) + x",
        "log(y) ~ factor(firm) + size + smooth(x) using hac(2)",
        "log(y) ~ x + factor(firm) using huber, hc0",
        "log(y) ~ x + factor(firm) using variance(w)",
        "log(y) ~ x + factor(firm) where firm != 7 or year < 2 using hc3",
    ],
)
def test_codes_and_indicators_agree(firms, model, monkeypatch):
    coded = last(f"time row on d; fit {model} on d", d=firms)
    monkeypatch.setattr("residql.model.indicators.MANY_LEVELS", 1000)
    plain = last(f"time row on d; fit {model} on d", d=firms)
    for field in ("estimate", "std_error"):
        assert by_term(coded, field) == pytest.approx(by_term(plain, field))
    assert coded["notes"] == plain["notes"]


@pytest.mark.parametrize("clauses", ["", "weights w", "using hc3", "using huber, hc1", "using variance(w)"])
@pytest.mark.parametrize("statement", ["smear predict where year = 3", "test breusch_pagan"])
def test_later_statements_agree_too(firms, clauses, statement, monkeypatch):
    script = f"fit log(y) ~ size + x + factor(firm) on d {clauses if 'smear' in statement else ''}; {statement}"
    coded = last(script, d=firms)
    monkeypatch.setattr("residql.model.indicators.MANY_LEVELS", 1000)
    plain = last(script, d=firms)
    for ours, theirs in zip(coded.get("rows") or [coded], plain.get("rows") or [plain], strict=True):
        figures = [name for name, value in theirs.items() if isinstance(value, float)]
        assert [ours[name] for name in figures] == pytest.approx([theirs[name] for name in figures], rel=1e-7)
