"""Which settings are searched for a learner, and between which values."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from levbag_core.presets import Recipe, Resampling
from levbag_core.settings import Settings

_DRAWS_POISSON = (Resampling.POISSON, Resampling.SUBAGGING, Resampling.POISSON_PLUS_ONE)


class _Dimension(NamedTuple):
    values: BaseDistribution
    matters: Callable[[Recipe], bool] = lambda recipe: True


# Not here: what a user decides by cost (members, memory) or by purpose (the classes' settings).
_DIMENSIONS = {
    "grace_period": _Dimension(FloatDistribution(20, 2000, log=True)),
    "split_confidence": _Dimension(FloatDistribution(1e-9, 0.3, log=True)),
    "tie_threshold": _Dimension(FloatDistribution(0.01, 0.3, log=True)),
    "max_depth": _Dimension(IntDistribution(2, 64, log=True)),
    "poisson_mean": _Dimension(
        FloatDistribution(0.5, 16, log=True), lambda recipe: recipe.resampling in _DRAWS_POISSON
    ),
    "drift_confidence": _Dimension(
        FloatDistribution(1e-6, 0.3, log=True), lambda recipe: recipe.replaces_members
    ),
    "calibrate": _Dimension(CategoricalDistribution((False, True))),
}


def search_space(settings: Settings, fixed: Collection[str]) -> dict[str, BaseDistribution]:
    """What the learner uses, except the `fixed`."""
    return {
        name: values
        for name, (values, matters) in _DIMENSIONS.items()
        if name not in fixed and matters(settings.recipe)
    }
