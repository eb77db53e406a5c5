"""Splitting a gradient tree's leaf by XGBoost's gain, summed over its classes.

    gain = (G_L ** 2 / (H_L + lambda) + G_R ** 2 / (H_R + lambda) - G ** 2 / (H + lambda)) / 2

A stream can wait for more examples, so the gain must pass gamma and also stand out from noise.
"""

import math
from typing import NamedTuple

import numpy as np

from levbag_core.compiled.functions import TINY
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    lane,
    load,
    maximum,
    minimum,
    store,
    where,
)
from levbag_core.engines.gradient.layout import BARE_BYTES, bin_of, sums_of
from levbag_core.engines.gradient.windows import draws
from levbag_core.inputs.example import category_column, is_category, number_column
from levbag_core.tree.layout import (
    NO_LINK,
    NODE_BYTES,
    ClassStats,
    Node,
    Rules,
    Tree,
    branch_at,
    node_at,
    stats_at,
)
from levbag_core.tree.memory import add_stats, can_branch, make_room, release_stats
from levbag_core.tree.walk import fork, send_missing_inside

_ROUNDING = 1e-3  # of a window's H: a side with less may be only float32's error


class _BinSide(NamedTuple):
    """One side of a candidate split: the examples in a bin, and perhaps those with no value."""

    whole: int  # the bin of all values in these columns
    bin: int
    takes_missing: bool


class _BinSplit(NamedTuple):
    """A candidate split of a gradient tree's leaf."""

    gain: float
    column: int
    side: _BinSide


@kernel
def try_split(tree: Tree, link: int, rules: Rules, scratch: Floats) -> None:
    leaf = node_at(tree, link)
    leaf.untried_weight = 0.0
    stats_count, noise, largest_spread = 0, 0.0, 0.0
    at = leaf.first_stats
    while at != NO_LINK:
        sums = sums_of(stats_at(tree, at))
        # With no signal, a class adds this times a chi-squared variable, halved, to a cut's gain.
        spread = sums.window_squares / (max(sums.window_hessian, TINY) + 2.0 * rules.l2_penalty)
        stats_count, noise, largest_spread = (
            stats_count + 1,
            noise + spread / 2.0,
            max(largest_spread, spread),
        )
        at = stats_at(tree, at).next
    size = 2 * (NODE_BYTES + stats_count * BARE_BYTES)
    if not can_branch(tree, size):
        return
    split = _best_split(tree, leaf, rules)
    noise += largest_spread * -math.log(rules.split_confidence)
    is_significant = split.gain > max(noise, rules.min_gain)
    if is_significant and make_room(tree, size, scratch) and not leaf.is_inactive:
        _split(tree, link, split, leaf.examples - draws(rules.cuts))


@kernel
def _best_split(tree: Tree, leaf: Node, rules: Rules) -> _BinSplit:
    shape = stats_at(tree, leaf.first_stats)
    best, whole = _BinSplit(0.0, 0, _BinSide(0, 0, False)), 0
    for group in range(shape.number_groups + shape.category_groups):
        if group < shape.number_groups:
            first, bins = number_column(group), int(rules.cuts)
        else:
            first, bins = category_column(group - shape.number_groups), int(shape.slots)
        top = place = broadcast(0.0)
        for candidate in range(2 * bins):
            side = _BinSide(whole, whole + 1 + candidate // 2, candidate % 2 == 1)
            gain = _gain(tree, leaf, side, rules)
            top, place = maximum(gain, top), where(gain > top, candidate, place)
        for offset in range(LANES):
            if lane(top, offset) > best.gain:
                candidate = int(lane(place, offset))
                side = _BinSide(whole, whole + 1 + candidate // 2, candidate % 2 == 1)
                best = _BinSplit(np.float64(lane(top, offset)), first + offset, side)
        whole += bins + 1
    return best


@inline
def _gain(tree: Tree, leaf: Node, side: _BinSide, rules: Rules) -> Lanes:
    gain = weight = broadcast(0.0)
    total, link = 0.0, leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        gradient, hessian = _sums_in(stats, side)
        all_gradient = broadcast(sums_of(stats).window_gradient)
        all_hessian = broadcast(sums_of(stats).window_hessian)
        penalty = rules.l2_penalty + _ROUNDING * _ROUNDING * all_hessian
        gain += _structure_score(gradient, hessian, penalty) - _structure_score(
            all_gradient, all_hessian, penalty
        )
        gain += _structure_score(all_gradient - gradient, all_hessian - hessian, penalty)
        weight += hessian
        total += sums_of(stats).window_hessian
        link = stats.next
    least = max(rules.min_leaf_weight, _ROUNDING * total)
    return where(minimum(weight, total - weight) > least, 0.5 * gain, 0.0)


@inline
def _structure_score(gradient: Lanes, hessian: Lanes, penalty: Lanes) -> Lanes:
    return gradient * (gradient / maximum(maximum(hessian, 0.0) + penalty, TINY))


@inline
def _sums_in(stats: ClassStats, side: _BinSide) -> tuple[Lanes, Lanes]:
    own, whole, sums = bin_of(stats, side.bin), bin_of(stats, side.whole), sums_of(stats)
    gradient, hessian = load(own.gradient, 0), load(own.hessian, 0)
    if side.takes_missing:
        gradient += sums.window_gradient - load(whole.gradient, 0)
        hessian += sums.window_hessian - load(whole.hessian, 0)
    return gradient, hessian


@kernel
def _split(tree: Tree, link: int, split: _BinSplit, examples: int) -> None:
    leaf, side, offset = node_at(tree, link), split.side, split.column % LANES
    if is_category(split.column):
        other, own = fork(tree, leaf, split.column, float(side.bin - side.whole - 1))
    else:
        cut = bin_of(stats_at(tree, leaf.first_stats), side.bin).cut[offset]
        own, other = fork(tree, leaf, split.column, float(cut))
    node_at(tree, own).depth = node_at(tree, other).depth = leaf.depth + 1
    node_at(tree, own).promise = node_at(tree, other).promise = leaf.promise / 2
    weight = present = total = 0.0
    while leaf.first_stats != NO_LINK:
        stats = stats_at(tree, leaf.first_stats)
        sums, (gradients, hessians) = sums_of(stats), _sums_in(stats, side)
        gradient, hessian = lane(gradients, offset), lane(hessians, offset)
        _start_child(tree, stats, own, gradient, hessian)
        _start_child(
            tree, stats, other, sums.window_gradient - gradient, sums.window_hessian - hessian
        )
        weight, total = weight + hessian, total + sums.window_hessian
        present += bin_of(stats, side.whole).hessian[offset]
        release_stats(tree, leaf.first_stats)
    # If no value was missing, one that is goes to the heavier side.
    had_missing = present < (1.0 - _ROUNDING) * total
    takes_missing = side.takes_missing if had_missing else 2.0 * weight > total
    is_inside = own != leaf.children
    if takes_missing == is_inside:
        send_missing_inside(leaf)
    branch = branch_at(tree, link)
    branch.gain = split.gain / max(examples, 1)
    branch.inside_share = weight / total if is_inside else 1.0 - weight / total


@inline
def _start_child(
    tree: Tree, parent: ClassStats, child: int, gradient: float, hessian: float
) -> None:
    """A quick decay rate inherits only as much of the window as it would have remembered."""
    before, sums = (
        sums_of(parent),
        sums_of(stats_at(tree, add_stats(tree, child, parent.label, BARE_BYTES))),
    )
    share = minimum(load(before.hessian, 0) / max(before.window_hessian, TINY), 1.0)
    store(sums.gradient, 0, share * gradient)
    store(sums.hessian, 0, share * max(hessian, 0.0))
    sums.time = before.time
