"""Each estimator's distribution of the response about the linear predictor."""

import numpy as np

from residql.engine.arrays import Floats
from residql.model.equation import Equation
from residql.model.estimators.ar1 import Autoregressive
from residql.model.estimators.censored import Censored, CensoredNormal
from residql.model.estimators.glm import Generalised
from residql.model.estimators.huber import Huber
from residql.model.estimators.logistic import Binomial
from residql.model.estimators.mm import Bisquare
from residql.model.estimators.negbin import NegativeBinomial
from residql.model.estimators.ordinary import Penalised
from residql.model.estimators.random_intercept import RandomIntercept
from residql.model.estimators.variance import ModelledVariance, SpreadColumns
from residql.model.family import Family, Gamma, Poisson
from residql.model.method import Method
from residql.saved.document import Field, Json


class _Censored(Censored):
    """Without what only the fitted rows' scores need."""

    def __init__(self, family: CensoredNormal, scale_slopes: Floats, scale_error: float) -> None:
        self.family, self.scale_slopes, self.scale_error = family, scale_slopes, scale_error


def method_fields(method: Method) -> Json:
    return {**_own_fields(method), "label": method.label, "other_parameters": method.parameters}


def read_method(field: Field, equation: Equation, rank: int) -> Method:
    if equation.factors and equation.spec.estimator_name == "random":
        lost = np.full(len(equation.factors.counts), np.nan)  # the shares that whiten the fitted rows
        return RandomIntercept(lost[:, None], lost, field["label"].text(), field["variance_ratio"].finite(0))
    method = _read_own(field, equation, rank)
    method.label, method.parameters = field["label"].text(), field["other_parameters"].whole()
    return method


def _own_fields(method: Method) -> Json:
    match method, method.family:
        case Censored(), CensoredNormal(low, high, sigma):
            errors = {"log_sigma_slopes": method.scale_slopes, "log_sigma_error": method.scale_error}
            return {"kind": "censored", "low": low, "high": high, "sigma": sigma, **errors}
        case _, Poisson(whole, dispersion):
            return {"kind": "poisson", "counts": whole, "dispersion": dispersion}
        case _, NegativeBinomial(theta):
            return {"kind": "negbin", "theta": theta}
        case _, Gamma() | Binomial():
            return {"kind": method.family.name}
        case Huber(), _:
            return {"kind": "huber", "limit": method.limit}
        case Bisquare(), _:
            return {"kind": "bisquare", "scale": method.scale}
        case ModelledVariance(columns=columns), _:
            bounds = {"low": columns.low, "high": columns.high, "means": columns.means}
            return {"kind": "variance", **bounds, "slopes": method.slopes}
        case RandomIntercept(), _:
            return {"kind": "random", "variance_ratio": method.between}
        case Autoregressive(), _:
            return {"kind": "ar1", "rho": method.rho}
    return {"kind": {Method: "least_squares", Penalised: "penalised"}[type(method)]}


def _read_own(field: Field, equation: Equation, rank: int) -> Method:
    def generalised(family: Family) -> Method:
        return Generalised(family, "")

    match field["kind"].text():
        case "least_squares":
            return Method()
        case "penalised":
            return Penalised()
        case "gamma":
            return generalised(Gamma())
        case "binomial":
            return generalised(Binomial())
        case "poisson":
            return generalised(Poisson(field["counts"].flag(), field["dispersion"].number(0)))
        case "negbin":
            return generalised(NegativeBinomial(field["theta"].positive()))
        case "censored":
            family = CensoredNormal(low := field["low"].number(), field["high"].number(low), field["sigma"].positive())
            return _Censored(family, field["log_sigma_slopes"].array(rank), field["log_sigma_error"].finite(0))
        case "huber":
            huber = Huber(1.0)
            huber.limit = field["limit"].number(0)
            return huber
        case "bisquare":
            return Bisquare(field["scale"].number(0))
        case "variance" if recipe := equation.spread_recipe:
            columns = SpreadColumns(recipe, *(field[name].array(recipe.width) for name in ("low", "high", "means")))
            return ModelledVariance(columns, field["slopes"].array(recipe.width - 1), 0)
        case "ar1":
            field["rho"].require(abs(rho := field["rho"].finite()) < 1, "a correlation")
            return Autoregressive(rho)
    raise field["kind"].refusal("a method that this release knows")
