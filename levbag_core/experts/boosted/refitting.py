"""A fit, as short steps that labels pay for.

A step gives one feature its edges, bins a few examples, or adds one tree. It counts its work from
the sizes that it handled, in units of about a nanosecond. The next step waits until that is paid.
"""

import numpy as np

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import below, bits_at
from levbag_core.compiled.records import clear_bytes, move_bytes
from levbag_core.compiled.simd import LANES
from levbag_core.experts.boosted.binning import bin_row, find_edges, has_quantiles, refine_edges
from levbag_core.experts.boosted.boosting import add_tree
from levbag_core.experts.boosted.layout import (
    BINNING,
    BOOSTING,
    FINDING_EDGES,
    FORESTS,
    IDLE,
    LEAVES,
    Forest,
    State,
    progress_at,
    size_at,
)

WORK_PER_LABEL = 40_000
_LEAST_FRESH = 32  # examples, for a fit to begin
_FRESH_SHARE = 1 / 16  # of the sample, likewise
_ALL_SORTED = 2**19  # values that a fit sorts to find all of its edges
_BINNED_AT_ONCE = 8192  # values


@kernel
def refit(state: State, key: np.uint64) -> None:
    """Do one label's share of the work. `key` is that label's own."""
    progress, step = progress_at(state.progress, 0), 0
    forest = state.forests[progress.fits % FORESTS]
    progress.debt = max(progress.debt - WORK_PER_LABEL, -WORK_PER_LABEL)
    if progress.stage == IDLE and progress.fresh >= max(_LEAST_FRESH, _FRESH_SHARE * progress.held):
        _begin(state, forest)
    while progress.stage != IDLE and progress.debt < 0:
        step += 1
        if progress.stage == FINDING_EDGES:
            progress.debt += _find_next_edges(state, forest, bits_at(key, step))
        elif progress.stage == BINNING:
            progress.debt += _bin_next_examples(state, forest)
        elif progress.varied and size_at(forest.size, 0).trees < size_at(forest.size, 0).planned:
            progress.debt += add_tree(state, forest, bits_at(key, step))
        else:
            progress.fits += 1
            progress.stage, progress.edged, progress.varied, progress.binned = IDLE, 0, 0, 0


@inline
def _begin(state: State, forest: Forest) -> None:
    progress, size = progress_at(state.progress, 0), size_at(forest.size, 0)
    progress.stage, progress.fresh, progress.held_at_start = FINDING_EDGES, 0, progress.held
    size.features, size.width, size.trees = len(state.is_category), 0, 0


@inline
def _find_next_edges(state: State, forest: Forest, bits: np.uint64) -> int:
    """From another part of the sample each time, so that the fits that answer together differ."""
    progress, values = progress_at(state.progress, 0), state.scratch.values
    feature, features = progress.edged, size_at(forest.size, 0).features
    most = min(_ALL_SORTED // features, values.shape[1], progress.held_at_start)
    read = min(4 * most, progress.held)
    start = below(bits, progress.held - read + 1)
    column = state.sample.rows[start : start + read, feature]
    edges, is_category, work = forest.edges[feature], state.is_category[feature], 100 + 60 * most
    if find_edges(column, is_category, values, most, edges):
        state.fit.varied[progress.varied] = feature
        progress.varied += 1
    last = state.forests[(progress.fits - 1) % FORESTS]
    if not is_category and has_quantiles(edges):
        refine_edges(edges, last, feature, values, bits)
        work += LEAVES * size_at(last.size, 0).trees
    progress.edged += 1
    if progress.edged == features:
        progress.stage = BINNING
    return work


@inline
def _bin_next_examples(state: State, forest: Forest) -> int:
    progress, features = progress_at(state.progress, 0), size_at(forest.size, 0).features
    sample, fit, start = state.sample, state.fit, progress.binned
    # On wide rows the sample grows nearly as fast as it is binned, and a first fit must end soon.
    last = min(progress.held, 2 * progress.held_at_start)
    end = max(min(start + _BINNED_AT_ONCE // features + 1, last), start)
    for example in range(start, end):
        bins = fit.bins[example * features : (example + 1) * features]
        bin_row(sample.rows[example], forest.edges, state.is_category, bins)
        fit.labels[example], fit.weights[example] = sample.labels[example], sample.weights[example]
    progress.binned = end
    if end >= last:
        _start_boosting(state, forest)
    return 100 + 5 * (end - start) * features


@inline
def _start_boosting(state: State, forest: Forest) -> None:
    """The trees start from the classes' shares in the sample, and answers from the true shares.

    That corrects the odds for the classes that the sample has thinned.
    """
    progress, size = progress_at(state.progress, 0), size_at(forest.size, 0)
    fit, sample, shares = state.fit, state.sample, state.scratch.scores
    clear_bytes(shares, 4 * len(shares))
    total, highest = 0.0, 0
    for example in range(progress.binned):
        shares[fit.labels[example]] += fit.weights[example]
        total, highest = total + fit.weights[example], max(highest, fit.labels[example])
    size.width = width = (highest // LANES + 1) * LANES
    size.planned = min(len(forest.masks), len(forest.values) // (LEAVES * width))
    for label in range(width):
        shares[label] /= total
        forest.priors[label] = shares[label] * sample.seen[label] / max(sample.held[label], 1)
    for example in range(progress.binned):
        move_bytes(fit.chances[example * width :], shares, 4 * width)
    progress.stage = BOOSTING
