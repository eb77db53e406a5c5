"""From a read of Kafka records, through the pipeline, to predictions and dead letters."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from operator import attrgetter

from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs import outputs
from levbag.codecs.prediction_size import PredictionSize
from levbag.codecs.record_decoder import RecordDecoder
from levbag.config.schema import Config
from levbag.kafka.reader import Record, value_bytes
from levbag.kafka.writer import Writer
from levbag.models.current import CurrentModels
from levbag.observability.input_drift import InputDrift
from levbag.observability.logs import Throttle
from levbag.pipeline.pipeline import Pipeline, Result
from levbag.runtime.output import Output
from levbag.runtime.publisher import Publisher
from levbag.runtime.yielding import Yielder
from levbag_core.features.computed import time_features

_log = logging.getLogger(__name__)
_READS_UNTIL_BYTES = 24 * 1024 * 1024  # A transaction that holds this much reads no more,
_STOPS_AT_BYTES = 32 * 1024 * 1024  # and at this much it leaves the rest of a read to the next.


class ProcessorSetup:
    """What outlasts each `Processor`: the config, the codecs, size limits and input drift."""

    def __init__(
        self,
        config: Config,
        decoder: RecordDecoder,
        largest_record: Callable[[str], int],
        serialize: outputs.Serializer = outputs.as_json,
        yielder: Yielder | None = None,
    ) -> None:
        self.yielder = yielder or Yielder(CurrentModels())
        self.config = config
        self.decoder = decoder
        self.serialize = serialize
        self.prediction_bytes = largest_record(config.predictions_topic)
        self.dead_letter_bytes = largest_record(config.dead_letter_topic)
        self.throttle = Throttle(10)
        # The hour and the weekday are meant to change.
        calendar = [name for names in time_features(config.input).values() for name in names[:2]]
        self.drift = InputDrift(unwatched=calendar)
        self.publisher_thread = ThreadPoolExecutor(1, "publisher")


class Processor:
    """Decodes one transaction's records and runs them through the pipeline, into an `Output`."""

    def __init__(self, setup: ProcessorSetup, pipeline: Pipeline, generation: int) -> None:
        config, champion = setup.config, pipeline.models.champion
        self._setup, self._pipeline = setup, pipeline
        self.output = Output(pipeline.models)
        self._publisher = Publisher(config, setup.serialize, generation, self.output.predictions)
        setup.drift.follow(champion.feature_types)
        topic, reasons = max(config.topics.events, key=len, default=""), config.output.reasons
        self._size = PredictionSize(
            champion.schema, config.name, topic, reasons, setup.prediction_bytes
        )

    @property
    def nbytes(self) -> int:
        """What the transaction holds in memory, roughly."""
        return self.output.nbytes

    @property
    def wants_more(self) -> bool:
        return self.nbytes < _READS_UNTIL_BYTES

    @property
    def has_requests(self) -> bool:
        return self._setup.yielder.has_requests

    @property
    def _is_full(self) -> bool:
        return self.nbytes >= _STOPS_AT_BYTES

    def process(self, records: list[Record]) -> list[Record]:
        """Returns the last records, unprocessed, if the transaction filled up before them."""
        batches, refusals = self._setup.decoder.decode(records)
        end = len(records)
        for result in chain.from_iterable(self._results(batch, records) for batch in batches):
            refusals += result.refusals
            self.output.labels.update(result.accepted.labels.tolist())
            self.output.featureless += result.featureless
            if len(result.served):
                self._publisher.add(result.served, records)
                self._note_served(result.served)
            if self._is_full:
                end = result.last_source + 1
                break
        for source, cause in sorted(refusals, key=attrgetter("source")):
            if source < end:
                self._refuse(records[source], cause)
        self.output.nbytes += value_bytes(records[:end])
        return records[end:]

    def publishing(self, writer: Writer) -> AbstractContextManager[None]:
        """Call `process` within it. At its end the output has all predictions."""
        champion = self._pipeline.models.champion
        return self._publisher.in_background(self._setup.publisher_thread, champion, writer)

    def _results(self, batch: EventBatch, records: list[Record]) -> Iterator[Result]:
        return self._pipeline.process(batch, partial(self._size.refused, records))

    def _note_served(self, served: EventBatch) -> None:
        self.output.add_predictions(served, self._size.longest)
        self._setup.drift.observe(served.features)

    def _refuse(self, record: Record, refusal: BadEvent) -> None:
        output, reason = self.output, refusal.reason.value
        if isinstance(refusal, Tombstone):
            output.tombstones += 1
            return
        output.refusals[reason] += 1
        output.dead_letters.append(
            outputs.dead_letter(record, refusal, self._setup.dead_letter_bytes)
        )
        if self._setup.throttle.allows(reason):
            where = f"{record.topic}[{record.partition}]@{record.offset}"
            _log.warning(
                "Refused a record; more of its kind are counted, and logged only now and then",
                extra={"reason": reason, "detail": refusal.detail, "record": where},
            )

    def give_up(self, refusal: BadEvent) -> None:
        """Counts an event that we can't learn. It was served elsewhere, so it is no dead letter."""
        self.output.unlearned[refusal.reason.value] += 1
        if self._setup.throttle.allows(f"unlearned {refusal.reason}"):
            _log.warning(
                "Cannot learn a handed-over event; more of its kind are counted, and seldom logged",
                extra={"reason": refusal.reason.value, "detail": refusal.detail},
            )
