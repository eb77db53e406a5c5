"""A row's probabilities: the mean of those of the latest fits."""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp, log
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import clear_bytes
from levbag_core.compiled.simd import LANES, broadcast, load, maximum, maximum_lane, store, where
from levbag_core.experts.boosted.binning import bin_row
from levbag_core.experts.boosted.layout import (
    DEPTH,
    FORESTS,
    LEAVES,
    Forest,
    State,
    goes_right,
    progress_at,
    size_at,
)
from levbag_core.experts.boosted.sample import copy_row

_EXTRA_LABELS = 0.1  # for each class, so that none is impossible


@kernel
def answer_row(state: State, row: NDArray[np.float64], answer: NDArray[np.float32]) -> None:
    """`answer` has one place for each class. At least one fit has finished."""
    fits = progress_at(state.progress, 0).fits
    voters = min(fits, FORESTS - 1)
    copy_row(row, state.scratch.row)
    clear_bytes(answer, 4 * len(answer))
    for fit in range(fits - voters, fits):
        forest = state.forests[fit % FORESTS]
        find_odds(state, forest)
        _add_vote(state, forest, 1.0 / voters, answer)


@inline
def knows(forest: Forest, label: int) -> bool:
    """Whether the fit had an example of this class."""
    return label < size_at(forest.size, 0).width and forest.priors[label] > 0.0


@kernel
def find_odds(state: State, forest: Forest) -> None:
    """From the scratch's `row`, find its `nodes` and, as `scores`, its unscaled probabilities."""
    size, scores = size_at(forest.size, 0), state.scratch.scores
    bins, nodes = state.scratch.bins[: size.features], state.scratch.nodes[: size.trees]
    bin_row(state.scratch.row, forest.edges, state.is_category, bins)
    for tree in range(len(nodes)):
        nodes[tree] = 1
    for _ in range(DEPTH):
        for tree in range(len(nodes)):
            node = nodes[tree]
            side = goes_right(forest.masks[tree, node], bins[forest.features[tree, node]])
            nodes[tree] = np.uint64(2 * node) + side
    highest, width = broadcast(-math.inf), size.width
    for first in range(0, width, LANES):
        prior = load(forest.priors, first)
        score = where(prior > 0.0, log(prior), -math.inf)
        for tree in range(len(nodes)):
            score += load(forest.values, ((tree - 1) * LEAVES + nodes[tree]) * width + first)
        store(scores, first, score)
        highest = maximum(score, highest)
    for first in range(0, width, LANES):
        store(scores, first, exp(load(scores, first) - maximum_lane(highest)))


@inline
def _add_vote(state: State, forest: Forest, share: float, answer: NDArray[np.float32]) -> None:
    """A class that the fit had none of gets its share of the labels. The others divide the rest."""
    odds, seen = state.scratch.scores, state.sample.seen
    labels = known_labels = known_odds = 0.0
    for label in range(len(answer)):
        labels += seen[label] + _EXTRA_LABELS
        if knows(forest, label):
            known_labels += seen[label] + _EXTRA_LABELS
            known_odds += odds[label]
    for label in range(len(answer)):
        if knows(forest, label):
            answer[label] += share / labels * known_labels / known_odds * odds[label]
        else:
            answer[label] += share / labels * (seen[label] + _EXTRA_LABELS)
