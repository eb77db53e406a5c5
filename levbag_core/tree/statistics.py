"""One class's statistics at one leaf, and how an example changes them."""

import math

import numpy as np

from levbag_core.compiled.functions import TINY, rough_log
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import move_bytes
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    Mask,
    equal,
    is_present,
    lane,
    load,
    maximum,
    minimum,
    store,
    where,
)
from levbag_core.inputs.example import MAX_SLOTS, Example, category_column, number_column, values_of
from levbag_core.tree.layout import SLOT_BYTES, STATS_BYTES, ClassStats, counts_of, gaussians_of

_SLOT_VALUES = np.arange(MAX_SLOTS, dtype=np.float32).repeat(LANES)


@inline
def is_in_slot(value: Lanes, slot: int) -> Mask:
    return equal(value, load(_SLOT_VALUES, slot * LANES))


@inline
def add_weight(stats: ClassStats, weight: float) -> None:
    stats.weight += weight
    stats.log_weight = lane(rough_log(maximum(stats.weight, TINY)), 0)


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
            added = where(is_in_slot(value, slot), weight, 0.0)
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
