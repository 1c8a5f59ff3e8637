"""A formula as a scikit-learn estimator. Nothing else in residql imports scikit-learn, and this works without it."""

from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from residql.engine.arrays import Floats
from residql.errors import InternalError, ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.session import Session
from residql.syntax.expressions import Name, names_in
from residql.syntax.parser import parse
from residql.syntax.printer import quoted_name, text_of
from residql.syntax.statements import FormulaStatement
from residql.tables.host import adopt
from residql.tables.source import MemorySource
from residql.tables.table import Table

if not TYPE_CHECKING and find_spec("sklearn"):
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.exceptions import NotFittedError

    class _Estimator(RegressorMixin, BaseEstimator): ...

else:
    NotFittedError = ValueError

    class _Estimator: ...


_WEIGHTS = "sample weight"


class NotFitted(ResidqlError, NotFittedError):
    """What scikit-learn expects of an estimator that is used before `fit`."""


class Refused(ResidqlError, ValueError):
    """scikit-learn's tools expect bad input to raise a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except ResidqlError as error:
        if isinstance(error, ValueError | InternalError):
            raise
        raise Refused(error.message, error.hint, error.span) from error


class Regressor(_Estimator):
    """Fits `formula`, which further clauses of `fit` may follow, and predicts means in the response's own units.

    The columns of an array are called x0, x1 and so on. `functions` are the host's own, as for a `Session`.
    """

    def __init__(self, formula: str = "y ~ .", functions: Mapping[str, Any] | None = None) -> None:
        self.formula = formula
        self.functions = functions

    @_as_value_errors()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` takes the name of the response's column. Without it, `X` holds that column."""
        script, statement = f"fit {self.formula}", _statement(self.formula)
        table = adopt("X", _named(X))
        features = [name for name in table.columns if name not in table.index]
        response = None if y is None else _response_column(statement, table)
        if response is not None:
            table = _with_column(table, response, y)
        if sample_weight is not None:
            if statement.clauses.weights:
                raise ResidqlError("`sample_weight` is given, and the formula has `weights` too", "keep one of them")
            table = replace(_with_column(table, _WEIGHTS, sample_weight), index=table.index | {_WEIGHTS})
            script = f"{script[: statement.span.end]} weights sampling({quoted_name(_WEIGHTS)})"
        session = Session(functions=self.functions)
        summary = session.run(script, {"X": table})[0].value
        predicted = session.workspace.models[summary.name].response.expr
        is_event = summary.family == "binomial"
        if response is not None and predicted != Name(response) and not is_event:
            message = f"this model predicts `{text_of(predicted)}`, and so its predictions cannot be compared with y"
            raise ResidqlError(message, "pass that quantity as y, and put one column on the left of the formula")
        self.session_ = session
        self.coefficients_ = {row.term: row.estimate for row in summary.coefficients}
        self.n_features_in_ = len(features)
        vars(self).pop("feature_names_in_", None)
        if not _is_array(X):
            self.feature_names_in_ = np.array(features, dtype=object)
        return self

    @_as_value_errors()
    def predict(self, X: Any) -> Floats:
        """As `smear predict`. A row with a gap, or with a level that the fit never saw, gets NaN."""
        self._require_fit()
        rows = _named(X, self._fitted_names() if _is_array(X) else None)
        if not (_is_array(X) or hasattr(self, "feature_names_in_")):
            rows = _renamed(adopt("X", rows), self._fitted_names())
        found = self.run('smear predict on X with range = "normal"', {"X": rows})[0]
        return found.table.get_column("estimate").to_numpy().astype(np.float64)

    def run(self, text: str, tables: Mapping[str, Any] | None = None) -> list[Result]:
        """Runs statements on the fitted model, such as `check residuals`. They never change this estimator."""
        self._require_fit()
        session = Session(functions=self.functions)
        session.workspace = self.session_.workspace
        return session.run(text, tables)

    def _require_fit(self) -> None:
        if not hasattr(self, "session_"):
            raise NotFitted("this Regressor is not fitted yet", "call `fit` first")

    def _fitted_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _positional(self.n_features_in_)))

    def __getstate__(self) -> dict[str, Any]:
        """The model goes in its saved form, which holds no rows and which later releases can read."""
        state = dict(vars(self))
        if "session_" in state:
            state["session_"] = self.session_.save_text()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "session_" in state:
            self.session_ = Session(functions=self.functions)
            self.session_.load_text(state["session_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags


def _statement(formula: object) -> FormulaStatement:
    if not isinstance(formula, str):
        raise ResidqlError(f"`formula` must be text, not a value of type {type(formula).__name__}")
    statement, *others = parse(f"fit {formula}")
    assert isinstance(statement, FormulaStatement)
    if others or statement.clauses.on or statement.clauses.to or statement.clauses.without:
        message = "a Regressor takes one formula, without `on`, `to` or `without rows`"
        raise ResidqlError(message, 'as in `Regressor("log(y) ~ x + g using huber")`')
    return statement


def _response_column(statement: FormulaStatement, table: Table) -> str:
    assert statement.formula is not None
    names = names_in(statement.formula.left)
    if len(names) != 1:
        message = f"y is one column, and `{text_of(statement.formula.left)}` reads {len(names)}"
        raise ResidqlError(message, "pass that quantity as y, or leave y out and give X every column")
    return next(iter(table.match(names[0])), names[0])


def _is_array(data: Any) -> bool:
    """Whether its columns have no names. As in scikit-learn, a frame's bare positions are none."""
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], Mapping))
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return not any(isinstance(name, str | tuple) for name in data.columns)
    if isinstance(data, np.ndarray):
        return not data.dtype.names
    return hasattr(data, "toarray") or (hasattr(data, "__array__") and not hasattr(data, "columns"))


def _positional(count: int) -> list[str]:
    return [f"x{at}" for at in range(count)]


def _named(data: Any, names: list[str] | None = None) -> Any:
    """An array's columns by name; any other table as it is."""
    if not _is_array(data):
        return data
    if hasattr(data, "iloc"):
        columns = [column.reset_index(drop=True) for _, column in data.items()]
    else:
        array = data.toarray() if hasattr(data, "toarray") else data
        array = np.asarray(array, dtype=object if isinstance(array, list | tuple) else None)
        if array.ndim != 2:
            message = f"X must have rows and columns, but its shape is {array.shape}"
            raise ResidqlError(message, "`X.reshape(-1, 1)` makes one column")
        columns = list(array.T)
    _refuse_other_width(len(columns), names)
    return dict(zip(names or _positional(len(columns)), columns, strict=True))


def _renamed(table: Table, names: list[str]) -> dict[str, Any]:
    own = [name for name in table.columns if name not in table.index]
    _refuse_other_width(len(own), names)
    return dict(zip(names, table.whole().frame(own).get_columns(), strict=True))


def _refuse_other_width(width: int, names: list[str] | None) -> None:
    if names is not None and width != len(names):
        raise ResidqlError(f"X has {width} features, but Regressor is expecting {len(names)} features as input")


def _with_column(table: Table, name: str, values: Any) -> Table:
    """By position, as scikit-learn pairs rows, whatever their indexes."""
    if not isinstance(values, Sized):  # an object that can only be made an array
        values = np.asarray(values)
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.shape(values) != (table.height,):
        raise ResidqlError(f"`{name}` must have one value for each of the {table.height:,} rows of X")
    own, added = table.source, adopt(name, {name: values}).source
    assert isinstance(own, MemorySource) and isinstance(added, MemorySource)
    frame = own.frame.with_columns(added.frame.get_columns())
    return replace(table, source=MemorySource(frame, {**own.columns, **added.columns}), index=table.index - {name})
