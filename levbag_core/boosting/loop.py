"""Test-then-train over a batch: the one entry into the compiled code of gradient trees.

A tree needs only the scores that those before it gave each example, so each takes a whole run in
turn, with exactly the result of going row by row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.boosting.layout import STAGE_BYTES, Stage, plan_at, stage_at
from levbag_core.boosting.leaves import Run, run_tree
from levbag_core.boosting.losses import start_scores, to_chances
from levbag_core.boosting.pacing import learn_age, loss_change, settle_pace
from levbag_core.compiled.jit import entry_point, inline, kernel
from levbag_core.compiled.lanes import store
from levbag_core.compiled.records import Bytes, clear_bytes
from levbag_core.drift.adwin import DETECTOR_BYTES, Detector, add_value, detect_rise, detector_at
from levbag_core.ensemble.votes import normalise
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.stages.intake import ALL_VALID, first_invalid, prepare_run
from levbag_core.stages.shared import (
    MEETING_PERIOD,
    Batch,
    Shared,
    class_of,
    policy_at,
    progress_at,
)
from levbag_core.stages.verdict import conclude_run
from levbag_core.tree.layout import Tree, rules_at, tree_at
from levbag_core.tree.memory import plant

# Meetings in which every tree can be replaced. The leaves' values follow a drift at once, so the
# splits can be renewed gently, without all that is known being lost at the same time.
_RENEWAL = 400


class Chain(NamedTuple):
    trees: Bytes  # [trees, bytes]: a region each
    stages: Bytes  # a `Stage` each
    detectors: Bytes  # a `Detector` each, of the error of the sum up to that tree
    rules: Bytes  # one `Rules`
    plan: Bytes  # one `Plan`


@entry_point
def run_batch(shared: Shared, chain: Chain, batch: Batch, run: Run) -> int:
    """Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight."""
    invalid = first_invalid(shared, batch)
    start = 0 if invalid == ALL_VALID else len(batch.rows)
    progress, plan = progress_at(shared.progress, 0), plan_at(chain.plan, 0)
    while start < len(batch.rows):
        taught = progress.taught
        end, is_meeting = prepare_run(shared, batch, start, run.examples)
        _run_trees(shared, chain, run, end - start, taught)
        votes = run.chances[len(chain.trees)]
        _abstain_on_blanks(run, votes, end - start)
        normalise(votes, end - start)
        conclude_run(shared, batch, start, end, votes)
        for row in range(start, end):
            if example_of(run.examples, row - start).label != NO_LABEL:
                taught += 1
                learn_age(plan, batch.ages[row], taught)
        if is_meeting:
            _meet(shared, chain, len(run.scores))
        start = end
    return invalid


@kernel
def _run_trees(shared: Shared, chain: Chain, run: Run, count: int, time: int) -> None:
    plan, rules = plan_at(chain.plan, 0), rules_at(chain.rules, 0)
    start_scores(shared, plan.loss, run.scores, count)
    to_chances(plan.loss, run.scores, run.chances[0], count)
    for member in range(len(chain.trees)):
        tree, stage = _tree_of(chain, member), _stage_of(chain, member)
        run_tree(tree, stage, plan, rules, run, run.chances[member], count, time)
        after, detector = run.chances[member + 1], _detector_of(chain, member)
        to_chances(plan.loss, run.scores, after, count)
        for index in range(count):
            label = example_of(run.examples, index).label
            if label != NO_LABEL:
                add_value(detector, 1.0 - after[label, index])


@inline
def _abstain_on_blanks(run: Run, votes: NDArray[np.float32], count: int) -> None:
    """The starting scores stand still while no example is taught, and the class prior doesn't."""
    for index in range(count):
        if example_of(run.examples, index).is_blank:
            for label in range(len(votes)):
                votes[label, index] = 0.0


@kernel
def _meet(shared: Shared, chain: Chain, classes: int) -> None:
    progress, confidence = (
        progress_at(shared.progress, 0),
        policy_at(shared.policy, 0).drift_confidence,
    )
    for label in range(classes):
        known = class_of(shared.classes, label)
        known.settled_weight = known.weight
    for member in range(len(chain.trees)):
        stage = _stage_of(chain, member)
        settle_pace(stage, plan_at(chain.plan, 0))
        stage.is_suspect |= detect_rise(_detector_of(chain, member), confidence)
    if progress.taught // MEETING_PERIOD % max(_RENEWAL // len(chain.trees), 1) == 0:
        progress.drifts += _replace_worst_suspect(chain)


@inline
def _replace_worst_suspect(chain: Chain) -> bool:
    """Start afresh the one that helps least. Returns whether there was one."""
    worst, worst_change = -1, 0.0
    for member in range(len(chain.trees)):
        stage = _stage_of(chain, member)
        change = loss_change(stage, stage.pace)
        if stage.is_suspect and (worst < 0 or change > worst_change):
            worst, worst_change = member, change
    if worst < 0:
        return False
    plant(_tree_of(chain, worst))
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
