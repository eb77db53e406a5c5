"""Served events as JSON rows: in the hand-over, and in format 1 of the journal and the store.

These shapes are a stored format: add fields at the end, with defaults, only.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat

import msgspec
import numpy as np

from levbag.batch.event import Event
from levbag.batch.events import EventBatch, RowKind
from levbag.batch.predictions import PredictionBatch
from levbag_core.encoding.table import Table, runs_that_fit
from levbag_core.encoding.values import Value
from levbag_core.learning.predictions import NEVER_ASKED, NO_CHOICE, Predictions


class Answer(msgspec.Struct, array_like=True, gc=False):
    """One row of `Predictions`."""

    prediction: str | None
    probabilities: dict[str, float]
    learned: int
    challengers: "dict[str, Answer] | None" = None
    unused: None = None
    earlier: int = 0


class ServedEvent(Event, array_like=True, omit_defaults=True, gc=False):
    """An event and its answer. One without an answer is only a late label."""

    answer: Answer | None = None
    aggregate_inputs: dict[str, Value] | None = None


_NO_ANSWER = Answer(None, {}, NEVER_ASKED)


def to_rows(batch: EventBatch) -> list[ServedEvent]:
    """With the champion's answers only."""
    own = (batch.answers or PredictionBatch.blank(len(batch))).champion
    learned, earlier = own.learned.tolist(), own.earlier.tolist()
    answers = map(Answer, own.predicted(), own.by_class(), learned, *[repeat(None)] * 2, earlier)
    columns = batch.ids, batch.features.rows(), batch.labels, batch.weights.tolist(), answers
    inputs = batch.aggregate_inputs.rows() if batch.aggregate_inputs else repeat(None)
    rows = list(map(ServedEvent, *columns, inputs))
    for at in (batch.kinds == RowKind.LABEL).nonzero()[0]:
        rows[at] = ServedEvent(rows[at].id, {}, rows[at].label)
    return rows


def to_batches(rows: Sequence[ServedEvent]) -> Iterator[EventBatch]:
    """Their `sources` are places in `rows`."""
    for run in runs_that_fit([row.features for row in rows]):
        answers = [row.answer or _NO_ANSWER for row in rows[run]]
        others = [answer.challengers or {} for answer in answers]
        challengers = {
            key: _predictions([each.get(key, _NO_ANSWER) for each in others])
            for key in dict.fromkeys(key for each in others for key in each)
        }
        champion = _predictions(answers)
        inputs = [row.aggregate_inputs or {} for row in rows[run]]
        yield replace(
            EventBatch.from_events(rows[run], np.arange(run.start, run.stop)),
            kinds=np.where(champion.is_given, RowKind.EVENT, RowKind.LABEL).astype(np.int8),
            answers=PredictionBatch(champion, challengers),
            aggregate_inputs=Table.from_rows(inputs) if any(inputs) else None,
        )


def _predictions(answers: list[Answer]) -> Predictions:
    classes = tuple(dict.fromkeys(name for answer in answers for name in answer.probabilities))
    places: dict[str | None, int] = {name: place for place, name in enumerate(classes)}
    shares = [list(map(answer.probabilities.get, classes)) for answer in answers]
    return Predictions(
        classes,
        np.array(shares, np.float64).reshape(len(answers), len(classes)),
        np.array([places.get(answer.prediction, NO_CHOICE) for answer in answers], np.int32),
        np.array([answer.learned for answer in answers], np.int64),
        np.array([answer.earlier for answer in answers], np.int64),
    )
