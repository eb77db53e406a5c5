"""The search for a leaf's best split by information gain, over eight features at a time.

A number is tried at evenly spaced cuts, taking each class's share below a cut from its Gaussian.
A category is tried as each value against the rest, or else with a branch for every value.
"""

import math
from typing import NamedTuple

from levbag_core.compiled.functions import TINY, normal_cdf, x_log_x
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.lanes import (
    LANES,
    Lanes,
    broadcast,
    lane,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Floats, clear_bytes
from levbag_core.inputs.example import Example, category_column, is_category, number_column
from levbag_core.tree.layout import (
    NOWHERE,
    Gaussians,
    Node,
    Rules,
    Tally,
    Tree,
    counts_of,
    gaussians_of,
    tally_at,
)

CUTS = 10
SMALLEST_BRANCH = 0.01  # Two branches must each get more than this share of the weight.
EVERY_VALUE = -1.0  # the cut of a category that gets a branch for each
# The scratch holds two sums over the classes for each cut: the weight inside, and the sum of
# x log x over both sides.
_INSIDE, _PURITY, _PER_CUT = 0, LANES, 2 * LANES
SEARCH_FLOATS = CUTS * _PER_CUT


class Split(NamedTuple):
    gain: float  # in bits
    runner_up: float  # the best gain of any other column, or 0
    column: int
    cut: float  # the highest number that goes inside, or the one slot that does, or EVERY_VALUE


class _Candidates(NamedTuple):
    """The best cut of each of eight columns."""

    gain: Lanes  # in nats, times `weight`
    cut: Lanes
    weight: Lanes  # of the examples that had a value


@kernel
def best_split(
    tree: Tree, leaf: Node, weight: float, rules: Rules, shape: Example, scratch: Floats
) -> Split:
    """Search a leaf whose classes weigh `weight` in all, and whose tallies fit within `shape`.

    A column's gain counts only for the share of examples that had a value in it, as in C4.5.
    """
    unit = broadcast(1.0 / max(weight, TINY))  # With weights near 1, x log x rounds least.
    best = runner_up = cut = fullest = 0.0
    column = 0
    for index in range(shape.number_groups + shape.category_groups):
        if index < shape.number_groups:
            first = number_column(index)
            found = _search_numbers(tree, leaf, index, unit, scratch)
        else:
            group = index - shape.number_groups
            first = category_column(group)
            if rules.branch_per_value and shape.slots > 2:
                found = _search_every_value(tree, leaf, group, shape.slots, unit, scratch)
            else:
                found = _search_categories(tree, leaf, group, shape.slots, unit, scratch)
        for offset in range(LANES):
            gain = lane(found.gain, offset)
            fullest = max(fullest, lane(found.weight, offset))
            runner_up = max(runner_up, min(gain, best))
            if gain > best:
                best, column, cut = gain, first + offset, lane(found.cut, offset)
    to_bits = 1.0 / (max(fullest, TINY) * math.log(2.0))
    return Split(best * to_bits, runner_up * to_bits, column, cut)


@kernel
def divide(tally: Tally, column: int, cut: float) -> tuple[float, float]:
    """The weight of a class that a cut would have sent outside, and inside."""
    group, offset = column // (2 * LANES), column % LANES
    whole = inside = 0.0
    if is_category(column):
        if group < tally.category_groups:
            whole = lane(_category_weight(tally, group), offset)
            inside = lane(_count(tally, group, int(cut)), offset)
    elif group < tally.number_groups:
        gaussians = gaussians_of(tally, group)
        share = _share_below(gaussians, _precision(gaussians), broadcast(cut))
        whole = lane(load(gaussians.weight, 0), offset)
        inside = whole * lane(share, offset)
    return whole - inside, inside


@inline
def _search_numbers(tree: Tree, leaf: Node, group: int, unit: Lanes, sums: Floats) -> _Candidates:
    low, high = _range(tree, leaf, group)
    step = (high - low) / (CUTS + 1)
    clear_bytes(sums, 4 * SEARCH_FLOATS)
    total = purity = broadcast(0.0)
    link = leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if group < tally.number_groups:
            gaussians = gaussians_of(tally, group)
            weight, precision = unit * load(gaussians.weight, 0), _precision(gaussians)
            total += weight
            purity += x_log_x(weight)
            for cut in range(CUTS):
                keep_rolled()
                share = _share_below(gaussians, precision, low + step * (cut + 1))
                _add_class(sums, cut, weight * share, weight)
        link = tally.next
    gain, index = _best_cut(sums, CUTS, total, purity)
    return _Candidates(gain, low + step * (index + 1.0), total)


@inline
def _search_categories(
    tree: Tree, leaf: Node, group: int, slots: int, unit: Lanes, sums: Floats
) -> _Candidates:
    cuts = slots if slots > 2 else 1  # With two values, either one gives the same split.
    clear_bytes(sums, 4 * cuts * _PER_CUT)
    total = purity = broadcast(0.0)
    link = leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if group < tally.category_groups:
            weight = unit * _category_weight(tally, group)
            total += weight
            purity += x_log_x(weight)
            for slot in range(cuts):
                _add_class(sums, slot, unit * _count(tally, group, slot), weight)
        link = tally.next
    gain, slot_value = _best_cut(sums, cuts, total, purity)
    return _Candidates(gain, slot_value, total)


@inline
def _search_every_value(
    tree: Tree, leaf: Node, group: int, slots: int, unit: Lanes, sums: Floats
) -> _Candidates:
    clear_bytes(sums, 4 * slots * LANES)
    total = gain = broadcast(0.0)
    link = leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if group < tally.category_groups:
            weight = unit * _category_weight(tally, group)
            total += weight
            gain -= x_log_x(weight)
            for slot in range(tally.slots):
                count = unit * _count(tally, group, slot)
                store(sums, slot * LANES, load(sums, slot * LANES) + count)
                gain += x_log_x(count)
        link = tally.next
    branches = broadcast(0.0)
    for slot in range(slots):
        branch = load(sums, slot * LANES)
        gain -= x_log_x(branch)
        branches += where(branch > SMALLEST_BRANCH * total, 1.0, 0.0)
    gain = where(branches > 1.0, gain + x_log_x(total), 0.0)
    return _Candidates(gain, broadcast(EVERY_VALUE), total)


@inline
def _add_class(sums: Floats, cut: int, inside: Lanes, weight: Lanes) -> None:
    at = cut * _PER_CUT
    purity = x_log_x(inside) + x_log_x(maximum(weight - inside, 0.0))
    store(sums, at + _INSIDE, load(sums, at + _INSIDE) + inside)
    store(sums, at + _PURITY, load(sums, at + _PURITY) + purity)


@inline
def _best_cut(sums: Floats, cuts: int, total: Lanes, purity: Lanes) -> tuple[Lanes, Lanes]:
    """Each column's best gain and its cut's index, from n * entropy = n log n - sum(x log x)."""
    entropy_before = x_log_x(total) - purity
    best = index = broadcast(0.0)
    for cut in range(cuts):
        inside = load(sums, cut * _PER_CUT + _INSIDE)
        outside = total - inside
        entropy = x_log_x(inside) + x_log_x(outside) - load(sums, cut * _PER_CUT + _PURITY)
        gain = entropy_before - entropy
        is_better = (gain > best) & (minimum(inside, outside) > SMALLEST_BRANCH * total)
        best, index = where(is_better, gain, best), where(is_better, cut, index)
    return best, index


@inline
def _range(tree: Tree, leaf: Node, group: int) -> tuple[Lanes, Lanes]:
    low, high = broadcast(math.inf), broadcast(-math.inf)
    link = leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if group < tally.number_groups:
            gaussians = gaussians_of(tally, group)
            is_known = load(gaussians.weight, 0) > 0.0
            low = where(is_known, minimum(load(gaussians.low, 0), low), low)
            high = where(is_known, maximum(load(gaussians.high, 0), high), high)
        link = tally.next
    return where(low < high, low, 0.0), where(low < high, high, 0.0)


@inline
def _precision(gaussians: Gaussians) -> Lanes:
    return 1.0 / sqrt(maximum(load(gaussians.variance, 0), TINY))


@inline
def _share_below(gaussians: Gaussians, precision: Lanes, cut: Lanes) -> Lanes:
    share = normal_cdf((cut - load(gaussians.mean, 0)) * precision)
    share = where(cut < load(gaussians.high, 0), share, 1.0)
    return where(cut < load(gaussians.low, 0), 0.0, share)


@inline
def _count(tally: Tally, group: int, slot: int) -> Lanes:
    return load(counts_of(tally, group), slot * LANES) if slot < tally.slots else broadcast(0.0)


@inline
def _category_weight(tally: Tally, group: int) -> Lanes:
    weight = broadcast(0.0)
    for slot in range(tally.slots):
        keep_rolled()
        weight += load(counts_of(tally, group), slot * LANES)
    return weight
