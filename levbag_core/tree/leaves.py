"""An example at its leaf: it is scored once, for the answer and for all that learning needs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats
from levbag_core.compiled.simd import broadcast, equal, lane, maximum, where
from levbag_core.inputs.example import Example
from levbag_core.tree.growth import try_split
from levbag_core.tree.layout import (
    NO_LINK,
    STATS_BYTES,
    Node,
    Rules,
    Tree,
    node_at,
    stats_at,
    stats_size,
)
from levbag_core.tree.memory import PROMISE_RANKS, add_stats, make_room, release_stats
from levbag_core.tree.search import SEARCH_FLOATS
from levbag_core.tree.statistics import (
    REPEAT_VARIANCE,
    VARIANCE_FLOOR,
    add_weight,
    copy_stats,
    halve,
    log_joint,
    observe,
)

# A float32 sum stops growing at 2 ** 24 times its terms. Halving this often keeps it far from that.
AGEING_PERIOD = 2**17
SCRATCH_FLOATS = max(SEARCH_FLOATS, PROMISE_RANKS)


class LeafScores(NamedTuple):
    """A leaf's scores for an example's class and for the best other class, before learning."""

    leaf: int
    stats: int  # the class's, or NO_LINK
    score: float  # by naive Bayes
    rival_score: float
    log_weight: float
    rival_log_weight: float


@inline
def score_leaf(
    tree: Tree,
    leaf_link: int,
    example: Example,
    label: int,
    scales: Floats,
    scores: NDArray[np.float32],
) -> LeafScores:
    """Put the leaf's answer in `scores`, by label: log probabilities, but for a constant."""
    leaf = node_at(tree, leaf_link)
    own_link = NO_LINK
    # Lanes, though they are single numbers, because choosing between lanes takes no branch.
    own_score = rival_score = own_weight = rival_weight = broadcast(-math.inf)
    link = leaf.first_stats
    while link != NO_LINK:
        stats = stats_at(tree, link)
        # MOA rules out every class that a leaf has only inherited. That suits labels that come in
        # runs, but a rare class's absence says nothing, so it keeps its prior.
        is_ruled_out = stats.is_overdue and leaf.has_feature_stats
        score = -math.inf if is_ruled_out else log_joint(stats, example, scales, REPEAT_VARIANCE)
        scores[np.uint16(stats.label)] = score if _trusts_bayes(leaf) else stats.log_weight
        is_own = equal(stats.label, label)
        own_link += link * (stats.label == label)
        own_score = where(is_own, score, own_score)
        own_weight = where(is_own, stats.log_weight, own_weight)
        rival_score = maximum(where(is_own, -math.inf, score), rival_score)
        rival_weight = maximum(where(is_own, -math.inf, stats.log_weight), rival_weight)
        link = stats.next
    return LeafScores(
        leaf_link,
        own_link,
        lane(own_score, 0),
        lane(rival_score, 0),
        lane(own_weight, 0),
        lane(rival_weight, 0),
    )


@inline
def is_right(tree: Tree, scored: LeafScores) -> bool:
    """Whether the leaf puts the example's class first."""
    if _trusts_bayes(node_at(tree, scored.leaf)):
        return scored.score > scored.rival_score
    return scored.log_weight > scored.rival_log_weight


@inline
def learn(
    tree: Tree,
    scored: LeafScores,
    example: Example,
    label: int,
    weight: float,
    rules: Rules,
    scales: Floats,
    scratch: Floats,
) -> bool:
    """Learn an example with a positive weight. Returns whether its leaf is then right about it."""
    leaf = node_at(tree, scored.leaf)
    bayes_was_right = scored.score > scored.rival_score
    majority_was_right = scored.log_weight > scored.rival_log_weight
    if not rules.always_trusts_bayes:
        leaf.bayes_lead += weight * (int(bayes_was_right) - int(majority_was_right))
    leaf.promise += weight * (1 - int(majority_was_right))
    if leaf.is_inactive and leaf.promise > tree.activation_promise:
        leaf.is_inactive = False

    link = scored.stats
    if link == NO_LINK or stats_at(tree, link).size < _wanted_size(leaf, example):
        link = _allocate_stats(tree, scored.leaf, example, label, scratch)
        if link == NO_LINK:
            return False
    stats = stats_at(tree, link)
    stats.is_overdue = False
    add_weight(stats, weight)
    observe(stats, example, weight)

    if not _trusts_bayes(leaf):
        is_now_right = stats.log_weight > scored.rival_log_weight
    else:
        # Only this class's score has moved, and toward the example. It fits itself by no chance.
        is_now_right = (
            bayes_was_right
            or log_joint(stats, example, scales, VARIANCE_FLOOR) > scored.rival_score
        )

    leaf.examples += 1
    if leaf.examples == AGEING_PERIOD:
        _age(tree, leaf)
    leaf.untried_weight += weight
    if leaf.untried_weight >= rules.grace_period:
        try_split(tree, scored.leaf, rules, example, scratch)
    return is_now_right


@inline
def _trusts_bayes(leaf: Node) -> bool:
    return leaf.bayes_lead >= 0.0


@inline
def _wanted_size(leaf: Node, example: Example) -> int:
    if leaf.is_inactive:
        return STATS_BYTES
    return stats_size(example.number_groups, example.category_groups, example.slots)


@kernel
def _allocate_stats(
    tree: Tree, leaf_link: int, example: Example, label: int, scratch: Floats
) -> int:
    """Add or widen a class's `ClassStats`, as far as memory allows. NO_LINK if it gets none."""
    leaf = node_at(tree, leaf_link)
    has_room = make_room(tree, _wanted_size(leaf, example), scratch)
    old_link = leaf.first_stats
    while old_link != NO_LINK and stats_at(tree, old_link).label != label:
        old_link = stats_at(tree, old_link).next
    if not has_room or (leaf.is_inactive and old_link != NO_LINK):
        return old_link
    link = add_stats(tree, leaf_link, label, _wanted_size(leaf, example))
    stats = stats_at(tree, link)
    if not leaf.is_inactive:
        stats.number_groups, stats.category_groups = example.number_groups, example.category_groups
        stats.slots = example.slots
        leaf.has_feature_stats = True
    if old_link != NO_LINK:
        copy_stats(stats, stats_at(tree, old_link))
        release_stats(tree, old_link)
    return link


@kernel
def _age(tree: Tree, leaf: Node) -> None:
    leaf.examples = 0
    link = leaf.first_stats
    while link != NO_LINK:
        halve(stats_at(tree, link))
        link = stats_at(tree, link).next
