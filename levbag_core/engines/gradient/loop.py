"""Test-then-train over a batch: the one entry into the compiled code of gradient trees.

A tree needs only the scores that those before it gave each example, so each takes a whole run in
turn, with exactly the result of going row by row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline, kernel
from levbag_core.compiled.records import Bytes, clear_bytes
from levbag_core.compiled.simd import store
from levbag_core.drift.adwin import DETECTOR_BYTES, Detector, add_value, detect_rise, detector_at
from levbag_core.engines.gradient.decay import choose_decay, learn_age, loss_change
from levbag_core.engines.gradient.layout import STAGE_BYTES, Stage, chain_state_at, stage_at
from levbag_core.engines.gradient.leaves import GradientRun, run_tree
from levbag_core.engines.gradient.losses import start_scores, to_probabilities
from levbag_core.engines.postprocess import postprocess_run
from levbag_core.engines.preprocess import ALL_VALID, first_invalid, preprocess_run
from levbag_core.engines.shared import (
    SYNC_PERIOD,
    RowBatch,
    SharedState,
    class_of,
    counters_at,
    policy_at,
)
from levbag_core.engines.votes import normalise
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.tree.layout import Tree, rules_at, tree_at
from levbag_core.tree.memory import reset_tree
from levbag_core.tree.walk import transpose

# Sync points in which every tree can be replaced. The leaves' values follow a drift at once, so the
# splits can be reset slowly, without all that is known being lost at the same time.
_RESET_CYCLE = 400


class Chain(NamedTuple):
    """The arrays that hold a chain of gradient trees."""

    trees: Bytes  # [trees, bytes]: a region each
    stages: Bytes  # a `Stage` each
    detectors: Bytes  # a `Detector` each, of the error of the sum up to that tree
    rules: Bytes  # one `Rules`
    state: Bytes  # one `ChainState`


@entry_point
def run_batch(shared: SharedState, chain: Chain, batch: RowBatch, run: GradientRun) -> int:
    """Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight."""
    invalid = first_invalid(shared, batch)
    start = 0 if invalid == ALL_VALID else len(batch.rows)
    counters, state = counters_at(shared.counters, 0), chain_state_at(chain.state, 0)
    while start < len(batch.rows):
        trained = counters.trained
        end, is_sync_point = preprocess_run(shared, batch, start, run.examples)
        transpose(run.examples[: end - start], run.columns)
        _run_trees(shared, chain, run, end - start, trained)
        votes = run.probabilities[len(chain.trees)]
        _abstain_on_blanks(run, votes, end - start)
        normalise(votes, end - start)
        postprocess_run(shared, batch, start, end, votes)
        for row in range(start, end):
            if example_of(run.examples, row - start).label != NO_LABEL:
                trained += 1
                learn_age(state, batch.ages[row], trained)
        if is_sync_point:
            _sync(shared, chain, len(run.scores))
        start = end
    return invalid


@kernel
def _run_trees(shared: SharedState, chain: Chain, run: GradientRun, count: int, time: int) -> None:
    state, rules = chain_state_at(chain.state, 0), rules_at(chain.rules, 0)
    start_scores(shared, state.loss, run.scores, count)
    to_probabilities(state.loss, run.scores, run.probabilities[0], count)
    for member in range(len(chain.trees)):
        tree, stage = _tree_of(chain, member), _stage_of(chain, member)
        run_tree(tree, stage, state, rules, run, run.probabilities[member], count, time)
        after, detector = run.probabilities[member + 1], _detector_of(chain, member)
        to_probabilities(state.loss, run.scores, after, count)
        for index in range(count):
            label = example_of(run.examples, index).label
            if label != NO_LABEL:
                add_value(detector, 1.0 - after[label, index])


@inline
def _abstain_on_blanks(run: GradientRun, votes: NDArray[np.float32], count: int) -> None:
    """The starting scores stand still while nothing is trained on, and the class prior doesn't."""
    for index in range(count):
        if example_of(run.examples, index).is_blank:
            for label in range(len(votes)):
                votes[label, index] = 0.0


@kernel
def _sync(shared: SharedState, chain: Chain, classes: int) -> None:
    counters, confidence = (
        counters_at(shared.counters, 0),
        policy_at(shared.policy, 0).drift_confidence,
    )
    for label in range(classes):
        known = class_of(shared.classes, label)
        known.synced_weight = known.weight
    for member in range(len(chain.trees)):
        stage = _stage_of(chain, member)
        choose_decay(stage, chain_state_at(chain.state, 0))
        stage.is_suspect |= detect_rise(_detector_of(chain, member), confidence)
    if counters.trained // SYNC_PERIOD % max(_RESET_CYCLE // len(chain.trees), 1) == 0:
        counters.drifts += _replace_worst_suspect(chain)


@inline
def _replace_worst_suspect(chain: Chain) -> bool:
    """Reset the tree that helps least, of those whose error has risen. Returns whether one had."""
    worst, worst_change = -1, 0.0
    for member in range(len(chain.trees)):
        stage = _stage_of(chain, member)
        change = loss_change(stage, stage.decay)
        if stage.is_suspect and (worst < 0 or change > worst_change):
            worst, worst_change = member, change
    if worst < 0:
        return False
    reset_tree(_tree_of(chain, worst))
    clear_bytes(_detector_of(chain, worst), DETECTOR_BYTES)
    stage = _stage_of(chain, worst)
    stage.is_suspect = False
    store(stage.slope, 0, 0.0)
    store(stage.curvature, 0, 0.0)
    return True


@inline
def _detector_of(chain: Chain, member: int) -> Detector:
    return detector_at(chain.detectors, member * DETECTOR_BYTES)


@inline
def _tree_of(chain: Chain, member: int) -> Tree:
    return tree_at(chain.trees, member * chain.trees.shape[1])


@inline
def _stage_of(chain: Chain, member: int) -> Stage:
    return stage_at(chain.stages, member * STAGE_BYTES)
