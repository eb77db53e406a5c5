"""One transaction's work: from records to predictions, dead letters and facts."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from levbag.config.schema import Config
from levbag.events import outputs
from levbag.events.decoder import Decoder
from levbag.events.event import BadEvent, Event
from levbag.events.learner import Learner
from levbag.kafka.reader import Record
from levbag.kafka.writer import Outgoing
from levbag.monitoring.logs import Throttle
from levbag.monitoring.monitor import Monitor
from levbag.service.facts import Fact, Learned

_log = logging.getLogger(__name__)


@dataclass
class Desk:
    """What every turn of a leader uses."""

    config: Config
    decoder: Decoder
    dead_letter_bytes: int
    throttle: Throttle = field(default_factory=lambda: Throttle(10))


class Turn:
    def __init__(self, desk: Desk, learner: Learner, generation: int) -> None:
        self._desk = desk
        self._learner = learner
        self._generation = generation
        self._before = _totals(learner)
        self._predictions: list[Outgoing] = []
        self._dead_letters: list[Outgoing] = []
        self._learned: list[Event] = []
        self._timestamps: list[int] = []
        self._refusals: Counter[str] = Counter()
        self._tombstones = 0
        self.nbytes = 0  # taken in and to be sent, roughly

    def take(self, records: list[Record]) -> None:
        decode, serve = self._desk.decoder.decode, self._learner.serve
        served = []
        for record in records:
            if record.value is None:
                self._tombstones += 1
                continue
            self.nbytes += len(record.value)
            try:
                event = decode(record.value, record.key)
                serve(event)
            except BadEvent as refusal:
                self._refuse(record, refusal)
                continue
            served.append((record, event))
            if event.label is not None:
                self._learned.append(event)
        self._learner.flush()
        self._answer(served)

    def _answer(self, served: list[tuple[Record, Event]]) -> None:
        name, generation = self._desk.config.name, self._generation
        predictions = [
            outputs.prediction(event, record.key, _source(record), name, generation)
            for record, event in served
        ]
        self._predictions += predictions
        self._timestamps += [record.timestamp for record, _ in served]
        self.nbytes += sum([len(value) for _, value in predictions])

    def _refuse(self, record: Record, refusal: BadEvent) -> None:
        desk, source = self._desk, _source(record)
        self._refusals[refusal.reason.value] += 1
        self._dead_letters.append(
            outputs.dead_letter(
                record.key, record.value or b"", source, refusal, desk.dead_letter_bytes
            )
        )
        if desk.throttle.allows(refusal.reason):
            where = f"{record.topic}[{record.partition}]@{record.offset}"
            _log.warning(
                "Refused a record; more of its kind are counted, and logged only now and then",
                extra={"reason": refusal.reason.value, "detail": refusal.detail, "record": where},
            )

    @property
    def facts(self) -> list[Fact]:
        return [Learned(self._learned)] if self._learned else []

    @property
    def records(self) -> dict[str, list[Outgoing]]:
        config = self._desk.config
        return {
            config.predictions_topic: self._predictions,
            config.dead_letter_topic: self._dead_letters,
        }

    def count(self, monitor: Monitor) -> None:
        """Call it once the turn is committed."""
        metrics = monitor.metrics
        counters = (
            metrics.evaluated,
            metrics.correct,
            metrics.drifts,
            metrics.featureless,
            metrics.learned,
        )
        for counter, now, then in zip(counters, _totals(self._learner), self._before, strict=True):
            counter.inc(now - then)
        for reason, count in self._refusals.items():
            metrics.dead_letters.labels(metrics.model, reason).inc(count)
        metrics.tombstones.inc(self._tombstones)
        sent = np.array(self._timestamps, np.float64) / 1000
        metrics.latency.observe(np.maximum(time.time() - sent[sent > 0], 0))
        metrics.predictions.inc(len(self._predictions))
        monitor.predictions += len(self._predictions)


def _totals(learner: Learner) -> tuple[int, ...]:
    tally = learner.tally
    return tally.evaluated, tally.correct, learner.drifts, learner.featureless, tally.learned


def _source(record: Record) -> outputs.Source:
    return outputs.Source(record.topic, record.partition, record.offset)
