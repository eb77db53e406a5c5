"""Sends records through the decoder and the pipeline with no Kafka, and gives plain results."""

import json
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from levbag.batch.events import EventBatch, RowKind, objects
from levbag.codecs import outputs
from levbag.codecs.batch_decoder import BatchDecoder
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.config.schema import Sections
from levbag.features.raw_fields import RawFields
from levbag.journal.records import Counted, Flagged, Learned
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_aggregates, new_learner
from levbag.pipeline.pipeline import Pipeline
from levbag.snapshots.snapshot import digest
from levbag_core.learning.learner import STORED, Learner
from levbag_core.settings import Settings


class LateLabel(dict):
    """A record of the labels topic."""


@dataclass(frozen=True)
class Served:
    """The answer to one event."""

    prediction: str | None
    probabilities: dict[str, float]
    learned: int
    reasons: list | None
    challengers: dict[str, "Served"]  # by name


def answers_of(batch):
    """A `Served` for each row of a batch that has been predicted."""

    def rows(own, others):
        reasons = [None] * len(own) if own.reasons is None else own.reasons
        shadows = [{name: others[name][row] for name in others} for row in range(len(own))]
        columns = own.predicted(), own.by_class(), own.learned.tolist(), reasons, shadows
        return list(map(Served, *columns))

    challengers = batch.predictions.challengers.items()
    others = {key.partition("@")[0]: rows(own, {}) for key, own in challengers}
    return rows(batch.predictions.champion, others)


def served_by(evaluation):
    """Runs an `Evaluation`, and gives each event's id and answer."""
    batches = (result.served for result in evaluation.results())
    return [pair for batch in batches for pair in zip(batch.ids, answers_of(batch), strict=True)]


class LocalPipeline:
    """A decoder and models, as the service joins them."""

    def __init__(
        self, model=None, *, models=None, window=None, reasons=0, aggregates=None, **input
    ):
        """`model` has settings for a new model. `models` is a `ModelSet` to use instead."""
        self.input = models.input if models else InputConfig(**input)
        settings = Settings(**{"members": 3, **(model or {})})
        self.models = models or ModelSet(new_learner(settings, self.input, window), self.input)
        if aggregates:
            wanted = Sections(aggregates=aggregates).definitions
            self.models.aggregates = new_aggregates(wanted, "1MiB")
        history = self.models.aggregates
        self._raw_fields = RawFields(self.input, history.layout.definitions if history else ())
        self.reasons = reasons
        self.results = []  # the pipeline's own, from the latest call
        self._decoder = BatchDecoder(Decoder(self.input, kept=self._raw_fields.fields))

    @property
    def learner(self):
        return self.models.champion

    def decode(self, records, key=None, time=0):
        values = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in records]
        is_label = np.array([isinstance(one, LateLabel) for one in records])
        kinds = np.where(is_label, RowKind.LABEL, RowKind.EVENT).astype(np.int8)
        batches = self._decoder.decode(values, [key] * len(values), np.arange(len(values)))
        stamped = (replace(b, kinds=kinds[b.sources], times=b.times + time) for b in batches)
        return list(map(self._raw_fields.read, stamped))

    def send(self, *records, key=None, check=None):
        """For each record its `Served`, or the `BadEvent`."""
        return self.process(self.decode(records, key), len(records), check=check)

    def process(self, batches, count, join=None, check=None):
        """The same for `count` records that are decoded. A late label that is taken gives None."""
        pipeline, found = Pipeline(self.models, join, self.reasons), {}
        self.results = [result for batch in batches for result in pipeline.process(batch, check)]
        for part in (*batches, *self.results):
            found.update(part.refusals)
        for result in self.results:
            found.update(zip(result.served.sources, answers_of(result.served), strict=True))
        return [found.get(source) for source in range(count)]

    def published(self, record):
        """The key and value of the prediction for the one event that was sent last."""
        (served,) = (result.served for result in self.results)
        (key,) = outputs.prediction_keys(served.ids.tolist(), [record])
        return key, *outputs.as_json(outputs.predictions(served, [record], "m", 1))

    def hold(self, *records):
        """Predicts events whose labels will come later. Give the result to `reveal`."""
        self.send(*records)
        return EventBatch.concatenate([result.served for result in self.results])

    def reveal(self, held, labels):
        """Learns events that were predicted earlier, and scores those answers."""
        self.process([replace(held, labels=objects(labels))], 0)
        assert not any(result.refusals for result in self.results)

    def replay(self, results):
        """Learns as a standby does, from the journal record of another pipeline's results."""
        encoded = msgspec.msgpack.encode(Learned.of(result.learned for result in results))
        for batch in msgspec.msgpack.decode(encoded, type=Learned).batches():
            self.models.run(batch, np.full(len(batch), STORED))
        for counted in filter(None, (result.counted for result in results)):
            encoded = msgspec.msgpack.encode(Counted.of(counted))
            record = msgspec.msgpack.decode(encoded, type=Counted)
            self.models.aggregates.count(record.occurrences())
        for flags in (one for result in results for one in result.flags.items()):
            encoded = msgspec.msgpack.encode(Flagged.of(*flags))
            record = msgspec.msgpack.decode(encoded, type=Flagged)
            self.models.flaggers[record.model].count(record.answers())

    def restore(self, state=None, **types):
        """Replaces the model by one from its export. `types` are declared anew."""
        declared = self.input.declared | types
        self.models.champion = Learner.restore(state or self.learner.export(), declared)

    def digest(self):
        return digest(self.learner.export())
