"""Which settings are searched for a learner, and between which values."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from levbag_core.presets import Recipe, Resampling
from levbag_core.settings import CHOICES, Settings, is_used

_DRAWS_POISSON = (Resampling.POISSON, Resampling.SUBAGGING, Resampling.POISSON_PLUS_ONE)

Space = Mapping[str, BaseDistribution]


class _Dimension(NamedTuple):
    """A setting that can be searched, its range, and for which learners it has an effect."""

    name: str
    values: BaseDistribution
    matters: Callable[[Recipe], bool] = lambda recipe: True


def _between(low: float, high: float) -> BaseDistribution:
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=True)
    return FloatDistribution(low, high, log=True)


# Not here: what a user decides by cost (members, memory) or by purpose (classes and weights).
_DIMENSIONS = (
    _Dimension("grace_period", _between(10.0, 2000.0)),
    _Dimension("split_confidence", _between(1e-9, 0.5)),
    _Dimension("tie_threshold", _between(0.01, 0.3)),
    _Dimension("max_depth", _between(2, 64)),
    _Dimension("max_leaves", _between(8, 16_384)),
    _Dimension("min_leaf_weight", _between(0.01, 100.0)),
    # A Hoeffding tree's gain is for one example, and a gradient tree's is a sum over all.
    _Dimension("min_gain", _between(1e-5, 0.03), lambda recipe: not recipe.fits_gradients),
    _Dimension("min_gain", _between(1e-3, 10.0), lambda recipe: recipe.fits_gradients),
    _Dimension("cuts", _between(4, 64)),
    _Dimension("criterion", CategoricalDistribution(CHOICES["criterion"])),
    _Dimension(
        "poisson_mean", _between(0.5, 16.0), lambda recipe: recipe.resampling in _DRAWS_POISSON
    ),
    _Dimension("drift_confidence", _between(1e-6, 0.3), lambda recipe: recipe.replaces_members),
    _Dimension("learning_rate", _between(0.02, 1.0)),
    _Dimension("l2_penalty", _between(0.1, 100.0)),
    _Dimension("loss", CategoricalDistribution(CHOICES["loss"])),
    # Stacking calibrates, and turning this off would also turn off the default experts.
    _Dimension(
        "calibrate", CategoricalDistribution((False, True)), lambda recipe: not recipe.experts
    ),
    _Dimension("decorrelate", CategoricalDistribution((False, True))),
)


def search_space(settings: Settings, fixed: Collection[str]) -> Space:
    """What the learner uses, except the `fixed`."""
    return {
        name: values
        for name, values, matters in _DIMENSIONS
        if name not in fixed and is_used(name, settings.learner) and matters(settings.recipe)
    }


def nearest_point(space: Space, settings: Settings) -> dict[str, Any]:
    """Where the settings lie in the space. A limit that is off lies at its loose end."""
    point = {}
    for name, values in space.items():
        value = getattr(settings.recipe, name)
        if isinstance(values, IntDistribution | FloatDistribution):
            value = min(max(value, values.low), values.high)
        point[name] = CHOICES[name][value] if name in CHOICES else value
    return point
