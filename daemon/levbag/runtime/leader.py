"""The leader's loop, which reads, predicts, learns and commits."""

import time

from levbag.config.schema import Config
from levbag.control.commands import ControlTail
from levbag.control.lifecycle import ModelLifecycle
from levbag.errors import Failure, TryLater
from levbag.join.join import Join
from levbag.journal.records import Barrier, JournalRecord
from levbag.journal.recovery import Recovery
from levbag.kafka.election import Election
from levbag.kafka.writer import Outgoing
from levbag.runtime.command_handler import CommandHandler
from levbag.runtime.committer import Committer
from levbag.runtime.join_operator import JoinOperator
from levbag.runtime.leader_processor import LeaderProcessor
from levbag.runtime.pacing import IDLE_WAIT, Pacer
from levbag.runtime.processor import ProcessorSetup
from levbag.runtime.reporter import Reporter
from levbag.runtime.stop_flag import StopFlag
from levbag.runtime.unread_labels import still_unread
from levbag.runtime.warm_start import WarmStart
from levbag.runtime.yielding import Yielder

_LONGEST_OPEN = 2.0  # seconds, after which a transaction ends no more waits. Kafka allows it 15.


class Leader:
    """The one replica that learns and writes the journal, from its election to its stop."""

    def __init__(
        self,
        config: Config,
        committer: Committer,
        control: ControlTail,
        lifecycle: ModelLifecycle,
        operator: JoinOperator,
        warm_start: WarmStart,
        reporter: Reporter,
        stopping: StopFlag,
    ) -> None:
        self._config = config
        self._committer = committer
        self._pacer = Pacer(committer.inputs, committer.writer)
        self._control = control
        self._lifecycle = lifecycle
        self._operator = operator
        self._warm_start = warm_start
        self._reporter = reporter
        self._monitor = reporter.monitor
        self._stopping = stopping
        self._handler = CommandHandler(committer, lifecycle, operator, warm_start)

    def take_up(self, recovery: Recovery) -> None:
        """Prepares to lead: runs pending commands, opens the inputs and applies the config."""
        self._committer.watch.refresh()
        while not self._control.is_caught_up:
            self._monitor.beat()
            self._stopping.raise_if_set()
            self._run_commands(timeout=IDLE_WAIT)
        if loss := recovery.loss:
            raise Failure(loss)
        topics = self._committer.watch.current()
        self._committer.inputs.open(topics)
        self._operator.start_clock(topics)
        barrier = self._lifecycle.apply_config()
        self._commit_swap([barrier] if barrier else [], {})
        self._align_challengers()
        self._reporter.show(self._committer.state)

    def lead(self, election: Election, setup: ProcessorSetup) -> None:
        """Runs transactions until we are stopped or no longer elected."""
        committer, monitor = self._committer, self._monitor
        while election.elected() and not self._stopping.is_set():
            monitor.beat()
            committer.inputs.open(committer.watch.current())
            if self._warm_start.is_loading:
                self._load_imported_events(setup)
            else:
                self._run_transaction(setup)
            if self._run_commands():
                self._align_challengers()
            committer.schedule.take_if_due(committer.state)
            self._reporter.show(committer.state)
            monitor.show_lag(committer.inputs.lag())
            has_events = committer.inputs.reads_events or self._config.serve is not None
            monitor.show_drift(setup.drift.scores if has_events else None)

    def _run_transaction(self, setup: ProcessorSetup) -> None:
        """Reads, processes and commits, if there is anything to do."""
        committer, operator, started = self._committer, self._operator, time.monotonic()
        models, checkpoint, inputs = (
            committer.state.models,
            committer.state.checkpoint,
            committer.inputs,
        )
        assert models is not None
        is_dropping = bool(checkpoint.sweep.drops)  # before the join takes the sweep further
        join = operator.open_join()
        has_work = join is not None and (is_dropping or operator.is_behind or join.has_work)
        wait = 0 if has_work else IDLE_WAIT
        records = [] if operator.is_behind else self._pacer.read(wait)
        if not (records or has_work or inputs.has_moved):
            return
        topics = [*self._config.input_topics, self._config.handover_topic]
        checkpoint.unread = still_unread(checkpoint, topics)

        processor = LeaderProcessor(
            setup, models, join, checkpoint, inputs.note_handed_over, committer.state.segments
        )
        if not self._pacer.fill(processor, records, started, lambda: operator.has_waits_to_end):
            setup.yielder.note_backlog()
        has_ended_all = processor.end_waits(until=started + _LONGEST_OPEN)
        self._commit(processor, join, not has_ended_all, setup.yielder)

    def _load_imported_events(self, setup: ProcessorSetup) -> None:
        """A transaction that reads nothing, for the next of a model file's waiting events."""
        state, inputs = self._committer.state, self._committer.inputs
        assert state.models is not None
        join = self._operator.open_join()
        processor = LeaderProcessor(
            setup, state.models, join, state.checkpoint, inputs.note_handed_over, state.segments
        )
        processor.adopt(self._warm_start.next_events())
        self._commit(processor, join, self._operator.is_behind, setup.yielder)
        self._warm_start.clean_up()

    def _commit(
        self, processor: LeaderProcessor, join: Join | None, is_behind: bool, yielder: Yielder
    ) -> None:
        committer, operator = self._committer, self._operator
        changes = operator.close_join(join, is_behind)
        yielder.pause()
        committer.commit([*changes, *processor.changes], processor.output.by_topic(self._config))

        self._monitor.count_published(processor.output.published)
        self._reporter.handed_over += processor.handed_over
        for ids, weights in processor.ids_and_weights:
            self._reporter.examples.observe(ids, weights)
        yielder.pause()
        self._reporter.show(committer.state)
        yielder.pause()
        operator.count(join, processor.dropped_labels)
        processor.output.count(committer.metrics)

    def _run_commands(self, timeout: float = 0) -> bool:
        """Carries out and commits operators' commands. Returns whether there were any."""
        state = self._committer.state
        commands = self._control.commands(state.journal_id, timeout)
        for command, end in commands:
            had_model = state.models is not None
            changes, answer = self._handler.obey(command, self._committer.watch.current())
            state.checkpoint.control = end
            self._commit_swap(changes, {self._config.control_topic: [answer]})
            self._operator.count()
            if had_model and state.models is None:
                raise TryLater("A model did not open; recovering the one that was serving")
        return bool(commands)

    def _align_challengers(self) -> None:
        if barrier := self._lifecycle.apply_config():
            self._commit_swap([barrier], {})

    def _commit_swap(
        self, changes: list[JournalRecord], records: dict[str, list[Outgoing]]
    ) -> None:
        self._committer.commit(changes, records)
        self._reporter.show(self._committer.state)  # Requests wait for the new models.
        generation = self._committer.state.checkpoint.generation
        barriers = (change for change in changes if isinstance(change, Barrier))
        if any(generation > 1 or barrier.keeps_champion for barrier in barriers):
            # Scorers cross a barrier only by a snapshot after it, and recovery is surer with one.
            self._committer.schedule.hurry()
