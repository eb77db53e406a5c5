"""The naive Bayes likelihood of an example, by one class's statistics at one leaf.

Each feature's likelihood is taken relative to a flat distribution over its range or its values. So
a feature adds nothing if it is missing, or if this class has never had it here.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from levbag_core.compiled.functions import LN2, rough_log
from levbag_core.compiled.jit import inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Floats, floats_at
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    equal,
    exponent,
    is_present,
    load,
    mantissa,
    maximum,
    minimum,
    sum_lanes,
    where,
)
from levbag_core.inputs.example import Example, category_column, number_column, values_of
from levbag_core.tree.layout import SLOT_BYTES, ClassStats, counts_of, gaussians_of
from levbag_core.tree.statistics import is_in_slot

VARIANCE_FLOOR = 1e-8  # in squared widths of the feature's range
# A number that takes few values is often constant within a class by chance. Were the floor its
# variance, repeating that value would outweigh all else, so it gets the density of this one.
REPEAT_VARIANCE = 1e-3
# In variances. Without a cap, one value far from every class would drown the rest in rounding.
_FARTHEST = 1e4
_LARGEST_FACTOR = 1e36
_MINUS_HALF = cast(float, np.float32(-0.5))  # A plain float would make the sum a float64.
_LOG_TWO_PI = math.log(2.0 * math.pi)


class Likelihood(NamedTuple):
    """-2 log likelihood, as the sum over lanes of cost + log(product).

    In this form one logarithm serves all the groups of features.
    """

    cost: Lanes
    product: Lanes


@inline
def log_joint(stats: ClassStats, likelihood: Likelihood) -> float:
    """log(class weight * likelihood)."""
    total = sum_lanes(likelihood.cost + rough_log(likelihood.product))
    return stats.log_weight + _MINUS_HALF * total


@inline
def likelihood_of(
    stats: ClassStats, example: Example, scales: Floats, repeat_variance: float
) -> Likelihood:
    values, whole = values_of(example), Likelihood(broadcast(0.0), broadcast(1.0))
    if stats.number_groups:
        whole = _of_numbers(stats, 0, values, scales, repeat_variance)
    for group in range(1, stats.number_groups):
        keep_rolled()
        part = _of_numbers(stats, group, values, scales, repeat_variance)
        whole = _multiply(whole.cost + part.cost, whole.product, part.product)
    counts, slots = counts_of(stats, 0), stats.slots
    for group in range(stats.category_groups):
        keep_rolled()
        value, choices = load(values, category_column(group)), load(scales, category_column(group))
        whole = _multiply(whole.cost, whole.product, _of_categories(counts, slots, value, choices))
        counts = floats_at(counts, slots * SLOT_BYTES)
    return whole


@inline
def _of_numbers(
    stats: ClassStats, group: int, values: Floats, scales: Floats, repeat_variance: float
) -> Likelihood:
    gaussians, column = gaussians_of(stats, group), number_column(group)
    value, scale = load(values, column), load(scales, column)
    variance = maximum(load(gaussians.variance, 0) * scale, VARIANCE_FLOOR)
    gap = value - load(gaussians.mean, 0)
    distance = minimum(gap * gap * scale / variance, _FARTHEST)
    is_known = is_present(value) & (load(gaussians.weight, 0) > 0.0)
    is_repeat = equal(load(gaussians.variance, 0) + gap * gap, 0.0)
    variance = where(is_repeat, repeat_variance, minimum(variance, _LARGEST_FACTOR))
    return Likelihood(where(is_known, distance + _LOG_TWO_PI, 0.0), where(is_known, variance, 1.0))


@inline
def _of_categories(counts: Floats, slots: int, value: Lanes, choices: Lanes) -> Lanes:
    """A factor of the product. There are always two slots, and often no more."""
    first, second = load(counts, 0), load(counts, LANES)
    matching = where(equal(value, 0.0), first, where(equal(value, 1.0), second, 0.0))
    seen = choices + first + second
    for slot in range(2, slots):
        keep_rolled()
        count = load(counts, slot * LANES)
        matching = where(is_in_slot(value, slot), count, matching)
        seen += count
    rarity = seen / (choices * matching + choices)  # with Laplace's smoothing
    return where(is_present(value), minimum(rarity * rarity, _LARGEST_FACTOR), 1.0)


@inline
def _multiply(cost: Lanes, product: Lanes, factor: Lanes) -> Likelihood:
    """Take in a factor. The product's power of two is moved out first, so it cannot overflow."""
    return Likelihood(cost + LN2 * exponent(product), mantissa(product) * factor)
