"""An example's way through a tree: find its leaf, score it once, then vote and learn from that."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.lanes import broadcast, lane
from levbag_core.compiled.records import Floats
from levbag_core.inputs.example import Example, values_of
from levbag_core.tree.growth import try_split
from levbag_core.tree.layout import (
    NODE_BYTES,
    NOWHERE,
    TALLY_BYTES,
    Node,
    Rules,
    Tree,
    node_at,
    root_of,
    tally_at,
    tally_size,
)
from levbag_core.tree.memory import PROMISE_RANKS, add_tally, make_room, release_tally
from levbag_core.tree.search import SEARCH_FLOATS
from levbag_core.tree.statistics import add_weight, copy_statistics, halve, log_joint, observe

# A float32 sum stops growing at 2 ** 24 times its terms. Halving this often keeps it far from that.
AGEING_PERIOD = 2**17


class Visit(NamedTuple):
    """How an example's class stands at its leaf against the best other class, before learning."""

    leaf: int
    tally: int  # the class's, or NOWHERE
    score: float  # by naive Bayes
    rival_score: float
    weight: float
    rival_weight: float


def scratch_floats(classes: int) -> int:
    """The length of the scratch space that the functions here need."""
    return max(classes, SEARCH_FLOATS, PROMISE_RANKS)


@inline
def find_leaf(tree: Tree, example: Example) -> int:
    values, link = values_of(example), root_of(tree)
    node = node_at(tree, link)
    while node.children != NOWHERE:
        value = values[node.column]
        is_inside = (node.low <= value) & (value <= node.high)
        link = node.children + NODE_BYTES * (is_inside | math.isnan(value) & node.missing_is_inside)
        node = node_at(tree, link)
    return link


@inline
def visit_leaf(
    tree: Tree, leaf_link: int, example: Example, label: int, scales: Floats, scores: Floats
) -> Visit:
    """Score each class at the leaf, into `scores` in the order of its tallies."""
    own_link, own_weight, rival_weight = NOWHERE, 0.0, 0.0
    own_score = rival_score = -math.inf
    index, link = 0, node_at(tree, leaf_link).first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        score = scores[index] = log_joint(tally, example, scales)
        if tally.label == label:
            own_link, own_score, own_weight = link, score, tally.weight
        else:
            rival_score, rival_weight = max(rival_score, score), max(rival_weight, tally.weight)
        index, link = index + 1, tally.next
    return Visit(leaf_link, own_link, own_score, rival_score, own_weight, rival_weight)


@inline
def vote(tree: Tree, visit: Visit, scores: Floats, votes: NDArray[np.float64]) -> None:
    """Add the leaf's probabilities to `votes`. This uses up `scores`."""
    leaf = node_at(tree, visit.leaf)
    best, heaviest = max(visit.score, visit.rival_score), max(visit.weight, visit.rival_weight)
    total, index, link = 0.0, 0, leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        if _trusts_bayes(leaf):
            scores[index] = lane(exp(broadcast(scores[index]) - best), 0)
        else:
            scores[index] = tally.weight / heaviest
        total += scores[index]
        index, link = index + 1, tally.next
    scale, index, link = 1.0 / total, 0, leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        votes[np.uint16(tally.label)] += scale * scores[index]
        index, link = index + 1, tally.next


@inline
def is_right(tree: Tree, visit: Visit) -> bool:
    """Whether the leaf puts the example's class first."""
    if _trusts_bayes(node_at(tree, visit.leaf)):
        return visit.score > visit.rival_score
    return visit.weight > visit.rival_weight


@inline
def learn(
    tree: Tree,
    visit: Visit,
    example: Example,
    label: int,
    weight: float,
    rules: Rules,
    scales: Floats,
    scratch: Floats,
) -> bool:
    """Learn an example with a positive weight. Returns whether its leaf is then right about it."""
    leaf = node_at(tree, visit.leaf)
    bayes_was_right = visit.score > visit.rival_score
    majority_was_right = visit.weight > visit.rival_weight
    leaf.bayes_lead += weight * (int(bayes_was_right) - int(majority_was_right))
    leaf.promise += weight * (1 - int(majority_was_right))
    if leaf.is_dormant and leaf.promise > tree.waking_promise:
        leaf.is_dormant = False

    link = visit.tally
    if link == NOWHERE or tally_at(tree, link).size < _wanted_size(leaf, example):
        link = _provide_tally(tree, visit.leaf, example, label, scratch)
        if link == NOWHERE:
            return False
    tally = tally_at(tree, link)
    add_weight(tally, weight)
    observe(tally, example, weight)

    if not _trusts_bayes(leaf):
        is_now_right = tally.weight > visit.rival_weight
    else:  # Only this class's score has moved, and toward the example.
        is_now_right = bayes_was_right or log_joint(tally, example, scales) > visit.rival_score

    leaf.examples += 1
    if leaf.examples == AGEING_PERIOD:
        _age(tree, leaf)
    leaf.untried_weight += weight
    if leaf.untried_weight >= rules.grace_period:
        try_split(tree, visit.leaf, rules, example, scratch)
    return is_now_right


@inline
def _trusts_bayes(leaf: Node) -> bool:
    return leaf.bayes_lead >= 0.0


@inline
def _wanted_size(leaf: Node, example: Example) -> int:
    if leaf.is_dormant:
        return TALLY_BYTES
    return tally_size(example.number_groups, example.category_groups, example.slots)


@kernel
def _provide_tally(
    tree: Tree, leaf_link: int, example: Example, label: int, scratch: Floats
) -> int:
    """Add or widen a class's tally, as far as memory allows. NOWHERE if the class gets none."""
    leaf = node_at(tree, leaf_link)
    has_room = make_room(tree, _wanted_size(leaf, example), scratch)
    old_link = leaf.first_tally
    while old_link != NOWHERE and tally_at(tree, old_link).label != label:
        old_link = tally_at(tree, old_link).next
    if not has_room or (leaf.is_dormant and old_link != NOWHERE):
        return old_link
    link = add_tally(tree, leaf_link, label, _wanted_size(leaf, example))
    tally = tally_at(tree, link)
    if not leaf.is_dormant:
        tally.number_groups, tally.category_groups = example.number_groups, example.category_groups
        tally.slots = example.slots
    if old_link != NOWHERE:
        copy_statistics(tally, tally_at(tree, old_link))
        release_tally(tree, old_link)
    return link


@kernel
def _age(tree: Tree, leaf: Node) -> None:
    leaf.examples = 0
    link = leaf.first_tally
    while link != NOWHERE:
        halve(tally_at(tree, link))
        link = tally_at(tree, link).next
