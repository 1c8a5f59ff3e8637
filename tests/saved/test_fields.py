"""Every field of a fit is stored or known to be needless, and every stored one is documented."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from residql.engine.covariance import Covariance
from residql.engine.few_clusters import HeavyClusters
from residql.engine.levels import LevelVariance
from residql.formula.recipe import Recipe
from residql.model.effects import Effects
from residql.model.method import Estimate
from residql.model.model import Fit
from residql.model.solving import Solved
from residql.model.spec import ModelSpec
from residql.predict.cloud import Cloud
from residql.predict.effects.changes import Change
from residql.predict.power import NearbyPower
from residql.predict.ranges import Ranges
from residql.predict.row_spread import RowSpread
from residql.predict.smearing import Smearing

HERE = Path(__file__).parent
CONSIDERED = {
    Fit: "spec n recipe spread_recipe response total_weight factors estimate covariance sandwich lam "
    "log_likelihood notes chance smearings",
    ModelSpec: "formula where without weights estimator errors case_weights absorbed",
    Recipe: "evaluator terms variables shifts variable_summaries offsets groups",
    Estimate: "method solved sse sigma covariance r_squared r_squared_kind exact constant correction explained "
    "log_likelihood bread term_df within_r_squared facts notes",
    Solved: "solution dropped coefficients freedom sse penalty_rows log_penalty effects",
    Effects: "values weights slopes variance df magnitudes idle",
    LevelVariance: "own root overlap",
    Covariance: "root df unknown within clusters nested one_way",
    HeavyClusters: "name fewest inverse_root vectors leverages starts plain corrected",
    Smearing: "method spread residuals covariance power reason warning",
    RowSpread: "typical follows_model learned follows_levels",
    Ranges: "spread quantiles df covariance",
    NearbyPower: "lam shift residuals levels",
    Cloud: "axes limit",
    Change: "linear linear_error linear_df response error df before through_chance shared_error why",
}


@pytest.mark.parametrize("kind", CONSIDERED, ids=lambda kind: kind.__name__)
def test_a_new_field_is_not_forgotten(kind):
    """One that has a default would be lost in silence. Store it in residql/saved if it is needed, then list it here."""
    names = getattr(kind, "_fields", None) or [own.name for own in fields(kind)]
    assert sorted(set(names) - set(CONSIDERED[kind].split())) == []


def names_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(names_in, value.values()))
    return set().union(*map(names_in, value)) if isinstance(value, list) else set()


def test_every_field_is_documented():
    page = (HERE.parent.parent / "docs/model-files.md").read_text(encoding="utf-8")
    written = names_in([json.loads(path.read_text()) for path in HERE.glob("version_1/*.rqm")])
    assert written and written - set(re.findall(r'[`"](\w+)[`"]', page)) == set()
