"""How a learner fared along its source: the numbers behind the plots."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Event
from levbag.events.learner import Learner
from levbag_core.encoding.values import class_key

_POINTS = 200
_EVENTS_PER_PROBE = 64
_MOST_MEMBERS = 50  # Their pairs already fill a diagram.
_UNKNOWN_CLASS = -2  # Not even a member that gives no answer, -1, is right about it.


class Point(NamedTuple):
    """Totals since the start."""

    events: int
    evaluated: int
    correct: int
    seconds: float
    model_bytes: int


class Pairs(NamedTuple):
    """A kappa-error diagram: for each pair of members, how they agree and their mean error."""

    kappa: NDArray[np.float64]
    error: NDArray[np.float64]


class Trace(NamedTuple):
    points: list[Point]
    pairs: Pairs


class Tracer:
    """An evaluation's `Watcher`. In the second half, it has each member predict the next events."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._step = max(rows // _POINTS, 1)
        self._at = -1
        self._points: list[Point] = []
        self._truths: list[int] = []
        self._answers: list[NDArray[np.int32]] = []

    def is_due(self) -> bool:
        self._at += 1
        return self._at > 0 and self._at % self._step == 0

    def look(self, learner: Learner, upcoming: Iterator[Event]) -> None:
        self._mark(learner, self._at)
        events = islice(upcoming, min(self._step, _EVENTS_PER_PROBE))
        labeled = [event for event in events if event.label is not None]
        if labeled and learner.learned and 2 * self._at >= self._rows:
            classes = {class_key(name): index for index, name in enumerate(learner.classes)}
            self._answers.append(learner.member_predictions(labeled)[:, :_MOST_MEMBERS])
            self._truths += [
                classes.get(class_key(event.label or ""), _UNKNOWN_CLASS) for event in labeled
            ]

    def finish(self, learner: Learner) -> Trace:
        self._mark(learner, self._rows)
        answers = np.concatenate(self._answers or [np.empty((0, 0), np.int32)])
        return Trace(self._points, member_pairs(answers, np.array(self._truths, np.int32)))

    def _mark(self, learner: Learner, events: int) -> None:
        learner.flush()
        tally = learner.tally
        self._points.append(
            Point(events, tally.evaluated, tally.correct, learner.model_seconds, learner.nbytes)
        )


def member_pairs(answers: NDArray[np.int32], truths: NDArray[np.int32]) -> Pairs:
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
    return Pairs(kappa, (errors[first] + errors[second]) / 2)
