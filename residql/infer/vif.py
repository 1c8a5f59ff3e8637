"""Variance inflation factors, generalised for terms of several columns (Fox and Monette 1992)."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.least_squares import triangle
from residql.infer.anova import is_penalised, raised_bases, tested_terms
from residql.infer.hypotheses import Estimable, all_columns
from residql.model.model import Model
from residql.words import listing


class Inflation(NamedTuple):
    term: str
    vif: float
    df: int
    se_factor: float  # vif^(1 / 2df), which compares across terms of different df


def vif(model: Model) -> tuple[list[Inflation], list[str]]:
    """The rows, and notes on them. They describe the weighted columns, whatever standard errors were asked for."""
    terms, estimable = tested_terms(model), Estimable(model)
    solution, shifts = model.estimate.solved.solution, model.recipe.shifts
    shifted = solution.root @ all_columns(model)
    constant = np.zeros(model.recipe.width) if shifts.constant is None else shifts.constant
    if constant.any():
        ones = shifted @ constant
        shifted = shifted - np.outer(ones, ones @ shifted) / (ones @ ones)
    raw: Floats = np.linalg.solve(shifts.back.T, shifted.T).T.astype(float)
    rows, repeated = [], []
    for term in terms:
        own = np.arange(term.start, term.stop)
        contrasts = shifts.back[np.ix_(own, solution.kept)]
        if redundant := len(estimable.among(own)) < len(own):
            repeated.append(term.label)
        if constant[own].any():  # as in `0 + g`, where one level stands for the intercept
            own, contrasts = own[1:], contrasts[1:] - contrasts[0]
        size = np.nan
        if len(own) and not (redundant or is_penalised(term)):
            size = max(_log_volume(raw[:, own]) + _log_volume((contrasts @ solution.inverse_root).T), 0.0)
        rows.append(Inflation(term.label, float(np.exp(2 * size)), len(own), float(np.exp(size / max(len(own), 1)))))
    notes = ["se_factor is how many times wider a term's interval is than if the other terms were unrelated to it."]
    if repeated:
        notes.append(f"The VIF of {listing(repeated)} is infinite: some columns repeat others exactly.")
    if any(map(is_penalised, terms)):
        notes.append("A smooth has no VIF, since its penalty also sets its variance.")
    if not (constant.any() or model.spec.absorbed):
        notes.append("With no intercept these are uncentred, and so large for any columns that lie far from 0.")
    if raised_bases(terms) or any(len(term.variables) > 1 for term in terms):
        notes.append("Powers and interactions inflate the VIFs of their own parts, which does no harm.")
    return rows, notes


def _log_volume(columns: Floats) -> float:
    return float(np.log(np.abs(triangle(columns).diagonal())).sum())
