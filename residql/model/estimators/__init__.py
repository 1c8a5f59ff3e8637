"""One file for each estimator. Each turns a `Problem` into an `Estimate`."""

from importlib import import_module

from residql.model.method import Estimate
from residql.model.problem import Problem

_HOMES = {None: "ordinary", "variance": "variance", "huber": "huber", "gamma": "log_link", "poisson": "log_link"}
_HOMES |= {"random": "random_intercept"}


def estimate(problem: Problem) -> Estimate:
    word = problem.spec.estimator.function if problem.spec.estimator else None
    found: Estimate = import_module(f"{__name__}.{_HOMES[word]}").estimate(problem)
    return found
