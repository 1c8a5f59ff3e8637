"""The words that may follow `using`."""

from types import MappingProxyType

from residql.interpreter.manual.topic import Page
from residql.model.spec import ESTIMATORS, STANDARD_ERRORS

_CARS = "fit dist ~ speed on cars"
_LOGGED = "fit log(dist) ~ log(speed) on cars; smear predict at speed = 21"
_UNEQUAL = "Standard errors that allow for unequal variance"
_FITTING = {
    "variance": (
        "Models the spread too: the log of the variance is linear in these terms, by maximum likelihood. It equals R's "
        "`nlme::gls` with `varExp`.",
        f"{_CARS} using variance(speed)",
    ),
    "huber": (
        "Gives less weight to rows with large residuals, so that outliers move the fit less. It equals R's "
        "`MASS::rlm`.",
        "fit stack.loss ~ . on stackloss using huber",
    ),
    "mm": (
        "Gives no weight to rows that lie far from the rest, even many at high leverage, which `huber` cannot resist. "
        "It equals R's `robustbase::lmrob`.",
        "fit time ~ dist + climb on hills using mm",
    ),
    "negbin": (
        "Models the log of the mean of counts whose variance is mean + mean^2 / theta. It equals R's `MASS::glm.nb`.",
        "fit Days ~ Eth + Age on quine using negbin",
    ),
    "logistic": (
        "Models the log odds of an event. The response is 0 and 1, a condition, or text with two levels, of which the "
        "later is the event; or a share, with `weights` its trials. It equals R's `glm` with `binomial`.",
        "fit deny ~ pirat + afam on hmda using logistic",
    ),
    "two_part": (
        "For amounts with many zeros: a logistic fit of whether the amount is positive, and least squares on the "
        "positive rows. `two_part(gamma)` takes an untransformed amount. Predictions are means, zeros included.",
        "fit log(expenditure) ~ income + owner on creditcard using two_part",
    ),
    "censored": (
        "For a response that is recorded at a floor or a cap wherever it would pass it. Give either bound or both, in "
        "the response's own units. It equals R's `survival::survreg`, gaussian.",
        "fit medv ~ rm + lstat on boston using censored(high = 50)",
    ),
    "gamma": (
        "Models the log of the mean of a positive response whose spread grows in step with that mean. Predictions are "
        'means, with no smearing. It equals R\'s `glm` with `Gamma("log")`.',
        "fit dist ~ log(speed) on cars using gamma",
    ),
    "poisson": (
        "Models the log of the mean of counts, or of amounts with zeros. The dispersion is estimated. It equals R's "
        "`glm` with `quasipoisson`.",
        "fit breaks ~ wool + tension on warpbreaks using poisson, hc3",
    ),
    "random": (
        "Gives each group a random intercept, by REML. It equals R's `nlme::lme`. A row of a fitted group is predicted "
        'with that group\'s level, unless `predict` is given `with group = "new"`.',
        "fit weight ~ time + diet on chickweight using random(chick)",
    ),
    "ar1": (
        "Errors that carry over from one step of the table's clock to the next, with correlation `rho`, within each "
        "series. It equals R's `nlme::gls` with `corAR1`, by maximum likelihood. `forecast` carries the last error on.",
        "fit level ~ year on lakehuron using ar1",
    ),
    "hc0": (f"{_UNEQUAL}, in White's original form. They are too small in small samples.", f"{_CARS} using hc0"),
    "hc1": (
        f"{_UNEQUAL}: `hc0` with a correction for the degrees of freedom, as Stata's `robust`.",
        f"{_CARS} using hc1",
    ),
    "hc2": (f"{_UNEQUAL}, with each squared residual divided by 1 - leverage.", f"{_CARS} using hc2"),
    "hc3": (
        f"{_UNEQUAL}, with each squared residual divided by (1 - leverage)^2. It is the safest of the four, and the "
        "default of R's `sandwich::vcovHC`.",
        f"{_CARS} using hc3",
    ),
    "cluster": (
        "Standard errors that allow for any correlation within a group, with groups - 1 degrees of freedom. They equal "
        "R's `sandwich::vcovCL(type = \"HC1\")`, or fixest's with two ways of clustering or absorbed effects. An "
        "estimate that rests in effect on fewer than five clusters takes Bell and McCaffrey's correction, and one that "
        "rests on a single cluster has no standard error.",
        "fit weight ~ time + diet on chickweight using cluster(chick)",
    ),
    "hac": (
        "Newey and West's standard errors, which allow for correlation between rows up to k steps apart on the "
        "table's clock, within each series. They equal R's "
        "`sandwich::NeweyWest(lag = k, prewhite = FALSE, adjust = TRUE)`.",
        "fit revenue ~ temperature on lemonade using hac(7)",
    ),
}

FITTING = MappingProxyType(
    {name: Page(usage, *_FITTING[name]) for name, usage in (ESTIMATORS | STANDARD_ERRORS).items()}
)
SMEARING = MappingProxyType(
    {
        "duan": Page(
            "duan",
            "Adds each residual to the fitted value, undoes the transform, and averages (Duan 1983). It assumes no "
            "shape for the errors, but needs their spread to be constant.",
            f"{_LOGGED} using duan",
        ),
        "lognormal": Page(
            "lognormal",
            "Takes the errors to be normal, with one spread: after a log, the mean is the median times "
            "exp(sigma^2 / 2). Skewed residuals bias it.",
            f"{_LOGGED} using lognormal",
        ),
        "variance": Page(
            "variance",
            "Models how the residuals' spread changes, and scales them to each row's own spread before averaging. Use "
            "it where one factor would be too high for some rows and too low for others.",
            f"{_LOGGED} using variance",
        ),
    }
)
VALIDATING = MappingProxyType(
    {"loo": Page("loo", "Predicts each row from a fit to all the others.", f"{_CARS}; validate using loo")}
)
