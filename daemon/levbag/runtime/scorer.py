"""A scorer's life: get a model, join the group and predict; after any upset, join again."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from levbag.batch.refusals import BadEvent, Reason
from levbag.consume.assignment import partitions_of
from levbag.consume.scorer_inputs import ScorerInputs
from levbag.kafka.reader import Reader
from levbag.kafka.writer import Transaction, Writer
from levbag.observability.warnings import InputWarnings
from levbag.runtime.acls import new_scorer_id
from levbag.runtime.context import Context
from levbag.runtime.desk import Desk
from levbag.runtime.pacing import IDLE_WAIT, RECORDS_AT_ONCE, fill
from levbag.runtime.process import Process
from levbag.runtime.processor import Turn
from levbag.runtime.reporter import view_of
from levbag.runtime.topic_watch import TopicWatch
from levbag.scoring import handover
from levbag.scoring.forwarding import Forwarding
from levbag.scoring.snapshot_loader import Serving, SnapshotLoader

_FRAMING_BYTES = 1024  # Kafka's own, around a parcel
_TOO_LARGE = BadEvent(
    Reason.TOO_LARGE, "the event's features don't fit in a record of the hand-over topic"
)


@dataclass(frozen=True)
class Shift:
    """What a scorer holds while it is in the group."""

    inputs: ScorerInputs
    writer: Writer
    desk: Desk
    parcel_bytes: int


class Scorer(Process):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._id = new_scorer_id(context.config)
        self._input_warnings = InputWarnings()

    def run(self) -> None:
        context = self._context
        models = SnapshotLoader(
            context.config, context.snapshots, context.topics, self.monitor, view_of
        )
        with closing(models):
            self._until_stopped(partial(self._serve, models), finish=models.close)

    def _serve(self, models: SnapshotLoader) -> None:
        """Whatever ends it, what was read and not committed is dropped. The model is kept."""
        context, config = self._context, self._context.config
        self._enter("recovering")
        topics = self._connect()
        models.journal_id = topics[config.journal_topic].id
        with ExitStack() as clients:
            watch = clients.enter_context(closing(self._watch_topics(topics)))
            reader = clients.enter_context(closing(context.reader()))
            writer = clients.enter_context(closing(self._writer(reader)))
            assignment = clients.enter_context(closing(context.assignment(reader)))
            self.monitor.metrics.recoveries.inc()
            self._enter("scoring")
            self._await_model(models, watch)

            assignment.membership.join(partitions_of(config.topics.events, topics))
            inputs = ScorerInputs(config.topics.events, reader, assignment, topics)
            parcel_bytes = context.largest_record(config.handover_topic) - _FRAMING_BYTES
            self._score(Shift(inputs, writer, self._desk(), parcel_bytes), models, watch)
            self._enter("stopping")

    def _writer(self, reader: Reader) -> Writer:
        """Making it also aborts a transaction that an upset has left open."""
        context, config = self._context, self._context.config
        topic, aborts = config.handover_topic, self.monitor.metrics.aborts
        limit = context.largest_record(config.predictions_topic, config.dead_letter_topic, topic)
        return Writer(context.connection, self._id, topic, reader, aborts.inc, limit)

    def _await_model(self, models: SnapshotLoader, watch: TopicWatch) -> None:
        """Outside the group, so that a leader with `role: all` keeps its partitions meanwhile."""
        while models.serving is None:
            self.monitor.show_problem("learner", models.why_none)
            self._context.stopping.wait(IDLE_WAIT)
            self._context.heartbeat()
            watch.current()
            models.refresh()

    def _score(self, shift: Shift, models: SnapshotLoader, watch: TopicWatch) -> None:
        """Returns when we are asked to stop, with all that was read committed."""
        monitor, inputs = self.monitor, shift.inputs
        while not self._context.stopping.is_set():
            monitor.beat()
            models.refresh()
            inputs.open(watch.current())
            assert models.serving is not None
            self._take_turn(shift, models.serving)
            monitor.show_problem("learner", inputs.problem)
            monitor.show_lag(inputs.lag())
            monitor.show_drift(shift.desk.drift.scores if inputs.reads_events else None)

    def _take_turn(self, shift: Shift, serving: Serving) -> None:
        config, inputs, started = self._context.config, shift.inputs, time.monotonic()
        records = inputs.read(RECORDS_AT_ONCE, IDLE_WAIT)
        if not (records or inputs.has_moved):
            return
        intake = Forwarding(serving.learner, config.join)
        turn = Turn(shift.desk, serving.learner, intake, serving.generation)
        fill(turn, records, inputs.read, started)
        progress, reached = inputs.advance()
        parcels, too_large = handover.pack(intake.close(reached), shift.parcel_bytes)
        for _ in range(too_large):
            turn.give_up(_TOO_LARGE)
        shift.writer.commit(Transaction(parcels, turn.records, progress))
        self._count(turn, serving)

    def _count(self, turn: Turn, serving: Serving) -> None:
        monitor = self.monitor
        monitor.metrics.commits.inc()
        monitor.count_published(*turn.published)
        turn.count(monitor.metrics)
        self._input_warnings.observe(
            monitor.predictions, monitor.dead_letters, serving.learner.learned
        )
        monitor.show_warnings(self._input_warnings.warnings(self._context.config.input.label))
