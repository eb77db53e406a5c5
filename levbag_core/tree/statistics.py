"""One class's statistics at one leaf: learning an example, and its naive Bayes likelihood."""

import math

from levbag_core.compiled.functions import TINY, log
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.lanes import (
    LANES,
    broadcast,
    equal,
    is_present,
    lane,
    load,
    maximum,
    minimum,
    store,
    sum_lanes,
    where,
)
from levbag_core.compiled.records import Floats, move_bytes
from levbag_core.inputs.example import Example, category_column, number_column, values_of
from levbag_core.tree.layout import SLOT_BYTES, TALLY_BYTES, Tally, counts_of, gaussians_of

VARIANCE_FLOOR = 1e-8  # in squared widths of the feature's range
# In variances. Without a cap, one value far from every class would drown the rest in rounding.
FARTHEST = 1e4


@inline
def add_weight(tally: Tally, weight: float) -> None:
    tally.weight += weight
    tally.log_weight = lane(log(maximum(tally.weight, TINY)), 0)


@inline
def log_joint(tally: Tally, example: Example, scales: Floats) -> float:
    """log(class weight * likelihood of the example).

    Each feature's likelihood is taken relative to a flat distribution over its range or its values.
    So a feature adds nothing if it is missing, or if this class has never had it here.
    """
    values = values_of(example)
    total = broadcast(0.0)
    for group in range(tally.number_groups):
        gaussians, column = gaussians_of(tally, group), number_column(group)
        value, scale = load(values, column), load(scales, column)
        variance = maximum(load(gaussians.variance, 0) * scale, VARIANCE_FLOOR)
        gap = value - load(gaussians.mean, 0)
        distance = minimum(gap * gap * scale / variance, FARTHEST)
        is_known = is_present(value) & (load(gaussians.weight, 0) > 0.0)
        total -= 0.5 * where(is_known, distance + log(2.0 * math.pi * variance), 0.0)
    for group in range(tally.category_groups):
        counts, column = counts_of(tally, group), category_column(group)
        value, choices = load(values, column), load(scales, column)
        matching = seen = slot_value = broadcast(0.0)
        for slot in range(tally.slots):
            count = load(counts, slot * LANES)
            matching += where(equal(value, slot_value), count, 0.0)
            seen += count
            slot_value += 1.0
        laplace = choices * (matching + 1.0) / (seen + choices)
        total += where(is_present(value), log(laplace), 0.0)
    return tally.log_weight + sum_lanes(total)


@inline
def observe(tally: Tally, example: Example, weight: float) -> None:
    """Add an example to the statistics, by West's weighted update of mean and variance."""
    values = values_of(example)
    for group in range(tally.number_groups):
        gaussians, value = gaussians_of(tally, group), load(values, number_column(group))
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
    for group in range(tally.category_groups):
        counts, value = counts_of(tally, group), load(values, category_column(group))
        slot_value = broadcast(0.0)
        for slot in range(tally.slots):
            added = where(equal(value, slot_value), weight, 0.0)
            store(counts, slot * LANES, load(counts, slot * LANES) + added)
            slot_value += 1.0


@kernel
def halve(tally: Tally) -> None:
    """Halve the weight of the statistics, which keeps every mean, variance and proportion."""
    for group in range(tally.number_groups):
        gaussians = gaussians_of(tally, group)
        store(gaussians.weight, 0, 0.5 * load(gaussians.weight, 0))
    counts = counts_of(tally, 0)
    for row in range(tally.category_groups * tally.slots):
        store(counts, row * LANES, 0.5 * load(counts, row * LANES))


@inline
def copy_statistics(wider: Tally, tally: Tally) -> None:
    wider.weight, wider.log_weight = tally.weight, tally.log_weight
    category_bytes = tally.slots * SLOT_BYTES
    number_bytes = tally.size - TALLY_BYTES - tally.category_groups * category_bytes
    move_bytes(gaussians_of(wider, 0), gaussians_of(tally, 0), number_bytes)
    for group in range(tally.category_groups):
        move_bytes(counts_of(wider, group), counts_of(tally, group), category_bytes)
