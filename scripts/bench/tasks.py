"""Each estimator and question on the panel table, with the quickest way that we know to do the same in R."""

from typing import NamedTuple

X = " + ".join(f"x{at}" for at in range(1, 11))
ONE_ROW = ", ".join(f"x{at} = 0" for at in range(1, 11))


class Task(NamedTuple):
    name: str
    statement: str
    in_r: str | None = None
    after: tuple[str, str] = ("", "")  # what must have run, untimed, in residql and in R


def _fit(name: str, left: str, rest: str, in_r: str | None) -> Task:
    return Task(name, f"fit {left} ~ {X} {rest}", in_r and in_r.replace("FORMULA", f"{left} ~ {X}"))


_LOGGED = (f"fit log(price) ~ {X} + g as m", f"m <- feols(log(price) ~ {X} + g, d)")
_LM = (_LOGGED[0], f"m <- lm(log(price) ~ {X} + g, d)")
_CLOCK = ("time year by worker", "")
_DEARER = "mean(exp(predict(m, transform(d, x1 = x1 + 1))) - exp(fitted(m))) * mean(exp(resid(m)))"

TASKS = (
    _fit("logistic", "left", "using logistic", "feglm(FORMULA, d, binomial)"),
    _fit("negbin", "visits", "using negbin", "fenegbin(FORMULA, d)"),
    _fit("offset", "visits", "+ offset(log(w)) using poisson", "fepois(FORMULA, d, offset = ~log(w))"),
    _fit(
        "two_part",
        "log(cost)",
        "using two_part",
        f"list(feglm(I(cost > 0) ~ {X}, d, binomial), feols(FORMULA, d[cost > 0]))",
    ),
    _fit(
        "censored",
        "hours",
        "using censored(low = 0)",
        f'survival::survreg(survival::Surv(hours, hours > 0, type = "left") ~ {X}, d, dist = "gaussian")',
    ),
    _fit("mm", "y", "using mm", "robustbase::lmrob(FORMULA, d)"),
    _fit("sampling weights", "y", "weights sampling(w)", 'feols(FORMULA, d, weights = ~w, vcov = "hetero")'),
    _fit("absorbed effects", "y", "| worker + firm + year", "feols(FORMULA | worker + firm + year, d)"),
    _fit("absorbed, poisson", "visits", "| firm + year using poisson", "fepois(FORMULA | firm + year, d)"),
    _fit("two-way clusters", "y", "using cluster(worker, firm)", "feols(FORMULA, d, cluster = ~worker + firm)"),
    _fit("random", "y", "using random(worker)", "lme4::lmer(FORMULA + (1 | worker), d)"),
    _fit("ar1", "y", "using ar1", 'nlme::gls(FORMULA, d, nlme::corAR1(form = ~year | worker), method = "ML")')._replace(
        after=_CLOCK
    ),
    _fit("lag", "y", "+ lag(y)", "feols(FORMULA + l(y), d, panel.id = ~worker + year)")._replace(after=_CLOCK),
    Task("forecast", 'forecast 3 to "ahead.parquet"', after=("time year by worker; fit y ~ lag(y)", "")),
    Task("check, logistic", "check residuals", after=(f"fit left ~ {X} using logistic", "")),
    Task("check, absorbed", "check residuals", after=(f"fit y ~ {X} | worker + firm using cluster(firm)", "")),
    Task("test", "test x1 = x2", after=_LOGGED),
    Task("estimate", "estimate x1 / x2", after=_LOGGED),
    Task("contrast", "contrast g", 'pairs(emmeans::emmeans(m, "g", data = d))', _LM),
    Task("explain by", "explain x1 by g", after=_LOGGED),
    Task("suppose", "suppose x1 = x1 + 1", _DEARER, _LOGGED),
    Task("solve", "solve x1 at price = 20", after=("fit log(price) ~ x1", "")),
    Task("table of models", 'show coefficients to "table.tex"', "etable(m, tex = TRUE)", _LOGGED),
    Task("plot effect", 'plot effect vs x1 to "effect.png"', after=_LOGGED),
    Task("save", 'save to "m.rqm"', 'saveRDS(m, "m.rds")', _LOGGED),
    Task("load and predict", f'load "m.rqm"; smear predict at {ONE_ROW}, g = "a"', after=_LOGGED),
    Task("check on a table", "check residuals on d", after=_LOGGED),
    Task("audit", "audit log(price) ~ guess vs x1, x2, g; check residuals", after=("derive guess = 3 + x1 / 5", "")),
)
