"""The leader's processor, which learns as well as predicts."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.batch.json_rows import to_batches
from levbag.batch.refusals import BadEvent
from levbag.codecs.outputs import Source
from levbag.join.join import Join
from levbag.journal.records import Counted, Examples, Flagged, JournalRecord, Learned
from levbag.kafka.reader import Record, value_bytes
from levbag.models.model_set import ModelSet
from levbag.models.segment_window import SegmentWindow
from levbag.pipeline.pipeline import Pipeline, Result
from levbag.runtime.processor import Processor, ProcessorSetup
from levbag.runtime.unread_labels import without_unread_labels
from levbag.scoring import handover
from levbag.snapshots.checkpoint import Checkpoint
from levbag_core.encoding.table import Mask, Rows

_HANDED_OVER_AT_ONCE = 16  # records


class LeaderProcessor(Processor):
    """Also learns scorers' events, ends due waits, and collects examples for the journal."""

    def __init__(
        self,
        setup: ProcessorSetup,
        models: ModelSet,
        join: Join | None,
        checkpoint: Checkpoint,
        on_handed_over: Callable[[Iterable[handover.SourceOffset]], None],
        segments: SegmentWindow | None = None,
    ) -> None:
        own_join, reasons = join if setup.config.join else None, setup.config.output.reasons
        pipeline = Pipeline(models, own_join, reasons, pause=setup.yielder.pause)
        super().__init__(setup, pipeline, checkpoint.generation)
        self._join = join  # Even with late labels turned off, what still waits must expire.
        self._unread = checkpoint.unread
        self._on_handed_over = on_handed_over
        self._segments = segments
        self._learned = Learned([])
        self._counted: list[Counted | Flagged] = []
        self.ids_and_weights: list[tuple[NDArray[np.object_], NDArray[np.float64]]] = []  # learned
        self.handed_over = 0  # events whose predictions scorers have published
        self.dropped_labels = 0  # for a rollback

    @property
    def nbytes(self) -> int:
        return self.output.nbytes + (self._join.nbytes if self._join else 0)

    @property
    def changes(self) -> list[JournalRecord]:
        """What the aggregates and `flag_rate` have counted, and the models learned."""
        return [*self._counted, self._learned]

    def process(self, records: list[Record]) -> list[Record]:
        topic = self._setup.config.handover_topic
        if scored := [record for record in records if record.topic == topic]:
            records = [record for record in records if record.topic != topic]
        for start in range(0, len(scored), _HANDED_OVER_AT_ONCE):
            if self._is_full:
                return scored[start:] + records
            self._process_handover(scored[start : start + _HANDED_OVER_AT_ONCE])
        return super().process(records) if records else []

    def end_waits(self, until: float) -> bool:
        """Ends the waits that are due. False if the transaction ran out of room or time first."""
        if self._join is None:
            return True
        pipeline = Pipeline(self._pipeline.models, self._join, pause=self._setup.yielder.pause)
        for batch in self._join.due():
            for result in pipeline.process(batch):
                self._add_to_journal(result)
                # Ids that are not due can fill it too, and the next would fetch the same ones.
                if (self._is_full or time.monotonic() > until) and self._join.has_changes:
                    return False
        return True

    def adopt(self, batches: Iterable[EventBatch]) -> None:
        """Lets imported events wait, and takes the labels that have already come for them."""
        if self._join is None:  # Late labels have been turned off since the import.
            return
        pipeline = Pipeline(self._pipeline.models, self._join)
        for batch in batches:
            for result in pipeline.process(self._join.adopt(batch)):
                self._add_to_journal(result)

    def _process_handover(self, records: list[Record]) -> None:
        """We learn these events, or hold them. Only a request's prediction is ours to publish."""
        self._setup.yielder.pause()
        whole, sources, is_request = self._unpack(records)
        for batch in to_batches(whole.events):
            places, times = batch.sources, np.array(whole.times, np.int64)
            batch = replace(batch, times=times[places], sources=sources[places])
            if is_request[places].any():
                requested = batch.where(is_request[places])
                self._setup.yielder.pause()
                self._note_served(requested)
                self.output.labels.update(requested.labels.tolist())
            for result in self._results(batch, records):
                for _, cause in result.refusals:
                    self.give_up(cause)
        self.output.nbytes += value_bytes(records)
        self.handed_over += int(np.count_nonzero(~is_request))
        self._on_handed_over(whole.reached)

    def _unpack(self, records: list[Record]) -> tuple[handover.ScoredBatch, Rows, Mask]:
        """Publishes the replies. Returns the events, each one's record, and which are requests'."""
        whole, sources, is_request, replies = handover.ScoredBatch(), [], [], []
        for source, record in enumerate(records):
            try:
                scored = handover.unpack(record)
            except BadEvent as refusal:
                self._refuse(record, refusal)
                continue
            whole.events += scored.events
            whole.times += scored.times
            whole.reached += scored.reached
            sources += [source] * len(scored.events)
            is_request += [bool(scored.replies)] * len(scored.events)
            for index, reply in enumerate(scored.replies or ()):
                reply.value.source = Source(record.topic, record.partition, record.offset, index)
                replies.append(reply)
        if replies:
            self._publisher.add_built(replies)
        return whole, np.array(sources, np.intp), np.array(is_request, np.bool_)

    def _results(self, batch: EventBatch, records: list[Record]) -> Iterator[Result]:
        dropped = np.empty(0, np.int64)  # the sources of labels that are yet to be counted
        if self._unread is not None:
            batch, dropped = without_unread_labels(batch, records, self._unread)
        for result in super()._results(batch, records):
            self._add_to_journal(result)
            if self._segments is not None:
                self._segments.look_for_field(result.accepted)
            self.dropped_labels += int(np.sum(dropped <= result.last_source))
            dropped = dropped[dropped > result.last_source]
            yield result
        self.dropped_labels += len(dropped)

    def _add_to_journal(self, result: Result) -> None:
        if len(learned := result.learned):
            self._learned.examples.append(Examples.of(learned))
            self.ids_and_weights.append((learned.ids, learned.weights))
            self.output.nbytes += learned.nbytes
            if self._segments is not None:
                self._segments.add(learned)
        if result.counted is not None and len(result.counted.labels):
            self._counted.append(counted := Counted.of(result.counted))
            self.output.nbytes += len(counted.inputs)
        for model, answers in result.flags.items():
            self._counted.append(Flagged.of(model, answers))
            self.output.nbytes += answers.nbytes
