"""The concerns that `check` judges, for help and completion. It imports nothing heavy."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Concern(NamedTuple):
    about: str
    example: str


CONCERNS: Mapping[str, Concern] = MappingProxyType(
    {
        "linearity": Concern(
            "Whether the response bends in a way that the terms cannot follow, or the model lacks an intercept.",
            "fit spending ~ years on health; check linearity",
        ),
        "interaction": Concern(
            "Whether one predictor's effect depends on another.",
            "fit Gas ~ Temp + Insul on whiteside; check interaction",
        ),
        "variance": Concern(
            "Whether the residuals spread more widely for some rows than for others, or counts vary too much.",
            "fit buchanan ~ bush on florida without rows 50; check variance",
        ),
        "normality": Concern(
            "Whether the residuals have a long tail, or two heavy ones.",
            "fit wage ~ education on cps1985; check normality",
        ),
        "outliers": Concern(
            "Whether a few rows lie far from the pattern of the rest.",
            "fit buchanan ~ bush on florida; check outliers",
        ),
        "influence": Concern(
            "Whether a row with unusual predictors pulls the fit toward itself.",
            "fit y4 ~ x4 on anscombe; check influence",
        ),
        "independence": Concern(
            "Whether residuals resemble their neighbours: by the clock, or `vs` a time, a group or two coordinates.",
            "fit weight ~ time + diet on chickweight; check independence vs chick",
        ),
        "groups": Concern(
            "Whether the residuals form bands or stripes, or the response has a floor, a cap or too many zeros.",
            "fit medv ~ rm + lstat on boston; check groups",
        ),
        "omitted": Concern(
            "Whether an unused column, a date's weekend or month, or a missing exposure explains the residuals.",
            "fit Gas ~ Temp on whiteside; check omitted",
        ),
        "collinearity": Concern(
            "Whether some predictors so nearly repeat each other that their separate effects are hard to tell.",
            "fit mpg ~ wt + disp + cyl + hp on mtcars; check collinearity",
        ),
        "balance": Concern(
            "Whether a predictor is bunched at one end, so that a few rows decide its slope.",
            "fit brain ~ body on mammals; check balance",
        ),
    }
)
