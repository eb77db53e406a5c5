"""Splitting a leaf, once the Hoeffding bound says that more examples would choose the same split."""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats
from levbag_core.inputs.example import Example, is_category
from levbag_core.tree.layout import (
    NODE_BYTES,
    NOWHERE,
    TALLY_BYTES,
    Rules,
    Tree,
    node_at,
    tally_at,
)
from levbag_core.tree.memory import add_node, add_tally, can_branch, make_room, release_tally
from levbag_core.tree.search import Split, best_split, divide
from levbag_core.tree.statistics import add_weight

_SMALLEST_GAIN = 1e-5  # bits. Less than this is float32's rounding.


@kernel
def try_split(tree: Tree, leaf_link: int, rules: Rules, shape: Example, scratch: Floats) -> None:
    leaf = node_at(tree, leaf_link)
    leaf.untried_weight = 0.0
    classes = observed_classes = 0
    weight, link = 0.0, leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        classes += 1
        observed_classes += tally.size > TALLY_BYTES
        weight += tally.weight
        link = tally.next
    size = 2 * (NODE_BYTES + observed_classes * TALLY_BYTES)
    if observed_classes < 2 or leaf.depth >= rules.max_depth or not can_branch(tree, size):
        return
    split = best_split(tree, leaf, weight, shape, scratch)
    # Gain ranges over log2 of the classes present here. Counting all classes would stunt the tree.
    bound = math.log2(classes) * math.sqrt(-math.log(rules.split_confidence) / (2.0 * weight))
    is_settled = split.gain - split.runner_up > bound or bound < rules.tie_threshold
    if not is_settled or split.gain < _SMALLEST_GAIN:
        return
    if make_room(tree, size, scratch) and not leaf.is_dormant:
        _branch(tree, leaf_link, split)


@inline
def _branch(tree: Tree, link: int, split: Split) -> None:
    """Turn a leaf into a branch, with two leaves that inherit its class weights."""
    node = node_at(tree, link)
    inside_link = add_node(tree)
    outside_link = add_node(tree)
    balance = 0.0
    while node.first_tally != NOWHERE:
        tally = tally_at(tree, node.first_tally)
        outside, inside = divide(tally, split)
        balance += inside - outside
        for child, weight in ((outside_link, outside), (inside_link, inside)):
            if weight > 0.0:
                add_weight(tally_at(tree, add_tally(tree, child, tally.label, TALLY_BYTES)), weight)
        release_tally(tree, node.first_tally)
    for child in (outside_link, inside_link):
        node_at(tree, child).depth = node.depth + 1
        node_at(tree, child).promise = node.promise / 2
    node.children, node.column = outside_link, split.column
    node.low, node.high = split.cut if is_category(split.column) else -math.inf, split.cut
    node.missing_is_inside = balance > 0.0
