"""The learners, each a preset over independent choices that one ensemble loop carries out."""

from dataclasses import dataclass
from enum import IntEnum


class Resampling(IntEnum):
    """How a member weighs each example."""

    NONE = 0
    POISSON = 1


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


_LEVERAGING_BAGGING = Recipe(
    members=25, resampling=Resampling.POISSON, poisson_mean=6.0, replaces_members=True
)

PRESETS = {
    "levbag": _LEVERAGING_BAGGING,
    "leveraging-bagging": _LEVERAGING_BAGGING,
    "hoeffding-tree": Recipe(branch_per_value=True),
}
