"""Test-then-train over a batch: the one entry into compiled code.

Members meet after every 32nd example that they learn, counted from the start of the stream. Between
two meetings they share nothing that changes, so each takes the whole run while it is warm in cache,
with exactly the result of going row by row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, kernel
from levbag_core.compiled.records import Bytes, Flag, Float64, Int64, Record, floats_at, locator
from levbag_core.ensemble.members import (
    Members,
    Workspace,
    cast_votes,
    replace_worst_on_drift,
    run_member,
)
from levbag_core.ensemble.votes import (
    RUN_LENGTH,
    clear,
    finish_with_votes,
    start_with_prior,
)
from levbag_core.inputs.example import EXAMPLE_BYTES, NO_LABEL, column_count, example_of
from levbag_core.inputs.rows import Inputs, encode_row, learn_row, settle_scales
from levbag_core.tree.leaves import SCRATCH_FLOATS
from levbag_core.tree.subspace import new_view

MEETING_PERIOD = 32
ALL_VALID = -1
# Leaves sum weights in float32, so positive ones are held to a range that it can carry.
_LIGHTEST, _HEAVIEST = 1e-18, 1e18


class Progress(Record):
    learned: Int64  # labeled rows
    taught: Int64  # those that reached the members: they had a weight and a feature
    drifts: Int64
    total_weight: Float64


class Policy(Record):
    drift_confidence: Float64
    replaces_members: Flag


_progress_at = locator(Progress)
_policy_at = locator(Policy)


class Ensemble(NamedTuple):
    progress: Bytes  # one `Progress`
    policy: Bytes  # one `Policy`
    class_weights: NDArray[np.float64]
    inputs: Inputs
    members: Members


class Batch(NamedTuple):
    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    probabilities: NDArray[np.float64]  # out: [rows, classes], or [rows, 0] if they aren't wanted
    classes: int


class Run(NamedTuple):
    """Room for the rows between two meetings."""

    examples: Bytes  # [up to RUN_LENGTH, bytes]: an `Example` each
    votes: NDArray[np.float32]  # [the batch's columns of probabilities, RUN_LENGTH]


def new_run(rows: int, features: int, classes: int, votes: int) -> tuple[Run, Workspace]:
    """The memory that `run_batch` works in."""
    example_bytes = EXAMPLE_BYTES + 4 * column_count(features)
    run = Run(
        np.empty((min(rows, RUN_LENGTH), example_bytes), np.uint8),
        np.empty((votes, RUN_LENGTH), np.float32),
    )
    return run, Workspace(
        np.empty((max(classes, 2), RUN_LENGTH), np.float32),  # An output code has two sides.
        np.empty((2, RUN_LENGTH), np.int32),
        np.empty(SCRATCH_FLOATS, np.float32),
        new_view(features),
    )


@entry_point
def run_batch(ensemble: Ensemble, batch: Batch, run: Run, workspace: Workspace) -> int:
    """Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight."""
    for row in range(len(batch.rows)):
        label, weight = batch.labels[row], batch.weights[row]
        if label != NO_LABEL and not (0 <= label < batch.classes and 0.0 <= weight < np.inf):
            return row
    progress, policy = _progress_at(ensemble.progress, 0), _policy_at(ensemble.policy, 0)
    scales = floats_at(ensemble.inputs.scales, 0)
    clear(workspace.scores, len(run.examples), -np.inf)
    start = 0
    while start < len(batch.rows):
        taught_before = progress.taught
        end = _prepare_run(ensemble, batch, start, run.examples)
        clear(run.votes, end - start, 0.0)
        for member in range(len(ensemble.members.trees)):
            run_member(ensemble.members, member, run.examples[: end - start], scales, workspace)
            cast_votes(ensemble.members, member, run.votes, workspace.scores, end - start)
        finish_with_votes(batch.probabilities[start:end], run.votes)
        if progress.taught > taught_before and progress.taught % MEETING_PERIOD == 0:
            settle_scales(ensemble.inputs, batch.rows.shape[1])
            if policy.replaces_members:
                progress.drifts += replace_worst_on_drift(ensemble.members, policy.drift_confidence)
        start = end
    return ALL_VALID


@kernel
def _prepare_run(ensemble: Ensemble, batch: Batch, start: int, examples: Bytes) -> int:
    """Encode the rows up to the next meeting, or as many as fit, and return the row after them."""
    progress = _progress_at(ensemble.progress, 0)
    end = min(len(batch.rows), start + len(examples))
    for row in range(start, end):
        example = example_of(examples, row - start)
        encode_row(ensemble.inputs, batch.rows[row], example)
        start_with_prior(batch.probabilities[row], ensemble.class_weights, progress.total_weight)
        example.label = NO_LABEL
        label = batch.labels[row]
        progress.learned += label != NO_LABEL
        if label == NO_LABEL or batch.weights[row] == 0.0:
            continue
        weight = min(max(batch.weights[row], _LIGHTEST), _HEAVIEST)
        ensemble.class_weights[label] += weight
        progress.total_weight += weight
        learn_row(ensemble.inputs, batch.rows[row], label)
        if not example.is_blank:
            example.label, example.weight = label, weight
            progress.taught += 1
            if progress.taught % MEETING_PERIOD == 0:
                return row + 1
    return end
