"""Test-then-train over a batch: the one entry into the compiled code of Hoeffding trees.

Members meet after every 32nd example that they learn, counted from the start of the stream. Between
two meetings they share nothing that changes, so each takes the whole run while it is warm in cache,
on any thread, with exactly the result of going row by row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, kernel
from levbag_core.compiled.records import Bytes, Flag, Int32, Record, floats_at, locator
from levbag_core.ensemble import crew
from levbag_core.ensemble.adaboost import boost
from levbag_core.ensemble.members import Members, Workspace, method_at, run_member, state_of
from levbag_core.ensemble.renewal import check_for_drift, replace_worst_on_drift
from levbag_core.ensemble.votes import RUN_LENGTH, add_up, normalise
from levbag_core.ensemble.weighing import weigh_votes
from levbag_core.inputs.example import EXAMPLE_BYTES, column_count
from levbag_core.inputs.rows import settle_scales
from levbag_core.stages.intake import ALL_VALID, first_invalid, prepare_run
from levbag_core.stages.shared import Batch, Shared, policy_at, progress_at
from levbag_core.stages.verdict import conclude_run


class Agenda(Record):
    examples: Int32
    checks_drift: Flag


_agenda_at = locator(Agenda)


class Run(NamedTuple):
    """Room for the rows between two meetings."""

    agenda: Bytes  # one `Agenda`
    examples: Bytes  # [RUN_LENGTH, bytes]: an `Example` each
    answers: NDArray[np.float32]  # [members, classes, RUN_LENGTH]
    votes: NDArray[np.float32]  # [classes, RUN_LENGTH]


class Seat(NamedTuple):
    """One thread's place in a call."""

    crew: crew.Crew
    thread: int  # 0 for the caller's own
    threads: int
    workspace: Workspace


def new_run(members: int, features: int, classes: int) -> Run:
    return Run(
        np.zeros(Agenda.dtype.itemsize, np.uint8),
        np.empty((RUN_LENGTH, EXAMPLE_BYTES + 4 * column_count(features)), np.uint8),
        np.empty((members, max(classes, 2), RUN_LENGTH), np.float32),  # A code has two sides.
        np.empty((classes, RUN_LENGTH), np.float32),
    )


@entry_point
def run_batch(shared: Shared, members: Members, batch: Batch, run: Run, seat: Seat) -> int:
    """Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight."""
    if seat.thread > 0:
        round = crew.await_round(seat.crew, 0)
        while round != crew.DISMISSED:
            _run_members(shared, members, run, seat, round)
            round = crew.await_round(seat.crew, round)
        return ALL_VALID
    invalid = first_invalid(shared, batch)
    start = 0 if invalid == ALL_VALID else len(batch.rows)
    policy, agenda = policy_at(shared.policy, 0), _agenda_at(run.agenda, 0)
    while start < len(batch.rows):
        end, is_meeting = prepare_run(shared, batch, start, run.examples)
        agenda.examples, agenda.checks_drift = end - start, is_meeting and policy.replaces_members
        round = crew.begin_round(seat.crew)
        _run_members(shared, members, run, seat, round)
        crew.await_members(seat.crew, round, len(members.trees))
        if policy.weighs_votes:
            examples, ages = run.examples[: end - start], batch.ages[start:end]
            weigh_votes(members.weighing, examples, ages, run.answers, run.votes)
        else:
            add_up(run.answers, run.votes, end - start)
            if method_at(members.method, 0).boosts_mistakes:
                normalise(run.votes, end - start)
        conclude_run(shared, batch, start, end, run.votes)
        if is_meeting:
            settle_scales(shared.inputs, batch.rows.shape[1])
        if agenda.checks_drift:
            progress_at(shared.progress, 0).drifts += replace_worst_on_drift(
                members, len(run.votes)
            )
        start = end
    return invalid


@kernel
def _run_members(shared: Shared, members: Members, run: Run, seat: Seat, round: int) -> None:
    """Run those members that no other thread has claimed in this round."""
    policy, agenda = policy_at(shared.policy, 0), _agenda_at(run.agenda, 0)
    scales, method, finished = floats_at(shared.inputs.scales, 0), method_at(members.method, 0), 0
    for turn in range(len(members.trees)):
        member = crew.member_in_turn(turn, seat.thread, seat.threads, len(members.trees))
        if seat.threads == 1 or crew.claim(seat.crew, member, round):
            examples, answers = run.examples[: agenda.examples], run.answers[member]
            run_member(members, member, examples, scales, answers, len(run.votes), seat.workspace)
            if method.boosts_mistakes:
                boost(state_of(members, member), method, examples, answers, len(run.votes))
            if agenda.checks_drift:
                check_for_drift(members, member, policy.drift_confidence)
            finished += 1
    crew.report(seat.crew, finished)
