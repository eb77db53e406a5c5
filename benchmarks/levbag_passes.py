"""Test-then-train passes of levbag's learners over arrays, with the results of `levbag evaluate`.

`evaluate` spends most of its time on text and JSON, which ten million rows can't afford. Here too
the model meets each feature, category and class only when it first learns from it.
"""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.segments import Segment
from levbag_core.experts.served import Served
from levbag_core.generators import Stream
from levbag_core.generators.join import CyclingReader
from levbag_core.generators.stream import Batch
from levbag_core.inputs.categories import NO_CODE
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model, warm_up
from levbag_core.settings import Settings

SEGMENT_ROWS = 4000
_VOCABULARY_SHARE = 16  # The service keeps a sixteenth of max_memory from the model.


class _Steps(NamedTuple):
    """What the model is to do, in order. It predicts every row, and learns those with a label."""

    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    ages: NDArray[np.int32]  # labels learned since the row's first prediction
    slots: NDArray[np.intp]  # where the experts' answers wait for the label

    def part(self, start: int, end: int | None = None) -> "_Steps":
        return _Steps._make(column[start:end] for column in self)


def levbag_pass(
    stream: Stream,
    settings: Settings,
    delay: int = 0,
    clock: Callable[[], float] = time.process_time,
) -> Iterator[Segment]:
    """The labels that are still held back at the end are never learned, as they change no score."""
    warm_up(settings.recipe)
    model = _GrowingModel(stream, settings, clock, delay)
    held = np.empty((0, len(stream.features))), np.empty(0, np.int32)
    learned = 0
    for rows, labels in _renumbered(stream):
        started = model.seconds
        if delay:
            held = np.concatenate([held[0], rows]), np.concatenate([held[1], labels])
            due = max(len(held[1]) - delay, 0)
            ages = np.minimum(np.arange(learned, learned + due, dtype=np.int32), delay)
            slots = (learned + np.arange(len(held[1]))) % (delay + SEGMENT_ROWS)
            labeled = _Steps(held[0][:due], held[1][:due], ages, slots[:due])
            steps = _interleaved(rows, slots[-len(rows) :], labeled)
            predictions = model.run(steps)[steps.labels == NO_LABEL]
            held, learned = (held[0][due:], held[1][due:]), learned + due
        else:
            steps = _Steps(rows, labels, np.zeros_like(labels), np.arange(len(labels)))
            predictions = model.run(steps)
        correct = int((predictions == labels).sum())
        yield Segment(len(labels), correct, model.seconds - started, model.nbytes)


def baseline_pass(stream: Stream, delay: int = 0) -> Iterator[Segment]:
    """Always answers with the latest label that has been revealed."""
    recent = np.full(delay + 1, NO_LABEL, np.int32)
    for _, labels in _segments(stream):
        answers, recent = np.split(np.concatenate([recent, labels]), [len(labels)])
        yield Segment(len(labels), int((answers == labels).sum()), 0.0, 0)


def _interleaved(events: NDArray[np.float64], slots: NDArray[np.intp], due: _Steps) -> _Steps:
    """Each of the last events is followed by the learning of one of those that are due."""
    after = np.arange(len(events) - len(due.labels), len(events)) + 1
    return _Steps(
        np.insert(events, after, due.rows, axis=0),
        np.insert(np.full(len(events), NO_LABEL, np.int32), after, due.labels),
        np.insert(np.zeros(len(events), np.int32), after, due.ages),
        np.insert(slots, after, due.slots),
    )


def _segments(stream: Stream) -> Iterator[Batch]:
    supply = CyclingReader(stream)
    for start in range(0, stream.length, SEGMENT_ROWS):
        yield supply.take(min(SEGMENT_ROWS, stream.length - start))


def _renumbered(stream: Stream) -> Iterator[Batch]:
    """Categories and classes are numbered as they first appear."""
    classes: list[float] = []
    categories: dict[int, list[float]] = {
        column: [] for column, categorical in enumerate(stream.features.values()) if categorical
    }
    for rows, labels in _segments(stream):
        rows = rows.copy()
        for column, known in categories.items():
            rows[:, column], firsts = _codes(rows[:, column], known)
            rows[firsts, column] = NO_CODE  # A category gets its code after its first row.
        yield rows, _codes(labels.astype(np.float64), classes)[0].astype(np.int32)


def _codes(
    values: NDArray[np.float64], known: list[float]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each value's place in `known`, which grows, and where the new ones first appear."""
    distinct, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    firsts = np.sort(firsts[~np.isin(distinct, known) & ~np.isnan(distinct)])
    known += values[firsts].tolist()
    codes = np.array([np.nan if np.isnan(value) else known.index(value) for value in distinct])
    return codes.astype(np.float64)[places], firsts


class _GrowingModel:
    def __init__(
        self, stream: Stream, settings: Settings, clock: Callable[[], float], delay: int
    ) -> None:
        self._model = Model(settings, settings.memory_bytes // _VOCABULARY_SHARE)
        self._clock = clock
        self._is_prompt = delay == 0
        shape = delay + SEGMENT_ROWS, len(self._model.experts), len(stream.classes)
        self._served = np.full(shape, np.nan, np.float32)
        self._is_categorical = list(stream.features.values())
        names = list(stream.features)
        self._unmet = sorted(range(len(names)), key=names.__getitem__)
        self._columns: list[int] = []
        self.seconds = 0.0

    @property
    def nbytes(self) -> int:
        return self._model.nbytes

    def run(self, steps: _Steps) -> NDArray[np.intp]:
        """The class that was predicted at each step."""
        predictions = []
        while (at := self._first_novelty(steps)) is not None:
            served = steps.part(0, at + 1)
            labels = np.append(served.labels[:at], np.int32(NO_LABEL))
            predictions.append(self._run_known(served, labels))
            self._grow(steps.rows[at], steps.labels[at])
            self._run_known(steps.part(at, at + 1), steps.labels[at : at + 1], True)
            steps = steps.part(at + 1)
        return np.concatenate([*predictions, self._run_known(steps, steps.labels)])

    def _first_novelty(self, steps: _Steps) -> int | None:
        has_new_feature = ~np.isnan(steps.rows[:, self._unmet]).all(axis=1)
        is_novel = steps.labels >= self._model.n_classes
        is_novel |= has_new_feature & (steps.labels != NO_LABEL)
        return int(is_novel.argmax()) if is_novel.any() else None

    def _grow(self, row: NDArray[np.float64], label: int) -> None:
        if label == self._model.n_classes:
            self._model.add_class()
        for column in [column for column in self._unmet if not np.isnan(row[column])]:
            self._model.add_feature(self._is_categorical[column])
            self._unmet.remove(column)
            self._columns.append(column)

    def _run_known(
        self, steps: _Steps, labels: NDArray[np.int32], is_answered: bool = False
    ) -> NDArray[np.intp]:
        rows, weights = steps.rows.take(self._columns, axis=1), np.ones(len(steps.labels))
        is_late = (steps.labels != NO_LABEL) & (is_answered or not self._is_prompt)
        served = Served(self._served, steps.slots, is_late)
        started = self._clock()
        probabilities, _ = self._model.answer(rows, labels, weights, steps.ages, served=served)
        self.seconds += self._clock() - started
        if not self._model.n_classes:
            return np.full(len(rows), NO_LABEL, np.intp)
        return np.asarray(probabilities.argmax(axis=1))
