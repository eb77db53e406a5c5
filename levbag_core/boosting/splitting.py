"""Splitting a gradient tree's leaf by XGBoost's gain, summed over its classes.

    gain = (G_L ** 2 / (H_L + lambda) + G_R ** 2 / (H_R + lambda) - G ** 2 / (H + lambda)) / 2

A stream can wait for more examples, so the gain must pass gamma and also stand out from noise.
"""

import math
from typing import NamedTuple

import numpy as np

from levbag_core.boosting.layout import BARE_BYTES, bin_of, sums_of
from levbag_core.boosting.windows import draws
from levbag_core.compiled.functions import TINY
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.lanes import (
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
from levbag_core.compiled.records import Floats
from levbag_core.inputs.example import category_column, is_category, number_column
from levbag_core.tree.layout import (
    NODE_BYTES,
    NOWHERE,
    Node,
    Rules,
    Tally,
    Tree,
    branch_at,
    node_at,
    tally_at,
)
from levbag_core.tree.memory import add_tally, can_branch, make_room, release_tally
from levbag_core.tree.walk import MISSING, fork

_ROUNDING = 1e-3  # of a window's H: a side with less may be only float32's error


class _Side(NamedTuple):
    """The examples in a bin, and perhaps those with no value, against the window's others."""

    whole: int  # the bin of all values in these columns
    bin: int
    takes_missing: bool


class _Split(NamedTuple):
    gain: float
    column: int
    side: _Side


@kernel
def try_split(tree: Tree, link: int, rules: Rules, scratch: Floats) -> None:
    leaf = node_at(tree, link)
    leaf.untried_weight = 0.0
    tallies, noise, loudest = 0, 0.0, 0.0
    at = leaf.first_tally
    while at != NOWHERE:
        sums = sums_of(tally_at(tree, at))
        # With no signal, a class adds this times a chi-squared variable, halved, to a cut's gain.
        spread = sums.window_squares / (max(sums.window_hessian, TINY) + 2.0 * rules.l2_penalty)
        tallies, noise, loudest = tallies + 1, noise + spread / 2.0, max(loudest, spread)
        at = tally_at(tree, at).next
    size = 2 * (NODE_BYTES + tallies * BARE_BYTES)
    if not can_branch(tree, size):
        return
    split = _best_split(tree, leaf, rules)
    noise += loudest * -math.log(rules.split_confidence)
    is_worthy = split.gain > max(noise, rules.min_gain)
    if is_worthy and make_room(tree, size, scratch) and not leaf.is_dormant:
        _split(tree, link, split, leaf.examples - draws(rules.cuts))


@kernel
def _best_split(tree: Tree, leaf: Node, rules: Rules) -> _Split:
    shape = tally_at(tree, leaf.first_tally)
    best, whole = _Split(0.0, 0, _Side(0, 0, False)), 0
    for group in range(shape.number_groups + shape.category_groups):
        if group < shape.number_groups:
            first, bins = number_column(group), int(rules.cuts)
        else:
            first, bins = category_column(group - shape.number_groups), int(shape.slots)
        top = place = broadcast(0.0)
        for candidate in range(2 * bins):
            side = _Side(whole, whole + 1 + candidate // 2, candidate % 2 == 1)
            gain = _gain(tree, leaf, side, rules)
            top, place = maximum(gain, top), where(gain > top, candidate, place)
        for offset in range(LANES):
            if lane(top, offset) > best.gain:
                candidate = int(lane(place, offset))
                side = _Side(whole, whole + 1 + candidate // 2, candidate % 2 == 1)
                best = _Split(np.float64(lane(top, offset)), first + offset, side)
        whole += bins + 1
    return best


@inline
def _gain(tree: Tree, leaf: Node, side: _Side, rules: Rules) -> Lanes:
    gain = weight = broadcast(0.0)
    total, link = 0.0, leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        gradient, hessian = _sums_in(tally, side)
        all_gradient = broadcast(sums_of(tally).window_gradient)
        all_hessian = broadcast(sums_of(tally).window_hessian)
        penalty = rules.l2_penalty + _ROUNDING * _ROUNDING * all_hessian
        gain += _merit(gradient, hessian, penalty) - _merit(all_gradient, all_hessian, penalty)
        gain += _merit(all_gradient - gradient, all_hessian - hessian, penalty)
        weight += hessian
        total += sums_of(tally).window_hessian
        link = tally.next
    least = max(rules.min_leaf_weight, _ROUNDING * total)
    return where(minimum(weight, total - weight) > least, 0.5 * gain, 0.0)


@inline
def _merit(gradient: Lanes, hessian: Lanes, penalty: Lanes) -> Lanes:
    return gradient * (gradient / maximum(maximum(hessian, 0.0) + penalty, TINY))


@inline
def _sums_in(tally: Tally, side: _Side) -> tuple[Lanes, Lanes]:
    own, whole, sums = bin_of(tally, side.bin), bin_of(tally, side.whole), sums_of(tally)
    gradient, hessian = load(own.gradient, 0), load(own.hessian, 0)
    if side.takes_missing:
        gradient += sums.window_gradient - load(whole.gradient, 0)
        hessian += sums.window_hessian - load(whole.hessian, 0)
    return gradient, hessian


@kernel
def _split(tree: Tree, link: int, split: _Split, examples: int) -> None:
    leaf, side, offset = node_at(tree, link), split.side, split.column % LANES
    if is_category(split.column):
        other, own = fork(tree, leaf, split.column, float(side.bin - side.whole - 1))
    else:
        cut = bin_of(tally_at(tree, leaf.first_tally), side.bin).cut[offset]
        own, other = fork(tree, leaf, split.column, float(cut))
    node_at(tree, own).depth = node_at(tree, other).depth = leaf.depth + 1
    node_at(tree, own).promise = node_at(tree, other).promise = leaf.promise / 2
    weight = present = total = 0.0
    while leaf.first_tally != NOWHERE:
        tally = tally_at(tree, leaf.first_tally)
        sums, (gradients, hessians) = sums_of(tally), _sums_in(tally, side)
        gradient, hessian = lane(gradients, offset), lane(hessians, offset)
        _bequeath(tree, tally, own, gradient, hessian)
        _bequeath(
            tree, tally, other, sums.window_gradient - gradient, sums.window_hessian - hessian
        )
        weight, total = weight + hessian, total + sums.window_hessian
        present += bin_of(tally, side.whole).hessian[offset]
        release_tally(tree, leaf.first_tally)
    # If no value was missing, one that is goes to the heavier side.
    had_missing = present < (1.0 - _ROUNDING) * total
    takes_missing = side.takes_missing if had_missing else 2.0 * weight > total
    is_inside = own != leaf.children
    if takes_missing == is_inside:
        leaf.routes |= MISSING
    branch = branch_at(tree, link)
    branch.gain = split.gain / max(examples, 1)
    branch.inside_share = weight / total if is_inside else 1.0 - weight / total


@inline
def _bequeath(tree: Tree, parent: Tally, child: int, gradient: float, hessian: float) -> None:
    """A quick pace inherits only as much of the window as it would have remembered."""
    before, sums = (
        sums_of(parent),
        sums_of(tally_at(tree, add_tally(tree, child, parent.label, BARE_BYTES))),
    )
    share = minimum(load(before.hessian, 0) / max(before.window_hessian, TINY), 1.0)
    store(sums.gradient, 0, share * gradient)
    store(sums.hessian, 0, share * max(hessian, 0.0))
    sums.time = before.time
