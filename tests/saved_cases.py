"""The models that are saved in tests, and the questions that each must answer alike once it is loaded."""

import math

import residql
from residql.errors import InternalError

# For each: the statements that fit it, and its table.
CASES = {
    "least_squares": ("fit mpg ~ wt * factor(cyl, base = 6) + poly(hp, 2) on mtcars", "mtcars"),
    "log": ("fit log(medv) ~ lstat + rm + chas on boston", "boston"),
    "root": ("fit sqrt(dist) ~ speed on cars", "cars"),
    "boxcox": ("fit boxcox(Volume) ~ log(Girth) + Height on trees", "trees"),
    "curves": ("fit log(medv) ~ smooth(lstat) + spline(rm, 3) + scale(age) + cut(dis, 3) on boston", "boston"),
    "derived": (
        "show mtcars as t; derive z = scale(hp) on t; derive w = z * wt; fit 100 / mpg ~ w where am = 0",
        "mtcars",
    ),
    "redundant": ("fit log(mpg) ~ wt + I(2 * wt) + factor(carb) on mtcars using hc3", "mtcars"),
    "weights": ("fit log(mpg) ~ wt on mtcars weights 1 / hp", "mtcars"),
    "frequency": ("fit log(mpg) ~ wt on mtcars weights frequency(carb)", "mtcars"),
    "sampling": ("fit log(mpg) ~ wt on mtcars weights sampling(qsec)", "mtcars"),
    "cluster": ("fit log(weight) ~ Time + factor(Diet) on chickweight using cluster(Chick)", "chickweight"),
    "hac": ("fit Ozone ~ Temp + lag(Wind) on airquality using hac(3)", "airquality"),
    "variance": ("fit log(dist) ~ speed on cars using variance(speed)", "cars"),
    "huber": ("fit log(dist) ~ speed on cars using huber", "cars"),
    "mm": ("fit dist ~ speed on cars using mm", "cars"),
    "gamma": ("fit dist ~ log(speed) on cars using gamma, hc0", "cars"),
    "poisson": ("fit Claims ~ Age + offset(log(Holders)) on insurance using poisson", "insurance"),
    "negbin": ("fit breaks ~ wool + tension on warpbreaks using negbin", "warpbreaks"),
    "logistic": ("fit am ~ wt + hp on mtcars using logistic", "mtcars"),
    "two_part": ("fit log(expenditure) ~ income + owner on creditcard using two_part", "creditcard"),
    "two_part_gamma": ("fit expenditure ~ income + owner on creditcard using two_part(gamma), hc1", "creditcard"),
    "censored": ("fit medv ~ lstat + rm on boston using censored(high = 50)", "boston"),
    "random": ("fit log(weight) ~ Time + factor(Diet) on chickweight using random(Chick)", "chickweight"),
    "absorbed": (
        "fit log(fatal) ~ beertax + unemp | state + year on fatalities using cluster(state, year)",
        "fatalities",
    ),
    "absorbed_poisson": (
        "fit fatal ~ beertax + offset(log(pop)) | state + year:I(unemp > 7):I(drinkage > 20) "
        "on fatalities using poisson",
        "fatalities",
    ),
    "random_boxcox": (
        "fit boxcox(weight) ~ Time on chickweight where Time in [0, 10] using random(Chick), cluster(Diet)",
        "chickweight",
    ),
    "offset_alone": ("fit log(dist) ~ 0 + offset(log(speed)) on cars", "cars"),
    "audit": ("audit log(medv) ~ log(4 * rm) on boston", "boston"),
    "few_clusters": ("fit log(mpg) ~ wt + I(carb = 8) on mtcars using cluster(gear)", "mtcars"),
    "few_treated": (
        'fit frate ~ beertax + I(state in ["al", "az", "ca"] and year > 1985) | state + year on fatalities '
        "where unemp < 12 using cluster(state)",
        "fatalities",
    ),
    "ar1": ("fit level ~ year on lakehuron using ar1", "lakehuron"),
    "panel_lag": ("time year by state on fatalities; fit log(fatal) ~ lag(log(fatal)) + beertax", "fatalities"),
    "exact": ("table t: x = 1..4, y = 2 * x; fit y ~ x", "t"),
}
# For each table: a predictor, a value of it, and where it is the only one, a value of the response.
_ASKED = {
    "mtcars": ("wt", 3, None),
    "boston": ("rm", 6, None),
    "cars": ("speed", 30, "dist = 40"),
    "trees": ("Height", 70, None),
    "chickweight": ("Diet", 2, None),
    "airquality": ("Temp", 80, None),
    "insurance": ("Age", '">35"', None),
    "warpbreaks": ("tension", '"L"', None),
    "creditcard": ("income", 3, None),
    "fatalities": ("beertax", 1, None),
    "lakehuron": ("year", 1980, "level = 579"),
    "t": ("x", 9, "y = 5"),
}
_LONG = ("boston", "chickweight", "creditcard", "fatalities")


def questions(table):
    on, (x, value, y) = f"on {table}", _ASKED[table]
    some = on + (" where uniform() < 0.05" if table in _LONG else "")
    return [
        f"smear predict {some}",
        f"predict {some}",
        f'predict {some} with range = "normal", level = 0.8',
        *(f"smear predict {some} using {method}" for method in ("duan", "lognormal", "variance")),
        "explain",
        'explain with unit = "units", level = 0.9',
        f"explain {x} {some}",
        f"contrast {x} {some}",
        f"suppose {x} = {value} {some}",
        f"test {x} = 0",
        f"estimate {x} / 2",
        *([f"smear predict at {x} = {value}", f"solve {x} at {y}", f"explain {x}"] if y else []),
        f"check residuals {some}",
        "show model",
        f'smear predict {some} with group = "new"',
        "show groups",
        "show vcov",
        "show anova",
        "show vif",
        "show coefficients",
    ]


def answers(session, asked):
    def answer(question):
        try:
            found = session.run(question)[-1].to_dict()
        except residql.ResidqlError as refusal:
            assert not isinstance(refusal, InternalError), refusal.__cause__
            return {"refused": refusal.message}
        # These notes name the fitted rows, or say that they are being judged again.
        return found | ({"notes": []} if found["kind"] in ("fit", "audit", "check") else {})

    return {question: answer(question) for question in asked}


_PREDICTED = ("fitted", "estimate", "conf_low", "conf_high", "pred_low", "pred_high")
_PROMISED = {
    "predict on new": _PREDICTED,
    'predict on new with range = "normal", level = 0.8': _PREDICTED,
    "smear predict on new": _PREDICTED,
    "smear predict on new using duan": _PREDICTED,
    'smear predict on new with group = "new"': _PREDICTED,
    "show coefficients": ("term", "estimate", "std_error", "p_value"),
    "show anova": ("term", "statistic", "p_value"),
    "explain": ("variable", "effect", "conf_low", "conf_high"),
    'explain with unit = "units"': ("variable", "effect", "conf_low", "conf_high"),
}


def promised(session, new):
    """The figures that every later release must give from the model's file, for whatever it answers."""
    found = {}
    for question, columns in _PROMISED.items():
        try:
            rows = session.run(question, {"new": new})[0].table
        except residql.ResidqlError as refusal:
            assert not isinstance(refusal, InternalError), refusal.__cause__
        else:
            found[question] = {name: rows[name].to_list() for name in columns if rows.height}
    return found


def differences(before, after, tolerance, path=""):
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        return [found for key in before for found in differences(before[key], after[key], tolerance, f"{path}/{key}")]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = enumerate(zip(before, after, strict=True))
        return [found for at, pair in pairs for found in differences(*pair, tolerance, f"{path}/{at}")]
    if isinstance(before, float) and isinstance(after, int | float):
        return [] if math.isclose(before, after, rel_tol=tolerance) else [(path, before, after)]
    return [] if before == after else [(path, str(before)[:200], str(after)[:200])]
