"""Served events as JSON rows: in the hand-over, and in format 1 of the journal and the store.

These shapes are a stored format: add fields at the end, with defaults, only.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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


class ExpertAnswers(msgspec.Struct, array_like=True, gc=False):
    """What each of the champion's experts said of one event."""

    experts: tuple[str, ...]
    probabilities: bytes  # little-endian float32[experts, the classes of the `Answer`]


class ServedEvent(Event, array_like=True, omit_defaults=True, gc=False):
    """An event and its answer. One without an answer is only a late label."""

    answer: Answer | None = None
    aggregate_inputs: dict[str, Value] | None = None
    by_expert: ExpertAnswers | None = None

    @property
    def is_consistent(self) -> bool:
        """Whether the experts have one probability for each of the answer's classes."""
        if (own := self.by_expert) is None:
            return True
        count = len(own.experts) * len((self.answer or _NO_ANSWER).probabilities)
        return len(own.experts) > 0 and len(own.probabilities) == count * _SINGLE.itemsize


_NO_ANSWER = Answer(None, {}, NEVER_ASKED)
_SINGLE = np.dtype("<f4")


def to_rows(batch: EventBatch) -> list[ServedEvent]:
    """With the champion's answers only."""
    own = (batch.answers or PredictionBatch.blank(len(batch))).champion
    learned, earlier = own.learned.tolist(), own.earlier.tolist()
    answers = map(Answer, own.predicted(), own.by_class(), learned, *[repeat(None)] * 2, earlier)
    columns = batch.ids, batch.features.rows(), batch.labels, batch.weights.tolist(), answers
    inputs = batch.aggregate_inputs.rows() if batch.aggregate_inputs else repeat(None)
    rows = list(map(ServedEvent, *columns, inputs, _expert_answers(own)))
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
        champion = _champions(rows[run])
        inputs = [row.aggregate_inputs or {} for row in rows[run]]
        yield replace(
            EventBatch.from_events(rows[run], np.arange(run.start, run.stop)),
            kinds=np.where(champion.is_given, RowKind.EVENT, RowKind.LABEL).astype(np.int8),
            answers=PredictionBatch(champion, challengers),
            aggregate_inputs=Table.from_rows(inputs) if any(inputs) else None,
        )


def _expert_answers(own: Predictions) -> Iterable[ExpertAnswers | None]:
    if own.by_expert is None:
        return repeat(None)
    values, is_known = own.by_expert.astype(_SINGLE), ~np.isnan(own.probabilities)
    rows = values if is_known.all() else map(np.compress, is_known, values, repeat(1))
    return [ExpertAnswers(own.experts, row.tobytes()) for row in rows]


def _champions(rows: Sequence[ServedEvent]) -> Predictions:
    answers = _predictions([row.answer or _NO_ANSWER for row in rows])
    places: defaultdict[tuple[tuple[str, ...], tuple[str, ...]], list[int]] = defaultdict(list)
    values: dict[int, bytes] = {}
    for at, row in enumerate(rows):
        if row.answer and row.by_expert:
            places[row.by_expert.experts, tuple(row.answer.probabilities)].append(at)
            values[at] = row.by_expert.probabilities
    if not (experts := tuple(dict.fromkeys(name for names, _ in places for name in names))):
        return answers
    by_expert = np.full((len(rows), len(experts), len(answers.classes)), np.nan, np.float32)
    columns = {name: place for place, name in enumerate(answers.classes)}
    for (names, classes), own in places.items():
        cells = np.ix_(own, list(map(experts.index, names)), [columns[name] for name in classes])
        flat = np.frombuffer(b"".join([values[at] for at in own]), _SINGLE)
        by_expert[cells] = flat.reshape(len(own), len(names), len(classes))
    return replace(answers, experts=experts, by_expert=by_expert)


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
