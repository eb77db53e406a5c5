"""A term of office: the loop that reads, predicts, learns and commits."""

import time

from levbag.config.schema import Config
from levbag.control.commands import ControlTail
from levbag.control.lifecycle import ModelLifecycle
from levbag.errors import Failure, TryLater
from levbag.join.intake import Direct, Learning
from levbag.journal.records import Barrier, JournalRecord, Learned
from levbag.journal.recovery import Recovery
from levbag.journal.state import ModelSet
from levbag.kafka.election import Election
from levbag.kafka.writer import Outgoing
from levbag.runtime.command_handler import CommandHandler
from levbag.runtime.committer import Committer
from levbag.runtime.desk import Desk
from levbag.runtime.leader_processor import LeaderTurn
from levbag.runtime.pacing import IDLE_WAIT, RECORDS_AT_ONCE, fill
from levbag.runtime.reporter import Reporter
from levbag.runtime.stop_flag import StopFlag
from levbag.runtime.unread_labels import DroppingTurn, still_unread
from levbag.runtime.waiting_room import WaitingRoom


class Leader:
    """The one replica that learns and writes the journal, from its election to its stop."""

    def __init__(
        self,
        config: Config,
        committer: Committer,
        control: ControlTail,
        lifecycle: ModelLifecycle,
        room: WaitingRoom,
        reporter: Reporter,
        stopping: StopFlag,
    ) -> None:
        self._config = config
        self._committer = committer
        self._control = control
        self._lifecycle = lifecycle
        self._room = room
        self._reporter = reporter
        self._monitor = reporter.monitor
        self._stopping = stopping
        self._handler = CommandHandler(committer, lifecycle, room)

    def take_up(self, recovery: Recovery) -> None:
        """Settles the model and the inputs, after any `levbag reset` that may mend them."""
        self._committer.watch.refresh()
        while not self._control.is_caught_up:
            self._monitor.beat()
            self._stopping.raise_if_set()
            self._obey(timeout=IDLE_WAIT)
        if loss := recovery.loss:
            raise Failure(loss)
        topics = self._committer.watch.current()
        self._committer.inputs.open(topics)
        self._room.start_clock(topics)
        barrier = self._lifecycle.apply_config()
        self._commit_swap([barrier] if barrier else [], {})
        self._align_challengers()
        self._reporter.show(self._committer.state)

    def lead(self, election: Election, desk: Desk) -> None:
        """Returns when we are asked to stop, with all that was read committed."""
        committer, monitor = self._committer, self._monitor
        while election.elected() and not self._stopping.is_set():
            monitor.beat()
            committer.inputs.open(committer.watch.current())
            self._take_turn(desk)
            if self._obey():
                self._align_challengers()
            committer.schedule.take_if_due(committer.state)
            self._reporter.show(committer.state)
            monitor.show_lag(committer.inputs.lag())
            monitor.show_drift(desk.drift.scores if committer.inputs.reads_events else None)

    def _take_turn(self, desk: Desk) -> None:
        committer = self._committer
        assert committer.state.champion is not None
        champion, checkpoint = committer.state.champion, committer.state.checkpoint
        started = time.monotonic()
        is_dropping = bool(
            checkpoint.sweep.drops
        )  # Opening the join takes the sweep a step further.
        join = self._room.open_join(champion.pupil)
        has_work = join is not None and (is_dropping or self._room.is_behind or join.has_work)
        wait = 0 if has_work else IDLE_WAIT
        records = [] if self._room.is_behind else committer.inputs.read(RECORDS_AT_ONCE, wait)
        if not (records or has_work or committer.inputs.has_moved):
            return
        intake = join if join and self._config.join else Direct(champion.pupil)
        turn = self._new_turn(desk, champion, intake)
        fill(turn, records, committer.inputs.read, started, lambda: self._room.needs_settling)
        changes: list[JournalRecord] = [] if intake is join else [Learned(intake.learned)]
        committer.commit(changes + self._room.settle(join), turn.records)
        self._monitor.count_published(*turn.published)
        self._reporter.handed_over += turn.handed_over
        self._reporter.show(committer.state)
        self._room.count(join, turn.dropped_labels)
        turn.count(committer.metrics)

    def _new_turn(self, desk: Desk, champion: ModelSet, intake: Learning) -> LeaderTurn:
        config, checkpoint, inputs = (
            self._config,
            self._committer.state.checkpoint,
            self._committer.inputs,
        )
        checkpoint.unread = still_unread(checkpoint, [*config.input_topics, config.handover_topic])
        if checkpoint.unread is None:
            return LeaderTurn(desk, champion, intake, checkpoint.generation, inputs)
        return DroppingTurn(desk, champion, intake, checkpoint, inputs)

    def _obey(self, timeout: float = 0) -> bool:
        """Returns whether there was any command."""
        state = self._committer.state
        commands = self._control.commands(state.journal_id, timeout)
        for command, end in commands:
            had_model = state.champion is not None
            changes, answer = self._handler.obey(command, self._committer.watch.current())
            state.checkpoint.control = end
            self._commit_swap(changes, {self._config.control_topic: [answer]})
            self._room.count()
            if had_model and state.champion is None:
                raise TryLater("A model did not open; recovering the one that was serving")
        return bool(commands)

    def _align_challengers(self) -> None:
        if barrier := self._lifecycle.apply_config():
            self._commit_swap([barrier], {})

    def _commit_swap(
        self, changes: list[JournalRecord], records: dict[str, list[Outgoing]]
    ) -> None:
        self._committer.commit(changes, records)
        is_swap = any(isinstance(fact, Barrier) for fact in changes)
        if is_swap and self._committer.state.checkpoint.generation > 1:
            # Scorers cross a barrier only by a snapshot after it, and recovery is surer with one.
            self._committer.schedule.hurry()
