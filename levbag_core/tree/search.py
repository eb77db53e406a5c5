"""The search for a leaf's best split, over eight features at a time.

A number is tried at evenly spaced cuts, taking each class's share below a cut from its Gaussian.
A category is tried as each value against the rest, or else with a branch for every value.
"""

import math
from typing import NamedTuple

import numpy as np

from levbag_core.compiled.functions import TINY, normal_cdf, x_log_x
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Floats, clear_bytes
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    Mask,
    broadcast,
    lane,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    swap_halves,
    where,
)
from levbag_core.inputs.example import Example, category_column, is_category, number_column
from levbag_core.settings import MAX_CUTS
from levbag_core.tree.criteria import (
    ENTROPY,
    PER_CUT,
    SplitCriterion,
    add_class,
    best_cut,
    gain_unit,
    smallest_branch,
    term,
)
from levbag_core.tree.layout import (
    NO_LINK,
    ClassStats,
    Gaussians,
    Node,
    Rules,
    Tree,
    counts_of,
    gaussians_of,
    stats_at,
)

EVERY_VALUE = -1.0  # the cut of a category that gets a branch for each
_INSIDE_WEIGHTS = MAX_CUTS * PER_CUT  # After the cuts' sums comes one class's weight inside each.
SEARCH_FLOATS = _INSIDE_WEIGHTS + MAX_CUTS * LANES
_UPPER_HALF = np.arange(2, dtype=np.float32).repeat(LANES // 2)


class Split(NamedTuple):
    """The best split of a Hoeffding tree's leaf, and the gain that it has to beat."""

    gain: float
    runner_up: float  # the best gain of any other column, or 0
    column: int
    cut: float  # the highest number that goes inside, or the one slot that does, or EVERY_VALUE


class _Distribution(NamedTuple):
    """One class's values of eight numbers: a Gaussian, cut off at the lowest and highest."""

    weight: Lanes
    mean: Lanes
    precision: Lanes  # one over the standard deviation
    low: Lanes
    high: Lanes


class _Candidates(NamedTuple):
    """The best cut of each of eight columns."""

    gain: Lanes  # times `weight`
    cut: Lanes
    weight: Lanes  # of the examples that had a value


@kernel
def best_split(
    tree: Tree, leaf: Node, weight: float, rules: Rules, shape: Example, scratch: Floats
) -> Split:
    """Search a leaf whose classes weigh `weight` in all, and whose stats fit within `shape`.

    A column's gain counts only for the share of examples that had a value in it, as in C4.5.
    """
    unit = broadcast(1.0 / max(weight, TINY))
    signal = 0 if rules.criterion == ENTROPY else _second_class(tree, leaf)
    criterion = SplitCriterion(int(rules.criterion), signal, unit, unit * rules.min_leaf_weight)
    best = runner_up = cut = fullest = 0.0
    column = 0
    for index in range(shape.number_groups + shape.category_groups):
        if index < shape.number_groups:
            first = number_column(index)
            found = _search_numbers(tree, leaf, index, shape, rules.cuts, criterion, scratch)
        else:
            group = index - shape.number_groups
            first = category_column(group)
            if rules.branch_per_value and shape.slots > 2 and rules.criterion == ENTROPY:
                found = _search_every_value(tree, leaf, group, shape.slots, criterion, scratch)
            else:
                found = _search_categories(tree, leaf, group, shape.slots, criterion, scratch)
        for offset in range(LANES):
            gain = lane(found.gain, offset)
            fullest = max(fullest, lane(found.weight, offset))
            runner_up = max(runner_up, min(gain, best))
            if gain > best:
                best, column, cut = gain, first + offset, lane(found.cut, offset)
    scale = 1.0 / (max(fullest, TINY) * gain_unit(rules.criterion))
    return Split(best * scale, runner_up * scale, column, cut)


@kernel
def _second_class(tree: Tree, leaf: Node) -> int:
    """The leaf's commonest class but one, which is the signal among its background."""
    first = second = 0
    most = next_most = -1.0
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if stats.weight > most:
            first, second, most, next_most = int(stats.label), first, stats.weight, most
        elif stats.weight > next_most:
            second, next_most = int(stats.label), stats.weight
        link = stats.next
    return second


@kernel
def divide(stats: ClassStats, column: int, cut: float) -> tuple[float, float]:
    """The weight of a class that a cut would have sent outside, and inside."""
    group, offset = column // (2 * LANES), column % LANES
    whole = inside = 0.0
    if is_category(column):
        if group < stats.category_groups:
            whole = lane(_category_weight(stats, group), offset)
            inside = lane(_count(stats, group, int(cut)), offset)
    elif group < stats.number_groups:
        no_copies = broadcast(0.0) > 0.0
        values = _distribution(gaussians_of(stats, group), no_copies)
        whole = lane(values.weight, offset)
        inside = whole * lane(_share_below(values, broadcast(cut)), offset)
    return whole - inside, inside


@inline
def _search_numbers(
    tree: Tree,
    leaf: Node,
    group: int,
    shape: Example,
    cuts: int,
    criterion: SplitCriterion,
    sums: Floats,
) -> _Candidates:
    """Where the upper four lanes have no numbers, they try the later cuts of the lower four."""
    shares_cuts = shape.numbers - group * LANES <= LANES // 2 and cuts % 2 == 0
    turns = cuts // 2 if shares_cuts else cuts
    skipped = load(_UPPER_HALF, 0) * (cuts - turns)  # cuts before each lane's first
    is_copy = skipped > 0.0
    low, high = _range(tree, leaf, group)
    low, step = _copied(low, is_copy), _copied((high - low) / (cuts + 1), is_copy)
    clear_bytes(sums, 4 * turns * PER_CUT)
    total = terms = broadcast(0.0)
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if group < stats.number_groups:
            values = _distribution(gaussians_of(stats, group), is_copy)
            weight, steps = criterion.unit * values.weight, skipped
            total += weight
            # Two loops, as a CPU overlaps the turns of a loop only if each is short.
            for cut in range(turns):
                keep_rolled()
                steps += 1.0
                share = _share_below(values, low + step * steps)
                store(sums, _INSIDE_WEIGHTS + cut * LANES, weight * share)
            terms += term(criterion, stats.label, weight)
            for cut in range(turns):
                inside = load(sums, _INSIDE_WEIGHTS + cut * LANES)
                add_class(criterion, sums, cut, stats.label, inside, weight)
        link = stats.next
    gain, index = best_cut(criterion, sums, turns, total, terms)
    best = low + step * (skipped + index + 1.0)
    is_later = (swap_halves(skipped) > 0.0) & (swap_halves(gain) > gain)
    return _Candidates(where(is_copy, 0.0, _copied(gain, is_later)), _copied(best, is_later), total)


@inline
def _search_categories(
    tree: Tree, leaf: Node, group: int, slots: int, criterion: SplitCriterion, sums: Floats
) -> _Candidates:
    cuts = slots if slots > 2 else 1  # With two values, either one gives the same split.
    clear_bytes(sums, 4 * cuts * PER_CUT)
    total = terms = broadcast(0.0)
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if group < stats.category_groups:
            weight = criterion.unit * _category_weight(stats, group)
            total += weight
            terms += term(criterion, stats.label, weight)
            for slot in range(cuts):
                add_class(
                    criterion,
                    sums,
                    slot,
                    stats.label,
                    criterion.unit * _count(stats, group, slot),
                    weight,
                )
        link = stats.next
    gain, slot_value = best_cut(criterion, sums, cuts, total, terms)
    return _Candidates(gain, slot_value, total)


@inline
def _search_every_value(
    tree: Tree, leaf: Node, group: int, slots: int, criterion: SplitCriterion, sums: Floats
) -> _Candidates:
    clear_bytes(sums, 4 * slots * LANES)
    total = gain = broadcast(0.0)
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if group < stats.category_groups:
            weight = criterion.unit * _category_weight(stats, group)
            total += weight
            gain -= x_log_x(weight)
            for slot in range(stats.slots):
                count = criterion.unit * _count(stats, group, slot)
                store(sums, slot * LANES, load(sums, slot * LANES) + count)
                gain += x_log_x(count)
        link = stats.next
    branches = broadcast(0.0)
    for slot in range(slots):
        branch = load(sums, slot * LANES)
        gain -= x_log_x(branch)
        branches += where(branch > smallest_branch(criterion, total), 1.0, 0.0)
    gain = where(branches > 1.0, gain + x_log_x(total), 0.0)
    return _Candidates(gain, broadcast(EVERY_VALUE), total)


@inline
def _range(tree: Tree, leaf: Node, group: int) -> tuple[Lanes, Lanes]:
    low, high = broadcast(math.inf), broadcast(-math.inf)
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        if group < stats.number_groups:
            gaussians = gaussians_of(stats, group)
            is_known = load(gaussians.weight, 0) > 0.0
            low = where(is_known, minimum(load(gaussians.low, 0), low), low)
            high = where(is_known, maximum(load(gaussians.high, 0), high), high)
        link = stats.next
    return where(low < high, low, 0.0), where(low < high, high, 0.0)


@inline
def _copied(lanes: Lanes, is_copy: Mask) -> Lanes:
    """Some lanes replaced by those in the other half."""
    return where(is_copy, swap_halves(lanes), lanes)


@inline
def _distribution(gaussians: Gaussians, is_copy: Mask) -> _Distribution:
    return _Distribution(
        _copied(load(gaussians.weight, 0), is_copy),
        _copied(load(gaussians.mean, 0), is_copy),
        _copied(1.0 / sqrt(maximum(load(gaussians.variance, 0), TINY)), is_copy),
        _copied(load(gaussians.low, 0), is_copy),
        _copied(load(gaussians.high, 0), is_copy),
    )


@inline
def _share_below(values: _Distribution, cut: Lanes) -> Lanes:
    share = where(cut < values.high, normal_cdf((cut - values.mean) * values.precision), 1.0)
    return where(cut < values.low, 0.0, share)


@inline
def _count(stats: ClassStats, group: int, slot: int) -> Lanes:
    return load(counts_of(stats, group), slot * LANES) if slot < stats.slots else broadcast(0.0)


@inline
def _category_weight(stats: ClassStats, group: int) -> Lanes:
    weight = broadcast(0.0)
    for slot in range(stats.slots):
        keep_rolled()
        weight += load(counts_of(stats, group), slot * LANES)
    return weight
