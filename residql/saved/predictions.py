"""What predictions learn from the fitted rows: how to smear, the range for a new value, and how far the rows reach."""

from contextlib import suppress
from typing import Any

import numpy as np

from residql.engine.quadrature import gauss_rule
from residql.errors import ResidqlError
from residql.model.estimators.variance import ModelledVariance
from residql.model.model import Model
from residql.predict.cloud import Cloud, cloud_of
from residql.predict.joint import covariance_of
from residql.predict.power import NearbyPower, nearby_power
from residql.predict.ranges import Ranges, ranges_of
from residql.predict.residuals import Residuals
from residql.predict.row_spread import RowSpread
from residql.predict.smeared import MOMENTS, logged
from residql.predict.smearing import METHODS, Smearing, smearing_of
from residql.saved.covariances import covariance_fields, read_covariance
from residql.saved.document import Field, Json
from residql.saved.expressions import Reader, Writer
from residql.search.spread_model import Curve, LevelEffects, Product, SpreadModel, SpreadTerm

_QUANTILES = 161
_GAUSS_POINTS = (16, 32, 64)
_WIDEST = 10  # a row's SD in units of the typical one, up to which a rule is tested


def prediction_fields(model: Model, out: Writer) -> Json:
    """Learns whatever the model has not yet been asked for."""
    cloud, power = cloud_of(model), nearby_power(model)
    joint = None if _smears(model) else covariance_of(model)
    return {
        "smearing": _smearings(model, out),
        "mean_covariance": covariance_fields(joint, model.covariance)
        if joint and joint is not model.covariance
        else None,
        "new_values": _range_fields(ranges_of(model), out),
        "nearby_lambda": power and {"lambda": power.lam, "shift": power.shift, "level_shift": power.levels},
        "cloud": {"axes": cloud.axes, "limit": cloud.limit},
    }


def read_predictions(field: Field, reader: Reader, model: Model) -> dict[Any, Any]:
    rank, cloud = len(model.coefficients), field["cloud"]
    found: dict[Any, Any] = {
        "cloud": Cloud(cloud["axes"].array(rank, None), cloud["limit"].number(0)),
        "ranges": _read_ranges(field["new_values"], reader, model),
    }
    if own := field.get("nearby_lambda"):
        levels = own["level_shift"].array(len(model.effects.values)) if model.effects else None
        found["lambda"] = NearbyPower(own["lambda"].finite(), own["shift"].array(rank), levels=levels)
    if own := field.get("mean_covariance"):
        found["joint"] = read_covariance(
            own, rank, len(model.chance.coefficients) if model.chance else 1, model.covariance
        )
    for own in field.each("smearing"):
        smearing = _read_smearing(own, reader, model, found.get("lambda"))
        for use in own["used_for"]:
            warning = said.text() if (said := use.get("warning")) else None
            found[use["asked"].word(("default", *METHODS))] = smearing._replace(
                reason=use["reason"].text(), warning=warning
            )
    return found


def _smears(model: Model) -> bool:
    return model.estimand != "mean" and not (model.exact or model.family.name == "censored")


def _smearings(model: Model, out: Writer) -> list[Json] | None:
    """The default is usually one of the named methods, and its numbers are then written once."""
    if not _smears(model):
        return None
    found: list[tuple[Smearing, list[Json]]] = []
    for asked in (None, *METHODS):
        with suppress(ResidqlError):  # as it would be refused before saving
            smearing = smearing_of(model, asked)
            use = {"asked": asked or "default", "reason": smearing.reason, "warning": smearing.warning}
            if not (uses := next((uses for other, uses in found if _alike(smearing, other)), [])):
                found.append((smearing, uses))
            uses.append(use)
    return [{"used_for": uses, **_smearing_fields(own, model, out)} for own, uses in found]


def _alike(first: Smearing, second: Smearing) -> bool:
    same = first.method == second.method and np.array_equal(first.residuals, second.residuals)
    return same and np.array_equal(first.covariance.root, second.covariance.root, equal_nan=True)


def _smearing_fields(smearing: Smearing, model: Model, out: Writer) -> Json:
    nearby = smearing.power and smearing.power.residuals
    return {
        "method": smearing.method,
        "spread": _spread_fields(smearing.spread, out),
        "errors": _condensed(smearing, model)._asdict(),
        "errors_by_lambda": nearby and [own._asdict() for own in nearby],
        "covariance": covariance_fields(smearing.covariance, model.covariance),
    }


def _condensed(smearing: Smearing, model: Model) -> Residuals:
    """After a log, a few points stand for all the residuals to the last digit. A root's clipping needs each of them."""
    residuals, log = smearing.residuals, logged(model.scale)
    if log is None or not np.isfinite(residuals).all():
        return residuals
    rates = log.growth * smearing.spread.typical * np.array([[1], [1 if smearing.spread.is_even else _WIDEST]])

    def means(rule: Residuals) -> np.ndarray:
        return np.exp(rates * rule.points) @ rule.shares

    for count in (count for count in _GAUSS_POINTS if count < len(residuals.points)):
        rule = Residuals(*gauss_rule(*residuals, count))
        if np.allclose(means(rule), means(residuals), rtol=2e-13, atol=0):
            return rule
    return residuals


def _read_smearing(field: Field, reader: Reader, model: Model, power: NearbyPower | None) -> Smearing:
    method, spread = field["method"].word(METHODS), _read_spread(field["spread"], reader, model)
    field["method"].require(method != "lognormal" or logged(model.scale), "one for this response")
    if power:
        field.require(len(nearby := tuple(map(_read_residuals, field["errors_by_lambda"]))) == 2, "complete")
        power = power._replace(residuals=(nearby[0], nearby[1]))
    slopes = len(spread.learned.slopes)
    if spread.follows_model and isinstance(model.method, ModelledVariance):
        slopes += len(model.method.slopes)
    further = slopes + MOMENTS + 2 + (len(model.chance.coefficients) if model.chance else 0)
    covariance = read_covariance(field["covariance"], len(model.coefficients), further, model.covariance)
    return Smearing(method, spread, _read_residuals(field["errors"]), covariance, power)


def _read_residuals(field: Field) -> Residuals:
    points = field["points"].array(None)
    field["points"].require(np.abs(points).max(initial=0) < 1e30, "on the scale of standardised errors")
    field["points"].require(len(points), "a list of points")
    shares = field["shares"].array(len(points))
    field["shares"].require((shares >= 0).all() and abs(shares.sum() - 1) < 1e-6, "shares that add up to 1")
    return Residuals(points, shares)


def _range_fields(ranges: Ranges, out: Writer) -> Json:
    return {
        "spread": ranges.spread and _spread_fields(ranges.spread, out),
        "quantiles": ranges.quantiles,
        "df": ranges.df,
        "covariance": ranges.covariance and covariance_fields(ranges.covariance),
    }


def _read_ranges(field: Field, reader: Reader, model: Model) -> Ranges:
    return Ranges(
        _read_spread(own, reader, model) if (own := field.get("spread")) else None,
        own.array(_QUANTILES, finite=False) if (own := field.get("quantiles")) else None,
        field["df"].number(),
        read_covariance(own, len(model.coefficients)) if (own := field.get("covariance")) else None,
    )


def _spread_fields(spread: RowSpread, out: Writer) -> Json:
    learned = spread.learned
    return {
        "typical_sd": spread.typical,
        "follows_model": spread.follows_model,
        "follows_levels": spread.follows_levels,
        "constant": learned.constant,
        "low": learned.bounds[0],
        "high": learned.bounds[1],
        "parts": [_part_fields(part, out) for part in learned.parts] or None,
    }


def _read_spread(field: Field, reader: Reader, model: Model) -> RowSpread:
    parts = tuple(_read_part(own, reader) for own in field.each("parts"))
    simple = {(type(part), part.expr) for part in parts if not isinstance(part, Product)}
    factors = {(type(own), own.expr) for part in parts if isinstance(part, Product) for own in part[:2]}
    field.require(factors <= simple, "a spread whose products are of its own parts")
    field.require(not (follows_levels := field["follows_levels"].flag()) or model.effects, "a spread for this model")
    learned = SpreadModel(parts, field["constant"].number(), (field["low"].number(), field["high"].number()))
    return RowSpread(field["typical_sd"].number(0), field["follows_model"].flag(), learned, follows_levels)


def _part_fields(part: SpreadTerm, out: Writer) -> Json:
    if isinstance(part, Product):
        return {"product": [_part_fields(part.first, out), _part_fields(part.second, out)], "slopes": part.slopes}
    shape = {"levels": part.levels} if isinstance(part, LevelEffects) else {"knots": part.knots, "basis": part.basis}
    return {"of": part.expr and out.expr(part.expr), **shape, "slopes": part.slopes}


def _read_part(field: Field, reader: Reader) -> SpreadTerm:
    if own := field.get("product"):
        own.require(len(factors := [_read_factor(factor, reader) for factor in own]) == 2, "two parts")
        return Product(factors[0], factors[1], field["slopes"].array(1))
    return _read_factor(field, reader)


def _read_factor(field: Field, reader: Reader) -> Curve | LevelEffects:
    if own := field.get("levels"):
        levels = own.distinct_texts()
        return LevelEffects(reader.expr(field["of"]), levels, field["slopes"].array(len(levels)))
    knots = field["knots"].rising()
    field["basis"].require(len(basis := field["basis"].array(None, len(knots))), "a curve")
    return Curve(reader.optional(field.get("of")), knots, basis, field["slopes"].array(len(basis)))
