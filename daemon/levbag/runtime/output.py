"""What one transaction will publish, and what is counted once it has."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from levbag.batch.events import EventBatch
from levbag.config.schema import CHAMPION, Config
from levbag.kafka.writer import Outgoing
from levbag.models.model_set import ModelSet
from levbag.observability.metrics import Metrics
from levbag.observability.warnings import RecordCounts
from levbag_core.encoding.values import class_key
from levbag_core.learning.learner import Learner
from levbag_core.learning.predictions import Predictions


@dataclass
class Output:
    """One transaction's predictions, dead letters and counts. All take effect at the commit."""

    models: ModelSet
    predictions: list[Outgoing] = field(default_factory=list)
    dead_letters: list[Outgoing] = field(default_factory=list)
    nbytes: int = 0  # of the records read, these, and whatever else the commit will carry
    labels: Counter[str | None] = field(default_factory=Counter)  # from the input topics
    refusals: Counter[str] = field(default_factory=Counter)  # by reason
    unlearned: Counter[str] = field(default_factory=Counter)  # by reason, from the hand-over
    tombstones: int = 0
    featureless: int = 0

    def __post_init__(self) -> None:
        self._answers: list[Predictions] = []
        self._times = [np.empty(0, np.int64)]
        others = {name: one.learner for name, one in self.models.challengers.items()}
        self._learners = {CHAMPION: self.models.champion, **others}
        self._before = {name: _totals(learner) for name, learner in self._learners.items()}

    def add_predictions(self, served: EventBatch, bytes_each: int) -> None:
        """Their records are a `Publisher`'s to add."""
        self._answers.append(replace(served.predictions.champion, experts=(), by_expert=None))
        self._times.append(served.times)
        self.nbytes += len(served) * bytes_each
        if served.copied is not None:
            self.nbytes += sum(one.nbytes for one in served.copied)

    @property
    def published(self) -> RecordCounts:
        return RecordCounts(len(self.predictions), len(self.dead_letters), self.featureless)

    def by_topic(self, config: Config) -> dict[str, list[Outgoing]]:
        return {
            config.predictions_topic: self.predictions,
            config.dead_letter_topic: self.dead_letters,
        }

    def count(self, metrics: Metrics) -> None:
        """Call it once the transaction is committed."""
        metrics.featureless.inc(self.featureless)
        counters = metrics.evaluated, metrics.correct, metrics.drifts, metrics.lacked_room
        for name, learner in self._learners.items():
            gains = _totals(learner) - self._before[name]
            for counter, gain in zip((*counters, metrics.learned), gains.tolist(), strict=True):
                counter.labels(metrics.model, name).inc(gain)
        for reason, count in self.refusals.items():
            metrics.dead_letters.labels(metrics.model, reason).inc(count)
        for reason, count in self.unlearned.items():
            metrics.unlearned.labels(metrics.model, reason).inc(count)
        metrics.tombstones.inc(self.tombstones)
        times = np.concatenate(self._times)
        metrics.latency.observe(np.maximum(time.time() - times[times > 0] / 1000, 0))
        self._count_labels(metrics)
        if self._answers:
            self._count_answers(metrics, Predictions.concatenate(self._answers))
        metrics.predictions.inc(len(self.predictions))

    def _count_labels(self, metrics: Metrics) -> None:
        """Every spelling of a class counts under the model's name for it."""
        champion = self.models.champion
        for label, count in self.labels.items():
            if label is None:
                continue
            if (number := champion.encoder.class_of(label)) is None:
                metrics.labels.add_unlearned(class_key(label), label, count)
            else:
                metrics.labels.add(champion.schema.classes[number], count)

    def _count_answers(self, metrics: Metrics, answers: Predictions) -> None:
        """A `null` prediction has no class and no score."""
        answers = answers.take((answers.choices >= 0).nonzero()[0])
        for choice, count in zip(*np.unique(answers.choices, return_counts=True), strict=True):
            metrics.predicted.add(answers.classes[choice], int(count))
        if len(answers) and (positive := self.models.champion.positive_class()) is not None:
            metrics.score.observe(answers.against([positive], np.zeros(len(answers), np.int32))[1])


def _totals(learner: Learner) -> np.typing.NDArray[np.int64]:
    tally = learner.tally
    return np.array(
        [tally.evaluated, tally.correct, learner.drifts, tally.lacked_room, tally.learned]
    )
