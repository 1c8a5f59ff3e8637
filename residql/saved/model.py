"""A model to text, and back."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from residql.engine.clock import checkpoint
from residql.engine.moments import Extent
from residql.errors import ResidqlError
from residql.formula.faults import Tally
from residql.formula.function import Function
from residql.model.equation import Equation
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.model.review import Review
from residql.model.standard_errors import sandwich_for
from residql.model.summary import coefficients, summarise
from residql.saved.audits import audit_fields, read_audit
from residql.saved.covariances import read_covariance
from residql.saved.document import Field, Json, damage, model_in, text_of_document
from residql.saved.effects import effect_fields, read_effects
from residql.saved.equation import equation_fields, read_equation
from residql.saved.estimates import estimate_fields, read_estimate
from residql.saved.expressions import HostMismatch, Reader, Writer
from residql.saved.methods import method_fields, read_method
from residql.saved.predictions import prediction_fields, read_predictions
from residql.syntax.expressions import Call


def model_text(model: Model) -> str:
    out = Writer(model.table)
    listed = [{"term": row.term, "estimate": row.estimate, "std_error": row.std_error} for row in coefficients(model)]
    about = {"statement": model.statement, "coefficients": listed}
    body = {
        "fit": _fit_fields(model, out),
        "chance": model.chance and _fit_fields(model.chance, out),
        **_learned_fields(model, out),
        "new_groups": None if (marginal := model.for_new_groups()) is model else _learned_fields(marginal, out),
        "audit": audit_fields(model, out) if isinstance(model, Audit) else None,
    }
    text = text_of_document({"about": about, "table": out.table(model.needs), "functions": out.functions(), **body})
    # A file that cannot be loaded is best found now, while the model still has its rows.
    model_from(text, "this model's saved form", model.functions, model.name)
    return text


def model_from(text: str | bytes, source: str, functions: Mapping[str, Function], name: str) -> Model:
    """`source` names the text in refusals."""
    field = model_in(text, source)
    try:
        reader = Reader(field, functions, source)
        model = _read_fit(field["fit"], reader, name)
        if model.spec.estimator_name == "two_part":
            model = replace(model, chance=_read_fit(field["chance"], reader, name))
        if own := field.get("audit"):
            model = read_audit(own, reader, model)
        _restore_learned(field, reader, model)
        if (marginal := model.for_new_groups()) is not model:
            _restore_learned(field["new_groups"], reader, marginal)
        known = [row.estimate for row in summarise(model).coefficients if not np.isnan(row.estimate)]
        field["fit"].require(len(known) == len(model.coefficients), "a fit with an estimate for each column")
    except HostMismatch:
        raise
    except ResidqlError as error:
        checkpoint()  # a time limit is not the file's fault
        raise damage(source, error.message) from error
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise damage(source, str(error)) from error
    return model


def _learned_fields(model: Model, out: Writer) -> Json:
    return {"predictions": prediction_fields(model, out), "effects": effect_fields(model)}


def _restore_learned(field: Field, reader: Reader, model: Model) -> None:
    model.smearings.update(read_predictions(field["predictions"], reader, model) | read_effects(field["effects"]))


def _fit_fields(model: Model, out: Writer) -> Json:
    return {
        **equation_fields(model, out),
        "method": method_fields(model.method),
        "estimates": estimate_fields(model),
        "lambda": model.lam,
        "log_likelihood": model.log_likelihood,
        "residual_quartiles": summarise(model).residual_quartiles,
    }


def _read_fit(field: Field, reader: Reader, name: str) -> Model:
    equation = read_equation(field, reader)
    rank = len(field["estimates"]["columns"].positions(equation.recipe.width))
    estimate = read_estimate(field["estimates"], equation, read_method(field["method"], equation, rank))
    covariance = estimate.covariance
    if field["estimates"].get("classical_covariance"):
        covariance = read_covariance(field["estimates"]["covariance"], rank)
    errors = equation.spec.errors or (Call("hc1", ()) if equation.spec.weighting == "sampling" else None)
    # The quartiles of five numbers are those numbers.
    five = field["residual_quartiles"].array(5, finite=False)
    review = Review(np.nan, np.nan, Tally(), (), Extent(5, np.nan, five[0], five[4]), (five,), (), (), None)
    groupings = len(equation.spec.absorbed)
    field.require(all(at < groupings for at, _ in covariance.nested), "right in its nested groupings")
    return Model(
        **equation.fields_of(Equation),
        estimate=estimate,
        covariance=covariance,
        sandwich=sandwich_for(errors, equation.evaluator) if errors else None,
        lam=own.finite() if (own := field.get("lambda")) else None,
        log_likelihood=field["log_likelihood"].number(),
        notes=(),
        name=name,
        table=reader.table,
        filters=(),
        review=review,
    )
