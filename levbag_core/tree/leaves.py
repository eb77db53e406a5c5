"""An example at its leaf: it is scored once, for the answer and for all that learning needs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Floats
from levbag_core.compiled.simd import (
    LANES,
    Mask,
    broadcast,
    first_lane,
    lane,
    load,
    maximum,
    store,
    where,
)
from levbag_core.inputs.example import NO_LABEL, Example
from levbag_core.tree.growth import try_split
from levbag_core.tree.layout import (
    NO_LINK,
    STATS_BYTES,
    ClassStats,
    Node,
    Rules,
    Tree,
    node_at,
    stats_at,
    stats_size,
)
from levbag_core.tree.likelihood import (
    REPEAT_VARIANCE,
    VARIANCE_FLOOR,
    Likelihood,
    likelihood_of,
    log_joint,
)
from levbag_core.tree.memory import PROMISE_RANKS, add_stats, make_room, release_stats
from levbag_core.tree.search import SEARCH_FLOATS
from levbag_core.tree.statistics import add_weight, copy_stats, halve, observe
from levbag_core.tree.walk import prefetch_stats

# A float32 sum stops growing at 2 ** 24 times its terms. Halving this often keeps it far from that.
AGEING_PERIOD = 2**17
_FLAGS = np.arange(2, dtype=np.float32).repeat(LANES)


class LeafScores(NamedTuple):
    """How a leaf did on an example before learning it, and what its class had to beat."""

    leaf: int
    stats: int  # the class's, or NO_LINK
    bayes_hit: float  # 1 if naive Bayes put the class first, or else 0
    majority_hit: float
    rival_score: float  # the best of the other classes, by naive Bayes
    rival_log_weight: float


def scratch_floats(classes: int) -> int:
    return max(SEARCH_FLOATS, PROMISE_RANKS, 2 * LANES * classes)


@inline
def score_leaf(
    tree: Tree,
    leaf_link: int,
    upcoming: int,
    example: Example,
    label: int,
    scales: Floats,
    scores: NDArray[np.float32],
    scratch: Floats,
) -> LeafScores:
    """Put the leaf's answer in `scores`, by label: log probabilities, but for a constant.

    Meanwhile the list of stats at the link `upcoming`, if any, is fetched for a later example.
    """
    leaf = node_at(tree, leaf_link)
    _store_likelihoods(tree, leaf, upcoming, example, label, scales, scratch)
    own_link, trusts_bayes = NO_LINK, _in_every_lane(_trusts_bayes(leaf))
    # Lanes, though they are single numbers, because choosing between lanes takes no branch.
    own_score = rival_score = own_weight = rival_weight = broadcast(-math.inf)
    link, at = leaf.first_stats, 0
    while link != NO_LINK:
        stats = stats_at(tree, link)
        likelihood = Likelihood(load(scratch, at), load(scratch, at + LANES))
        score, log_weight = first_lane(log_joint(stats, likelihood)), broadcast(stats.log_weight)
        scores[np.uint16(stats.label)] = lane(where(trusts_bayes, score, log_weight), 0)
        is_own = _in_every_lane(stats.label == label)
        own_link += link * (stats.label == label)
        own_score = where(is_own, score, own_score)
        own_weight = where(is_own, log_weight, own_weight)
        rival_score = maximum(where(is_own, -math.inf, score), rival_score)
        rival_weight = maximum(where(is_own, -math.inf, log_weight), rival_weight)
        link, at = stats.next, at + 2 * LANES
    return LeafScores(
        leaf_link,
        own_link,
        lane(where(own_score > rival_score, 1.0, 0.0), 0),
        lane(where(own_weight > rival_weight, 1.0, 0.0), 0),
        lane(rival_score, 0),
        lane(rival_weight, 0),
    )


@inline
def _store_likelihoods(
    tree: Tree,
    leaf: Node,
    upcoming: int,
    example: Example,
    label: int,
    scales: Floats,
    scratch: Floats,
) -> None:
    """In the order of the list. A CPU overlaps the classes better in a loop that does no more."""
    link, at = leaf.first_stats, 0
    features_matter = link != NO_LINK and _features_matter(leaf, stats_at(tree, link), label)
    while link != NO_LINK:
        stats = stats_at(tree, link)
        upcoming = prefetch_stats(tree, upcoming)
        if stats.is_overdue and leaf.has_feature_stats:
            # MOA rules out every class that a leaf has only inherited. That suits labels that come
            # in runs, but a rare class's absence says nothing, so it keeps its prior.
            likelihood = Likelihood(broadcast(math.inf), broadcast(1.0))
        elif features_matter:
            likelihood = likelihood_of(stats, example, scales, REPEAT_VARIANCE)
        else:
            likelihood = Likelihood(broadcast(0.0), broadcast(1.0))
        store(scratch, at, likelihood.cost)
        store(scratch, at + LANES, likelihood.product)
        link, at = stats.next, at + 2 * LANES


@inline
def _features_matter(leaf: Node, first: ClassStats, label: int) -> bool:
    """Whether the likelihoods can change the leaf's answer, or what it learns."""
    has_choice = first.next != NO_LINK
    if label == NO_LABEL:
        return has_choice & _trusts_bayes(leaf)
    return has_choice | (first.label != label)


@inline
def _in_every_lane(flag: bool) -> Mask:
    """From a table, as LLVM would turn a choice by the flag itself into a branch."""
    return load(_FLAGS, LANES * flag) > 0.0


@inline
def is_right(tree: Tree, scored: LeafScores) -> bool:
    """Whether the leaf puts the example's class first."""
    trusts_bayes = _trusts_bayes(node_at(tree, scored.leaf))
    return (scored.bayes_hit if trusts_bayes else scored.majority_hit) > 0.0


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
    if not rules.always_trusts_bayes:
        leaf.bayes_lead += weight * (scored.bayes_hit - scored.majority_hit)
    leaf.promise += weight * (1.0 - scored.majority_hit)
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

    is_now_right = _trusts_bayes(leaf) | (stats.log_weight > scored.rival_log_weight)
    # Naive Bayes is trusted and missed: one comparison, as two branches are mispredicted more.
    if scored.bayes_hit < _FLAGS[LANES * _trusts_bayes(leaf)]:
        # Only this class's score has moved, and toward the example. It fits itself by no chance.
        likelihood = likelihood_of(stats, example, scales, VARIANCE_FLOOR)
        is_now_right = log_joint(stats, likelihood) > scored.rival_score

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
