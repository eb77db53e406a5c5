"""A scorer's life: get a model, join the group and predict; after any error, join again."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from levbag.batch.events import EventBatch, RowKind
from levbag.consume.assignment import partitions_of
from levbag.consume.scorer_inputs import ScorerInputs
from levbag.kafka.reader import Reader, Record
from levbag.kafka.writer import Transaction, Writer
from levbag.models.model_set import ModelSet
from levbag.observability.warnings import InputWarnings
from levbag.pipeline.pipeline import Pipeline, Result
from levbag.runtime.acls import new_scorer_id
from levbag.runtime.context import Context
from levbag.runtime.output import Output
from levbag.runtime.pacing import IDLE_WAIT, Pacer
from levbag.runtime.process import Process
from levbag.runtime.processor import Processor, ProcessorSetup
from levbag.runtime.reporter import view_of
from levbag.runtime.topic_watch import TopicWatch
from levbag.scoring import handover
from levbag.scoring.snapshot_loader import Serving, SnapshotLoader

_VALUE_BYTES = 100  # for a number in a row of the hand-over, as Python objects and as JSON


class ScorerProcessor(Processor):
    """Only predicts, and keeps the events that the learner will learn, hold or count."""

    def __init__(self, setup: ProcessorSetup, models: ModelSet, generation: int) -> None:
        reasons = setup.config.output.reasons
        pipeline = Pipeline(models, reasons=reasons, learns=False, pause=setup.yielder.pause)
        super().__init__(setup, pipeline, generation)
        self.scored = handover.ScoredBatch()
        self._keeps_all = setup.config.join is not None or bool(
            setup.config.aggregates or models.flaggers
        )

    def _results(self, batch: EventBatch, records: list[Record]) -> Iterator[Result]:
        for result in super()._results(batch, records):
            labels = result.accepted.where(result.accepted.kinds == RowKind.LABEL)
            rows = EventBatch.interleave([result.served, labels])
            if len(rows := rows if self._keeps_all else rows.where(rows.has_label)):
                self.scored.add(rows)
                self.output.nbytes += rows.nbytes + _VALUE_BYTES * rows.features.numbers.size
            yield result


@dataclass(frozen=True)
class Session:
    """What a scorer holds while it is in the group."""

    inputs: ScorerInputs
    writer: Writer
    pacer: Pacer
    setup: ProcessorSetup
    handover_bytes: int  # the most in one record


class Scorer(Process):
    """A process that predicts with the learner's newest snapshot, and hands events over to it."""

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
            self._refresh(models)

            assignment.membership.join(partitions_of(config.topics.events, topics))
            inputs = ScorerInputs(config.topics.events, reader, assignment, topics)
            handover_bytes = context.largest_record(config.handover_topic) - handover.FRAMING_BYTES
            self._score(
                Session(
                    inputs, writer, Pacer(inputs, writer), self._processor_setup(), handover_bytes
                ),
                models,
                watch,
            )
            self._enter("stopping")

    def _writer(self, reader: Reader) -> Writer:
        """Making it also aborts a transaction that an error has left open."""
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
            self._refresh(models)

    def _refresh(self, models: SnapshotLoader) -> None:
        models.refresh()
        if (serving := models.serving) is not None:
            self._current.set(serving.models, serving.generation)

    def _score(self, session: Session, models: SnapshotLoader, watch: TopicWatch) -> None:
        """Returns when we are asked to stop, with all that was read committed."""
        monitor, inputs = self.monitor, session.inputs
        while not self._context.stopping.is_set():
            monitor.beat()
            self._refresh(models)
            inputs.open(watch.current())
            assert models.serving is not None
            self._run_transaction(session, models.serving)
            monitor.show_problem("learner", inputs.problem)
            monitor.show_lag(inputs.lag())
            monitor.show_drift(session.setup.drift.scores if inputs.reads_events else None)

    def _run_transaction(self, session: Session, serving: Serving) -> None:
        """Reads, predicts, hands over and commits, if there is anything to do."""
        inputs, started = session.inputs, time.monotonic()
        records = session.pacer.read(IDLE_WAIT)
        if not (records or inputs.has_moved):
            return
        processor = ScorerProcessor(session.setup, serving.models, serving.generation)
        session.pacer.fill(processor, records, started)
        progress, processor.scored.reached = inputs.advance()
        parts, too_large = handover.pack(processor.scored, session.handover_bytes)
        for _ in range(too_large):
            processor.give_up(handover.TOO_LARGE)
        output = processor.output
        session.writer.commit(Transaction(parts, output.by_topic(self._context.config), progress))
        self._count(output, serving)

    def _count(self, output: Output, serving: Serving) -> None:
        monitor = self.monitor
        monitor.metrics.commits.inc()
        monitor.count_published(output.published)
        output.count(monitor.metrics)
        self._input_warnings.observe(monitor.published, serving.models.champion.learned)
        monitor.show_warnings(self._input_warnings.warnings(self._context.config.input.label))
