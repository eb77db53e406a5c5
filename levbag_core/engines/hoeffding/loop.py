"""Test-then-train over a batch: the one entry into the compiled code of Hoeffding trees.

Members synchronise after every 32nd example that they learn, counted from the start of the stream.
Between two sync points they share nothing that changes, so each takes the whole run while it is
warm in cache, on any thread, with exactly the result of going row by row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, kernel
from levbag_core.compiled.records import Bytes, CStruct, Flag, Int32, floats_at, locator
from levbag_core.engines.hoeffding import parallel
from levbag_core.engines.hoeffding.adaboost import boost
from levbag_core.engines.hoeffding.drift_reset import check_for_drift, replace_worst_on_drift
from levbag_core.engines.hoeffding.members import (
    Members,
    Workspace,
    options_at,
    run_member,
    state_of,
)
from levbag_core.engines.hoeffding.vote_weights import weigh_votes
from levbag_core.engines.postprocess import postprocess_run
from levbag_core.engines.preprocess import ALL_VALID, first_invalid, preprocess_run
from levbag_core.engines.shared import RowBatch, SharedState, counters_at, policy_at
from levbag_core.engines.votes import RUN_LENGTH, add_up, normalise
from levbag_core.inputs.example import EXAMPLE_BYTES, column_count
from levbag_core.inputs.rows import update_scales
from levbag_core.tree.walk import transpose


class RunHeader(CStruct):
    """What the calling thread tells the others about the current run."""

    examples: Int32
    checks_drift: Flag


_header_at = locator(RunHeader)


class HoeffdingRun(NamedTuple):
    """Buffers for one run of examples."""

    header: Bytes  # one `RunHeader`
    examples: Bytes  # [RUN_LENGTH, bytes]: an `Example` each
    columns: NDArray[np.float32]  # [columns, RUN_LENGTH]: see `transpose`
    answers: NDArray[np.float32]  # [members, classes, RUN_LENGTH]
    votes: NDArray[np.float32]  # [classes, RUN_LENGTH]


class MemberThread(NamedTuple):
    """One of the threads that run the members during a call."""

    counters: parallel.Counters
    thread: int  # 0 for the caller's own
    threads: int
    workspace: Workspace


def new_run(members: int, features: int, classes: int) -> HoeffdingRun:
    return HoeffdingRun(
        np.zeros(RunHeader.dtype.itemsize, np.uint8),
        np.empty((RUN_LENGTH, EXAMPLE_BYTES + 4 * column_count(features)), np.uint8),
        np.zeros((column_count(features), RUN_LENGTH), np.float32),
        np.empty((members, max(classes, 2), RUN_LENGTH), np.float32),  # A code has two sides.
        np.empty((classes, RUN_LENGTH), np.float32),
    )


@entry_point
def run_batch(
    shared: SharedState, members: Members, batch: RowBatch, run: HoeffdingRun, worker: MemberThread
) -> int:
    """Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight."""
    if worker.thread > 0:
        round = parallel.await_round(worker.counters, 0)
        while round != parallel.STOP:
            _run_members(shared, members, run, worker, round)
            round = parallel.await_round(worker.counters, round)
        return ALL_VALID
    invalid = first_invalid(shared, batch)
    start = 0 if invalid == ALL_VALID else len(batch.rows)
    policy, header = policy_at(shared.policy, 0), _header_at(run.header, 0)
    while start < len(batch.rows):
        end, is_sync_point = preprocess_run(shared, batch, start, run.examples)
        header.examples, header.checks_drift = (
            end - start,
            is_sync_point and policy.replaces_members,
        )
        transpose(run.examples[: end - start], run.columns)
        round = parallel.begin_round(worker.counters)
        _run_members(shared, members, run, worker, round)
        parallel.await_members(worker.counters, round, len(members.trees))
        if policy.weighs_votes:
            examples, ages = run.examples[: end - start], batch.ages[start:end]
            weigh_votes(members.vote_weights, examples, ages, run.answers, run.votes)
        else:
            add_up(run.answers, run.votes, end - start)
            if options_at(members.options, 0).boosts_mistakes:
                normalise(run.votes, end - start)
        postprocess_run(shared, batch, start, end, run.votes)
        if is_sync_point:
            update_scales(shared.inputs, batch.rows.shape[1])
        if header.checks_drift:
            counters_at(shared.counters, 0).drifts += replace_worst_on_drift(
                members, len(run.votes)
            )
        start = end
    return invalid


@kernel
def _run_members(
    shared: SharedState, members: Members, run: HoeffdingRun, worker: MemberThread, round: int
) -> None:
    """Run those members that no other thread has claimed in this round."""
    policy, header = policy_at(shared.policy, 0), _header_at(run.header, 0)
    scales, options = floats_at(shared.inputs.scales, 0), options_at(members.options, 0)
    classes, finished = len(run.votes), 0
    # Every other round runs backwards, to begin with the members that are still in cache.
    # AdaBoost's members must keep their order.
    count, is_reversed = len(members.trees), round % 2 == 0 and not options.boosts_mistakes
    for turn in range(count):
        member = parallel.member_in_turn(turn, worker.thread, worker.threads, count, is_reversed)
        if worker.threads == 1 or parallel.claim(worker.counters, member, round):
            examples, answers = run.examples[: header.examples], run.answers[member]
            run_member(
                members, member, examples, run.columns, scales, answers, classes, worker.workspace
            )
            if options.boosts_mistakes:
                boost(state_of(members, member), options, examples, answers, classes)
            if header.checks_drift:
                check_for_drift(members, member, policy.drift_confidence)
            finished += 1
    parallel.report(worker.counters, finished)
