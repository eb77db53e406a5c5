"""Splitting a leaf, once the Hoeffding bound says that more examples would choose the same."""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats
from levbag_core.inputs.example import MAX_SLOTS, Example, is_category
from levbag_core.tree.layout import (
    NO_LINK,
    NODE_BYTES,
    STATS_BYTES,
    Node,
    Rules,
    Tree,
    branch_at,
    may_split,
    node_at,
    stats_at,
)
from levbag_core.tree.memory import add_stats, can_branch, make_room, release_stats
from levbag_core.tree.search import EVERY_VALUE, Split, best_split, divide
from levbag_core.tree.statistics import add_weight
from levbag_core.tree.walk import fork, send_missing_inside

_SMALLEST_GAIN = 1e-5  # Less than this is float32's rounding.
_RARE_SHARE = 0.1  # of a new leaf's weight
_OUTSIDE, _INSIDE = 0, 1  # in what `divide` returns


@kernel
def try_split(tree: Tree, leaf_link: int, rules: Rules, shape: Example, scratch: Floats) -> None:
    leaf = node_at(tree, leaf_link)
    leaf.untried_weight = 0.0
    classes = observed_classes = 0
    weight, link = 0.0, leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        classes += 1
        observed_classes += stats.size > STATS_BYTES
        weight += stats.weight
        link = stats.next
    branches = max(shape.slots, 2) if rules.branch_per_value else 2
    size = 2 * (branches - 1) * NODE_BYTES + branches * observed_classes * STATS_BYTES
    if (
        observed_classes < 2
        or not may_split(tree, leaf, rules, branches)
        or not can_branch(tree, size)
    ):
        return
    split = best_split(tree, leaf, weight, rules, shape, scratch)
    # Gain ranges over log2 of the classes present here. Counting all classes would stunt the tree.
    span = 1.0 if rules.has_unit_range else math.log2(classes)
    bound = span * math.sqrt(-math.log(rules.split_confidence) / (2.0 * weight))
    is_decided = split.gain - split.runner_up > bound or bound < rules.tie_threshold
    if is_decided and split.gain >= _SMALLEST_GAIN and split.gain > rules.min_gain:
        _split(tree, leaf_link, split, size, scratch)


@kernel
def _split(tree: Tree, link: int, split: Split, size: int, scratch: Floats) -> None:
    """Turn a leaf into a branch over new leaves. Missing values will go to the heaviest."""
    leaf = node_at(tree, link)
    if not make_room(tree, size, scratch) or leaf.is_inactive:
        return
    if is_category(split.column) and split.cut == EVERY_VALUE:
        _branch_per_value(tree, link, split.column)
    else:
        outside, inside = fork(tree, leaf, split.column, split.cut)
        outside_weight = _start_child(tree, leaf, outside, split.column, split.cut, _OUTSIDE)
        inside_weight = _start_child(tree, leaf, inside, split.column, split.cut, _INSIDE)
        if inside_weight > outside_weight:
            send_missing_inside(leaf)
        branch_at(tree, link).inside_share = inside_weight / (inside_weight + outside_weight)
    branch_at(tree, link).gain = split.gain
    while leaf.first_stats != NO_LINK:
        release_stats(tree, leaf.first_stats)


@inline
def _branch_per_value(tree: Tree, link: int, column: int) -> None:
    """Chain a fork for each value but the commonest, which takes all that the forks leave."""
    leaf, commonest, most, left = node_at(tree, link), 0, 0.0, 0.0
    for slot in range(MAX_SLOTS):
        weight = _weight_inside(tree, leaf, column, float(slot))
        left += weight
        if weight > most:
            commonest, most = slot, weight
    for slot in range(MAX_SLOTS):
        if slot != commonest and _weight_inside(tree, leaf, column, float(slot)) > 0.0:
            rest, inside = fork(tree, node_at(tree, link), column, float(slot))
            weight = _start_child(tree, leaf, inside, column, float(slot), _INSIDE)
            branch_at(tree, link).inside_share = weight / max(left, weight)
            link, left = rest, left - weight
    _start_child(tree, leaf, link, column, float(commonest), _INSIDE)


@kernel
def _start_child(tree: Tree, parent: Node, child: int, column: int, cut: float, side: int) -> float:
    """Start a new leaf with the class weights on one side of a cut, and return their sum."""
    node_at(tree, child).depth = parent.depth + 1
    node_at(tree, child).promise = parent.promise / 2
    total, link = 0.0, parent.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        weight = divide(stats, column, cut)[side]
        if weight > 0.0:
            add_weight(stats_at(tree, add_stats(tree, child, stats.label, STATS_BYTES)), weight)
            total += weight
        link = stats.next
    link = node_at(tree, child).first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        stats.is_overdue = stats.weight > _RARE_SHARE * total
        link = stats.next
    return total


@kernel
def _weight_inside(tree: Tree, leaf: Node, column: int, cut: float) -> float:
    total, link = 0.0, leaf.first_stats
    while link != NO_LINK:
        total += divide(stats_at(tree, link), column, cut)[_INSIDE]
        link = stats_at(tree, link).next
    return total
