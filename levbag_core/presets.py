"""The learners, each a preset over independent choices. Saved models store the enums' numbers."""

from dataclasses import dataclass, replace
from enum import IntEnum

TREES = "trees"
# The experts of the learner `levbag` beside its trees, and the share of the memory that each gets.
EXPERT_SHARES = {"network": 1 / 8, "neighbors": 1 / 64, "boosted": 1 / 8}
EXPERTS = (TREES, *EXPERT_SHARES)


class Resampling(IntEnum):
    """How a member weighs each example."""

    NONE = 0
    POISSON = 1
    HALF = 2  # 1 or 0, with equal chance
    SUBAGGING = 3  # 1 where the Poisson draw is above 0
    POISSON_PLUS_ONE = 4
    EXPONENTIAL = 5
    MISTAKES = 6  # 1 for a mistake; otherwise 1 with the odds of one


class Criterion(IntEnum):
    """What a Hoeffding tree's split improves."""

    ENTROPY = 0
    GINI = 1
    SIGNIFICANCE = 2


class Loss(IntEnum):
    """What gradient trees descend."""

    SOFTMAX = 0
    LOGISTIC = 1  # each class against the rest
    SQUARED = 2


class NegativeWeights(IntEnum):
    """What a model does with an example whose weight is negative."""

    REFUSE = 0
    IGNORE = 1
    PAIR = 2  # cancel as much weight of the same class at the same leaf
    INVERSE = 3  # the same, but AdaBoost divides the weight where it would multiply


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
    max_leaves: int = 2**30
    min_gain: float = 0.0
    min_leaf_weight: float = 0.0
    cuts: int = 10
    criterion: int = Criterion.ENTROPY
    negative_weights: int = NegativeWeights.REFUSE
    decorrelate: bool = False
    branch_per_value: bool = False  # for a category; otherwise one value against the rest
    has_output_codes: bool = False
    draws_subspaces: bool = False  # It needs splits in two, so not `branch_per_value`.
    has_unit_range: bool = False  # in Hoeffding's bound; otherwise log2 of the leaf's classes
    always_trusts_bayes: bool = False  # even at a leaf where the majority class has done better
    weight_scale: float = 1.0
    mixes_temperaments: bool = False  # member profiles; saved models store this name
    weighs_votes: bool = False
    calibrate: bool = False
    boosts_mistakes: bool = False  # AdaBoost
    learning_rate: float = 1.0
    fits_gradients: bool = False  # with gradient trees in place of Hoeffding trees
    loss: int = Loss.SOFTMAX
    l2_penalty: float = 0.0
    fits_steps: bool = False  # a factor for each gradient tree, by least squares
    experts: tuple[str, ...] | None = None  # in the order of `EXPERTS`; None for the trees alone

    @property
    def has_trees(self) -> bool:
        return self.experts is None or TREES in self.experts


_ONLINE = Recipe(members=25, resampling=Resampling.POISSON)
_ADWIN = replace(_ONLINE, replaces_members=True)
_LEVERAGING = replace(_ADWIN, poisson_mean=6.0)
_GRADIENT = Recipe(
    members=25,
    fits_gradients=True,
    replaces_members=True,
    calibrate=True,
    learning_rate=0.3,
    l2_penalty=1.0,
    max_depth=6,
    grace_period=50.0,
    split_confidence=0.01,
)

PRESETS = {
    "levbag": replace(
        _LEVERAGING,
        has_unit_range=True,
        mixes_temperaments=True,
        weighs_votes=True,
        calibrate=True,
        experts=(TREES, "network", "neighbors"),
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
    "adaboost": replace(
        _LEVERAGING, boosts_mistakes=True, learning_rate=0.3, has_unit_range=True, calibrate=True
    ),
    "gradient-boosting": replace(_GRADIENT, loss=Loss.SQUARED, fits_steps=True),
    "regularized-boosting": _GRADIENT,
}
