"""One transaction's work: from records to predictions, dead letters and facts."""

import logging
import time
from collections import Counter

import numpy as np

from levbag.batch.event import Event, Served
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs import outputs
from levbag.codecs.prediction_size import PredictionSize
from levbag.config.schema import CHAMPION
from levbag.events.learner import Learner
from levbag.join.intake import Intake
from levbag.kafka.reader import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER, Record
from levbag.kafka.writer import Outgoing
from levbag.observability.metrics import Metrics
from levbag.runtime.class_counts import count_labels, count_predictions
from levbag.runtime.desk import Desk

_log = logging.getLogger(__name__)
_SCHEMA_HEADER_BYTES = 256  # at most


class Turn:
    """Takes records, and holds what they lead to until the transaction is committed."""

    def __init__(self, desk: Desk, learner: Learner, intake: Intake, generation: int) -> None:
        self._desk = desk
        self._learner = learner
        self._intake = intake
        self._generation = generation
        self._flush = learner.flush
        self._before = totals(learner)
        self._featureless = learner.featureless
        learner.reasons = desk.config.output.reasons
        desk.drift.follow(learner.feature_types)
        self._size = PredictionSize(
            learner.schema,
            desk.config.name,
            max(desk.config.topics.events, key=len),
            learner.reasons,
            desk.prediction_bytes,
        )
        self._predictions: list[Outgoing] = []
        self._answers: list[Served] = []
        self._labels: list[str] = []  # from the input topics: a scorer counts those it hands over
        self._dead_letters: list[Outgoing] = []
        self._timestamps: list[int] = []
        self._refusals: Counter[str] = Counter()
        self._unlearned: Counter[str] = Counter()
        self._tombstones = 0
        self.nbytes = 0  # taken in and to be sent, roughly

    def take(self, records: list[Record]) -> None:
        decoded = self._decode(records)
        self._intake.expect(event for _, event in decoded if isinstance(event, Event))
        take, label_topics = self._intake.take, self._desk.label_topics
        check_size, inline = self._size.check_event, self._desk.has_inline_labels
        served = []
        for record, event in decoded:
            if isinstance(event, BadEvent):
                self._refuse(record, event)
                continue
            label, is_label = event.label, record.topic in label_topics  # `take` may detach it.
            try:
                if not (is_label or (inline and label is not None)):
                    check_size(event, record.key)
                if label is not None:
                    self._size.check_label(label)
                if take(event, record.timestamp, is_label):
                    served.append((record, event))
                if label is not None:
                    self._labels.append(label)
            except BadEvent as refusal:
                self._refuse(record, refusal)
        self._flush()
        self._answer(served)
        self._desk.drift.observe([event for _, event in served])

    def _decode(self, records: list[Record]) -> list[tuple[Record, Event | BadEvent]]:
        decoders, as_json = self._desk.decoders, self._desk.as_json
        decoded: list[tuple[Record, Event | BadEvent]] = []
        for record in records:
            if record.value is None:
                self._tombstones += 1
                continue
            self.nbytes += len(record.value)
            try:
                if as_json is None:
                    event = decoders[record.topic](record.value, record.key)
                else:
                    value, key = as_json(record)
                    self.nbytes += max(len(value) - len(record.value), 0)
                    event = decoders[record.topic](value, key)
                decoded.append((record, event))
            except Tombstone:
                self._tombstones += 1
            except BadEvent as refusal:
                # A copy, as the original's traceback would hold on to this whole frame.
                decoded.append((record, BadEvent(refusal.reason, refusal.detail)))
        return decoded

    def _answer(self, served: list[tuple[Record, Event]]) -> None:
        name, generation = self._desk.config.name, self._generation
        predictions = [
            outputs.prediction(event, record.key, _source(record), name, generation)
            for record, event in served
        ]
        self._predictions += predictions
        self._answers += [event.served for _, event in served if event.served is not None]
        self._timestamps += [record.timestamp for record, _ in served]
        self.nbytes += sum([len(value) for _, value in predictions])

    def _refuse(self, record: Record, refusal: BadEvent) -> None:
        desk, source = self._desk, _source(record)
        self._refusals[refusal.reason.value] += 1
        value, headers = record.value or b"", _schema_headers(record)
        self._dead_letters.append(
            outputs.dead_letter(record.key, value, source, refusal, desk.dead_letter_bytes, headers)
        )
        if desk.throttle.allows(refusal.reason):
            where = f"{record.topic}[{record.partition}]@{record.offset}"
            _log.warning(
                "Refused a record; more of its kind are counted, and logged only now and then",
                extra={"reason": refusal.reason.value, "detail": refusal.detail, "record": where},
            )

    def give_up(self, refusal: BadEvent) -> None:
        """For an event that has had its prediction, and so can't become a dead letter."""
        self._unlearned[refusal.reason.value] += 1
        if self._desk.throttle.allows(f"unlearned {refusal.reason}"):
            _log.warning(
                "Cannot learn what a scorer took; more of its kind are counted, and seldom logged",
                extra={"reason": refusal.reason.value, "detail": refusal.detail},
            )

    @property
    def records(self) -> dict[str, list[Outgoing]]:
        config = self._desk.config
        return {
            config.predictions_topic: self._predictions,
            config.dead_letter_topic: self._dead_letters,
        }

    @property
    def published(self) -> tuple[int, int]:
        return len(self._predictions), len(self._dead_letters)

    def count(self, metrics: Metrics) -> None:
        """Call it once the turn is committed."""
        metrics.featureless.inc(self._learner.featureless - self._featureless)
        count_learning(metrics, CHAMPION, self._learner, self._before)
        for reason, count in self._refusals.items():
            metrics.dead_letters.labels(metrics.model, reason).inc(count)
        for reason, count in self._unlearned.items():
            metrics.unlearned.labels(metrics.model, reason).inc(count)
        metrics.tombstones.inc(self._tombstones)
        sent = np.array(self._timestamps, np.float64) / 1000
        metrics.latency.observe(np.maximum(time.time() - sent[sent > 0], 0))
        count_labels(metrics, self._learner.schema.classes, self._labels)
        count_predictions(metrics, self._learner, self._answers)
        metrics.predictions.inc(len(self._predictions))


def totals(learner: Learner) -> tuple[int, ...]:
    tally = learner.tally
    return tally.evaluated, tally.correct, learner.drifts, tally.learned


def count_learning(
    metrics: Metrics, contender: str, learner: Learner, before: tuple[int, ...]
) -> None:
    counters = metrics.evaluated, metrics.correct, metrics.drifts, metrics.learned
    for counter, now, then in zip(counters, totals(learner), before, strict=True):
        counter.labels(metrics.model, contender).inc(now - then)


def _schema_headers(record: Record) -> outputs.Headers:
    """Without them, nobody could read a dead letter whose schema id is not in its bytes."""
    headers = dict(record.headers or ())
    names = (KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER)
    return [(name, headers[name][:_SCHEMA_HEADER_BYTES]) for name in names if headers.get(name)]


def _source(record: Record) -> outputs.Source:
    return outputs.Source(record.topic, record.partition, record.offset)
