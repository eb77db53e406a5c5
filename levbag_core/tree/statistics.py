"""One class's statistics at one leaf: learning an example, and its naive Bayes likelihood."""

import math

import numpy as np

from levbag_core.compiled.functions import LN2, TINY, rough_log
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Floats, move_bytes
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    equal,
    exponent,
    is_present,
    lane,
    load,
    mantissa,
    maximum,
    minimum,
    store,
    sum_lanes,
    where,
)
from levbag_core.inputs.example import MAX_SLOTS, Example, category_column, number_column, values_of
from levbag_core.tree.layout import SLOT_BYTES, STATS_BYTES, ClassStats, counts_of, gaussians_of

VARIANCE_FLOOR = 1e-8  # in squared widths of the feature's range
# A number that takes few values is often constant within a class by chance. Were the floor its
# variance, repeating that value would outweigh all else, so it gets the density of this one.
REPEAT_VARIANCE = 1e-3
# In variances. Without a cap, one value far from every class would drown the rest in rounding.
FARTHEST = 1e4
_LOG_TWO_PI = math.log(2.0 * math.pi)
_SLOT_VALUES = np.arange(MAX_SLOTS, dtype=np.float32).repeat(LANES)


@inline
def add_weight(stats: ClassStats, weight: float) -> None:
    stats.weight += weight
    stats.log_weight = lane(rough_log(maximum(stats.weight, TINY)), 0)


@inline
def log_joint(stats: ClassStats, example: Example, scales: Floats, repeat_variance: float) -> float:
    """log(class weight * likelihood of the example).

    Each feature's likelihood is taken relative to a flat distribution over its range or its values.
    So a feature adds nothing if it is missing, or if this class has never had it here.
    """
    values = values_of(example)
    # -2 log likelihood is cost + log(product), so that one logarithm serves all the groups.
    cost, product = broadcast(0.0), broadcast(1.0)
    for group in range(stats.number_groups):
        keep_rolled()
        gaussians, column = gaussians_of(stats, group), number_column(group)
        value, scale = load(values, column), load(scales, column)
        variance = maximum(load(gaussians.variance, 0) * scale, VARIANCE_FLOOR)
        gap = value - load(gaussians.mean, 0)
        distance = minimum(gap * gap * scale / variance, FARTHEST)
        is_known = is_present(value) & (load(gaussians.weight, 0) > 0.0)
        cost += where(is_known, distance + _LOG_TWO_PI, 0.0)
        is_repeat = equal(load(gaussians.variance, 0) + gap * gap, 0.0)
        variance = where(is_repeat, repeat_variance, variance)
        cost, product = _multiply(cost, product, where(is_known, variance, 1.0))
    for group in range(stats.category_groups):
        counts, column = counts_of(stats, group), category_column(group)
        value, choices = load(values, column), load(scales, column)
        matching, seen = broadcast(0.0), choices
        for slot in range(stats.slots):
            keep_rolled()
            count = load(counts, slot * LANES)
            matching += where(equal(value, load(_SLOT_VALUES, slot * LANES)), count, 0.0)
            seen += count
        rarity = seen / (choices * matching + choices)  # with Laplace's smoothing
        cost, product = _multiply(cost, product, where(is_present(value), rarity * rarity, 1.0))
    return stats.log_weight + sum_lanes(-0.5 * (cost + rough_log(product)))


@inline
def _multiply(logarithm: Lanes, product: Lanes, factor: Lanes) -> tuple[Lanes, Lanes]:
    """Take in a factor. The product's power of two is moved out first, so it cannot overflow."""
    return logarithm + LN2 * exponent(product), mantissa(product) * minimum(factor, 1e36)


@inline
def observe(stats: ClassStats, example: Example, weight: float) -> None:
    """Add an example to the statistics, by West's weighted update of mean and variance."""
    values = values_of(example)
    for group in range(stats.number_groups):
        keep_rolled()
        gaussians, value = gaussians_of(stats, group), load(values, number_column(group))
        before, mean = load(gaussians.weight, 0), load(gaussians.mean, 0)
        added = where(is_present(value), weight, 0.0)
        gap = where(is_present(value), value - mean, 0.0)
        rate = added / maximum(before + added, TINY)
        variance = (1.0 - rate) * (load(gaussians.variance, 0) + rate * gap * gap)
        low = minimum(value, where(before > 0.0, load(gaussians.low, 0), math.inf))
        high = maximum(value, where(before > 0.0, load(gaussians.high, 0), -math.inf))
        store(gaussians.weight, 0, before + added)
        store(gaussians.mean, 0, mean + rate * gap)
        store(gaussians.variance, 0, variance)
        store(gaussians.low, 0, low)
        store(gaussians.high, 0, high)
    for group in range(stats.category_groups):
        counts, value = counts_of(stats, group), load(values, category_column(group))
        for slot in range(stats.slots):
            keep_rolled()
            added = where(equal(value, load(_SLOT_VALUES, slot * LANES)), weight, 0.0)
            store(counts, slot * LANES, load(counts, slot * LANES) + added)


@kernel
def cancel(stats: ClassStats, example: Example, weight: float) -> None:
    """Take so much weight of an example out again, but never over half of what there is."""
    values = values_of(example)
    add_weight(stats, -min(weight, 0.5 * stats.weight))
    for group in range(stats.number_groups):
        gaussians, value = gaussians_of(stats, group), load(values, number_column(group))
        before, mean = load(gaussians.weight, 0), load(gaussians.mean, 0)
        taken = where(is_present(value), minimum(0.5 * before, weight), 0.0)
        gap, variance = where(is_present(value), value - mean, 0.0), load(gaussians.variance, 0)
        # Far out in a tail there is little to pair with: at most half the variance may go.
        rate = minimum(taken / maximum(before - taken, TINY), 0.5 * variance / (gap * gap + TINY))
        store(gaussians.weight, 0, before / (1.0 + rate))
        store(gaussians.mean, 0, mean - rate * gap)
        store(gaussians.variance, 0, (1.0 + rate) * (variance - rate * gap * gap))
    for group in range(stats.category_groups):
        counts, value = counts_of(stats, group), load(values, category_column(group))
        for slot in range(stats.slots):
            count = load(counts, slot * LANES)
            taken = where(equal(value, slot), minimum(0.5 * count, weight), 0.0)
            store(counts, slot * LANES, count - taken)


@kernel
def halve(stats: ClassStats) -> None:
    """Halve the weight of the statistics, which keeps every mean, variance and proportion."""
    for group in range(stats.number_groups):
        gaussians = gaussians_of(stats, group)
        store(gaussians.weight, 0, 0.5 * load(gaussians.weight, 0))
    counts = counts_of(stats, 0)
    for row in range(stats.category_groups * stats.slots):
        store(counts, row * LANES, 0.5 * load(counts, row * LANES))


@inline
def copy_stats(wider: ClassStats, stats: ClassStats) -> None:
    wider.weight, wider.log_weight = stats.weight, stats.log_weight
    category_bytes = stats.slots * SLOT_BYTES
    number_bytes = stats.size - STATS_BYTES - stats.category_groups * category_bytes
    move_bytes(gaussians_of(wider, 0), gaussians_of(stats, 0), number_bytes)
    for group in range(stats.category_groups):
        move_bytes(counts_of(wider, group), counts_of(stats, group), category_bytes)
