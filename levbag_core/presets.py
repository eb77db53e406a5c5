"""The learners, each a preset over independent choices that one ensemble loop carries out."""

from dataclasses import dataclass, replace
from enum import IntEnum


class Resampling(IntEnum):
    """How a member weighs each example. Saved models store the numbers."""

    NONE = 0
    POISSON = 1
    HALF = 2  # 1 or 0, with equal chance
    SUBAGGING = 3  # 1 where the Poisson draw is above 0
    POISSON_PLUS_ONE = 4
    EXPONENTIAL = 5
    MISTAKES = 6  # 1 for a mistake; otherwise 1 with the odds of one


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every choice that decides what a model learns. `Settings` describes those users may set.

    Saved models store their recipe, so a choice added later needs a default that keeps the
    behaviour from before it.
    """

    members: int = 1
    resampling: int = Resampling.NONE
    poisson_mean: float = 1.0
    replaces_members: bool = False
    drift_confidence: float = 0.002
    grace_period: float = 200.0
    split_confidence: float = 1e-7
    tie_threshold: float = 0.05
    max_depth: int = 64
    branch_per_value: bool = False  # for a category; otherwise one value against the rest
    has_output_codes: bool = False
    draws_subspaces: bool = False  # It needs splits in two, so not `branch_per_value`.
    has_unit_range: bool = False  # in Hoeffding's bound; otherwise log2 of the leaf's classes
    always_trusts_bayes: bool = False  # even at a leaf where the majority class has done better
    weight_scale: float = 1.0
    mixes_temperaments: bool = False
    weighs_votes: bool = False
    calibrate: bool = False


_ONLINE = Recipe(members=25, resampling=Resampling.POISSON)
_ADWIN = replace(_ONLINE, replaces_members=True)
_LEVERAGING = replace(_ADWIN, poisson_mean=6.0)

PRESETS = {
    "levbag": replace(
        _LEVERAGING, has_unit_range=True, mixes_temperaments=True, weighs_votes=True, calibrate=True
    ),
    "hoeffding-tree": Recipe(branch_per_value=True),
    "online-bagging": _ONLINE,
    "adwin-bagging": _ADWIN,
    "half-subagging": replace(_ADWIN, resampling=Resampling.HALF),
    "subagging": replace(_ADWIN, resampling=Resampling.SUBAGGING),
    "bagging-wt": replace(_ADWIN, resampling=Resampling.POISSON_PLUS_ONE),
    "leveraging-bagging": _LEVERAGING,
    "leveraging-bagging-mc": replace(_LEVERAGING, has_output_codes=True),
    "leveraging-bagging-me": replace(_ADWIN, resampling=Resampling.MISTAKES),
    "rf-leveraging-bagging": replace(_LEVERAGING, draws_subspaces=True),
    "rf-online-bagging": replace(_ONLINE, draws_subspaces=True),
    "rf-adwin-bagging": replace(_ADWIN, draws_subspaces=True),
    "bayesian-bagging": replace(_ONLINE, resampling=Resampling.EXPONENTIAL),
}
