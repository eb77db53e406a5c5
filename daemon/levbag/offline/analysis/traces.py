"""How a learner fared along its source: the numbers behind the plots."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.models.model_set import ModelSet
from levbag_core.aggregates.aggregates import Occurrences
from levbag_core.encoding.table import Table

_POINTS = 200
_EVENTS_PER_PROBE = 64
_MOST_MEMBERS = 50  # Their pairs already fill a diagram.
_UNKNOWN_CLASS = -2  # Not even a member that gives no answer, -1, is right about it.


class TracePoint(NamedTuple):
    """A learner's totals from the start of a run up to some event."""

    events: int
    evaluated: int
    correct: int
    seconds: float
    model_bytes: int


class MemberPairs(NamedTuple):
    """A kappa-error diagram: for each pair of members, how they agree and their mean error."""

    kappa: NDArray[np.float64]
    error: NDArray[np.float64]


class Trace(NamedTuple):
    """One run's progress along its source, and the diversity of its members."""

    points: list[TracePoint]
    pairs: MemberPairs


class Tracer:
    """Records a `Trace` during an evaluation. It tries each member on the second half's events."""

    def __init__(self, models: ModelSet, rows: int) -> None:
        self._learner, self._aggregates, self._rows = models.champion, models.aggregates, rows
        step = max(rows // _POINTS, 1)
        self.stops = range(step, rows, step)
        self._points: list[TracePoint] = []
        self._truths: list[int] = []
        self._answers: list[NDArray[np.int32]] = []

    def look(self, rows: int, upcoming: EventBatch) -> None:
        self._mark(rows)
        probe = upcoming.take(np.flatnonzero(upcoming.has_label[:_EVENTS_PER_PROBE]))
        has_members = self._learner.model.recipe.has_trees and self._learner.learned
        if len(probe) and has_members and 2 * rows >= self._rows:
            self._answers.append(
                self._learner.member_predictions(self._features(probe))[:, :_MOST_MEMBERS]
            )
            classes = map(self._learner.encoder.class_of, probe.labels)
            self._truths += [_UNKNOWN_CLASS if number is None else number for number in classes]

    def _features(self, probe: EventBatch) -> Table:
        """With the aggregates as they are now. Reading them changes nothing."""
        if self._aggregates is None or probe.aggregate_inputs is None:
            return probe.features
        events = Occurrences(probe.aggregate_inputs, np.full(len(probe), None))
        computed = self._aggregates.run(events, is_counted=np.zeros(len(probe), np.bool_))
        return probe.features.with_numbers(computed)

    def finish(self) -> Trace:
        self._mark(self._rows)
        answers = np.concatenate(self._answers or [np.empty((0, 0), np.int32)])
        return Trace(self._points, member_pairs(answers, np.array(self._truths, np.int32)))

    def _mark(self, events: int) -> None:
        learner, tally = self._learner, self._learner.tally
        self._points.append(
            TracePoint(
                events, tally.evaluated, tally.correct, learner.model_seconds, learner.nbytes
            )
        )


def member_pairs(answers: NDArray[np.int32], truths: NDArray[np.int32]) -> MemberPairs:
    """Cohen's kappa of each two columns of `answers`, int32[events, members], and their error."""
    first, second = np.triu_indices(answers.shape[1], k=1)
    observed, by_chance = np.zeros((2, len(first)))
    for answer in np.unique(answers):
        gave = (answers == answer).astype(np.float64)
        shares = gave.mean(axis=0)
        observed += (gave.T @ gave)[first, second] / len(answers)
        by_chance += shares[first] * shares[second]
    # Two members that only ever give one and the same answer agree fully.
    kappa = np.divide(
        observed - by_chance, 1 - by_chance, out=np.ones(len(first)), where=by_chance < 1
    )
    errors = (answers != truths[:, None]).sum(axis=0) / max(len(answers), 1)
    return MemberPairs(kappa, (errors[first] + errors[second]) / 2)
