"""A term of office: the loop that reads, predicts, learns and commits."""

import time

from levbag.errors import Failure, TryLater
from levbag.kafka.election import Election
from levbag.kafka.writer import Outgoing
from levbag.late.intake import Direct, Learning
from levbag.service.context import Context
from levbag.service.control import ControlTail
from levbag.service.desk import Desk
from levbag.service.facts import Barrier, Fact, Learned
from levbag.service.follower import Follower
from levbag.service.leader_turn import LeaderTurn
from levbag.service.orders import Orders
from levbag.service.pacing import IDLE_WAIT, RECORDS_AT_ONCE, fill
from levbag.service.reporter import Reporter
from levbag.service.state import Champion
from levbag.service.swaps import Swaps
from levbag.service.term import Term
from levbag.service.unread_labels import DroppingTurn, still_unread
from levbag.service.waiting_room import WaitingRoom


class Leader:
    """The one replica that learns and writes the journal, from its election to its stop."""

    def __init__(
        self, context: Context, term: Term, control: ControlTail, reporter: Reporter
    ) -> None:
        self._context = context
        self._term = term
        self._control = control
        self._swaps = Swaps(context, term.state)
        self._reporter = reporter
        self._room = WaitingRoom(context, term)
        self._orders = Orders(context, term, self._swaps, self._room)

    def take_up(self, follower: Follower) -> None:
        """Settles the model and the inputs, after any `levbag reset` that may mend them."""
        self._term.watch.refresh()
        while not self._control.is_caught_up:
            self._context.carry_on()
            self._obey(timeout=IDLE_WAIT)
        if loss := follower.loss:
            raise Failure(loss)
        topics = self._term.watch.current()
        self._term.inputs.open(topics)
        self._room.start_clock(topics)
        barrier = self._swaps.apply_config()
        self._commit_swap([barrier] if barrier else [], {})
        self._align_challengers()
        self._reporter.show(self._term.state)

    def lead(self, election: Election) -> None:
        """Returns when we are asked to stop, with all that was read committed."""
        term, monitor = self._term, self._context.monitor
        desk = Desk(self._context, election)
        while election.elected() and not self._context.stopping.is_set():
            monitor.beat()
            term.inputs.open(term.watch.current())
            self._take_turn(desk)
            if self._obey():
                self._align_challengers()
            term.schedule.take_if_due(term.state)
            self._reporter.show(term.state)
            monitor.show_lag(term.inputs.lag())
            monitor.show_drift(desk.drift.scores if term.inputs.reads_events else None)

    def _take_turn(self, desk: Desk) -> None:
        term = self._term
        assert term.state.champion is not None
        champion, cursor = term.state.champion, term.state.cursor
        started = time.monotonic()
        is_dropping = bool(cursor.sweep.drops)  # Opening the join takes the sweep a step further.
        join = self._room.open_join(champion.pupil)
        has_work = join is not None and (is_dropping or self._room.is_behind or join.has_work)
        wait = 0 if has_work else IDLE_WAIT
        records = [] if self._room.is_behind else term.inputs.read(RECORDS_AT_ONCE, wait)
        if not (records or has_work or term.inputs.has_moved):
            return
        intake = join if join and self._context.config.join else Direct(champion.pupil)
        turn = self._new_turn(desk, champion, intake)
        fill(turn, records, term.inputs.read, started, lambda: self._room.needs_settling)
        facts: list[Fact] = [] if intake is join else [Learned(intake.learned)]
        term.commit(facts + self._room.settle(join), turn.records)
        self._context.monitor.count_published(*turn.published)
        self._reporter.handed_over += turn.handed_over
        self._reporter.show(term.state)
        self._room.count(join, turn.dropped_labels)
        turn.count(term.metrics)

    def _new_turn(self, desk: Desk, champion: Champion, intake: Learning) -> LeaderTurn:
        config, cursor, inputs = self._context.config, self._term.state.cursor, self._term.inputs
        cursor.unread = still_unread(cursor, [*config.input_topics, config.handover_topic])
        if cursor.unread is None:
            return LeaderTurn(desk, champion, intake, cursor.generation, inputs)
        return DroppingTurn(desk, champion, intake, cursor, inputs)

    def _obey(self, timeout: float = 0) -> bool:
        """Returns whether there was any command."""
        state = self._term.state
        commands = self._control.commands(state.journal_id, timeout)
        for command, end in commands:
            had_model = state.champion is not None
            facts, answer = self._orders.obey(command, self._term.watch.current())
            state.cursor.control = end
            self._commit_swap(facts, {self._context.config.control_topic: [answer]})
            self._room.count()
            if had_model and state.champion is None:
                raise TryLater("A model did not open; recovering the one that was serving")
        return bool(commands)

    def _align_challengers(self) -> None:
        if barrier := self._swaps.apply_config():
            self._commit_swap([barrier], {})

    def _commit_swap(self, facts: list[Fact], records: dict[str, list[Outgoing]]) -> None:
        self._term.commit(facts, records)
        is_swap = any(isinstance(fact, Barrier) for fact in facts)
        if is_swap and self._term.state.cursor.generation > 1:
            # Scorers cross a barrier only by a snapshot after it, and recovery is surer with one.
            self._term.schedule.hurry()
