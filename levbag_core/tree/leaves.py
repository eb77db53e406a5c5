"""An example at its leaf: it is scored once, for the answer and for all that learning needs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.lanes import broadcast, equal, lane, maximum, where
from levbag_core.compiled.records import Floats
from levbag_core.inputs.example import Example
from levbag_core.tree.growth import try_split
from levbag_core.tree.layout import (
    NOWHERE,
    TALLY_BYTES,
    Node,
    Rules,
    Tree,
    node_at,
    tally_at,
    tally_size,
)
from levbag_core.tree.memory import PROMISE_RANKS, add_tally, make_room, release_tally
from levbag_core.tree.search import SEARCH_FLOATS
from levbag_core.tree.statistics import (
    REPEAT_VARIANCE,
    VARIANCE_FLOOR,
    add_weight,
    copy_statistics,
    halve,
    log_joint,
    observe,
)

# A float32 sum stops growing at 2 ** 24 times its terms. Halving this often keeps it far from that.
AGEING_PERIOD = 2**17
SCRATCH_FLOATS = max(SEARCH_FLOATS, PROMISE_RANKS)


class Visit(NamedTuple):
    """How an example's class stands at its leaf against the best other class, before learning."""

    leaf: int
    tally: int  # the class's, or NOWHERE
    score: float  # by naive Bayes
    rival_score: float
    log_weight: float
    rival_log_weight: float


@inline
def visit_leaf(
    tree: Tree,
    leaf_link: int,
    example: Example,
    label: int,
    scales: Floats,
    scores: NDArray[np.float32],
) -> Visit:
    """Put the leaf's answer in `scores`, by label: log probabilities, but for a constant."""
    leaf = node_at(tree, leaf_link)
    own_link = NOWHERE
    # Lanes, though they are single numbers, because choosing between lanes takes no branch.
    own_score = rival_score = own_weight = rival_weight = broadcast(-math.inf)
    link = leaf.first_tally
    while link != NOWHERE:
        tally = tally_at(tree, link)
        # MOA rules out every class that a leaf has only inherited. That suits labels that come in
        # runs, but a rare class's absence says nothing, so it keeps its prior.
        is_ruled_out = tally.is_overdue and leaf.has_statistics
        score = -math.inf if is_ruled_out else log_joint(tally, example, scales, REPEAT_VARIANCE)
        scores[np.uint16(tally.label)] = score if _trusts_bayes(leaf) else tally.log_weight
        is_own = equal(tally.label, label)
        own_link += link * (tally.label == label)
        own_score = where(is_own, score, own_score)
        own_weight = where(is_own, tally.log_weight, own_weight)
        rival_score = maximum(where(is_own, -math.inf, score), rival_score)
        rival_weight = maximum(where(is_own, -math.inf, tally.log_weight), rival_weight)
        link = tally.next
    return Visit(
        leaf_link,
        own_link,
        lane(own_score, 0),
        lane(rival_score, 0),
        lane(own_weight, 0),
        lane(rival_weight, 0),
    )


@inline
def is_right(tree: Tree, visit: Visit) -> bool:
    """Whether the leaf puts the example's class first."""
    if _trusts_bayes(node_at(tree, visit.leaf)):
        return visit.score > visit.rival_score
    return visit.log_weight > visit.rival_log_weight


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
    majority_was_right = visit.log_weight > visit.rival_log_weight
    if not rules.always_trusts_bayes:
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
    tally.is_overdue = False
    add_weight(tally, weight)
    observe(tally, example, weight)

    if not _trusts_bayes(leaf):
        is_now_right = tally.log_weight > visit.rival_log_weight
    else:
        # Only this class's score has moved, and toward the example. It fits itself by no chance.
        is_now_right = (
            bayes_was_right or log_joint(tally, example, scales, VARIANCE_FLOOR) > visit.rival_score
        )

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
        leaf.has_statistics = True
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
