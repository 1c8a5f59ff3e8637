"""One file for each estimator. Each turns a `Problem` into an `Estimate`."""

from importlib import import_module

from residql.model.method import Estimate
from residql.model.problem import Problem

# Any other is in the file of its own name.
_HOMES = {None: "ordinary", "gamma": "log_link", "poisson": "log_link", "random": "random_intercept"}


def estimate(problem: Problem) -> Estimate:
    word = problem.spec.estimator_name
    found: Estimate = import_module(f"{__name__}.{_HOMES.get(word, word)}").estimate(problem)
    return found
