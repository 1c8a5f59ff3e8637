"""What `improve` returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from residql.diagnose.finding import Finding
from residql.model.model import Model
from residql.search.moves import MoveKind


class TakenMove(NamedTuple):
    kind: MoveKind
    change: str
    reason: str
    formula: str  # once this step is taken
    statement: str  # the `refit` that takes it


class Revision(NamedTuple):
    """The model as it was, or the best revision on one scale of the response."""

    formula: str
    statement: str
    score: float  # its deviance on rows left out and the price of its changes, less the original's; lower is better
    problems: tuple[str, ...] | None  # None unless it is the original or the one chosen
    chosen: bool
    note: str | None  # why a better score did not win


class Figures(NamedTuple):
    model: str
    formula: str
    statement: str
    parameters: float
    aic: float
    bic: float
    rmse: float  # of the mean, on rows held out
    log_loss: float  # likewise, for a yes-or-no response
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Improvement:
    changed: bool
    name: str
    formula: str
    statement: str
    response: str
    verdict: str
    steps: tuple[TakenMove, ...]
    before: Figures
    after: Figures
    rows: tuple[Revision, ...]
    remaining: tuple[Finding, ...]  # what `check` still calls a problem, or cannot settle
    suggestions: tuple[Finding, ...]  # unused columns that might help
    notes: tuple[str, ...]
    model: Model = field(repr=False)
    likelihoods_compare: bool = field(repr=False)  # false where one is of chances and the other of densities
