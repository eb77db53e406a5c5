"""A process's life: recover, stand by, lead; and after any upset, the same again."""

import gc
import logging
import threading
import time
import uuid
from contextlib import ExitStack, closing, nullcontext, suppress

from levbag.errors import Failure, TryLater
from levbag.kafka.conditions import OffsetGone
from levbag.kafka.election import Election
from levbag.kafka.reader import Reader
from levbag.kafka.topics import Topic
from levbag.kafka.writer import Transaction, Writer
from levbag.late.store import WaitingStore
from levbag.monitoring.http import serving
from levbag.monitoring.logs import Throttle
from levbag.monitoring.monitor import Phase
from levbag.service.context import Context, Stopping
from levbag.service.control import ControlTail
from levbag.service.facts import Blueprint, Takeover
from levbag.service.follower import Follower
from levbag.service.inputs import Inputs
from levbag.service.journal import pack
from levbag.service.leader import Leader
from levbag.service.reporter import Reporter
from levbag.service.rights import ensure_topics_and_rights
from levbag.service.snapshots.schedule import SnapshotSchedule
from levbag.service.state import ReplicaState
from levbag.service.state_dir import claim
from levbag.service.swaps import check_can_take
from levbag.service.term import Term
from levbag.service.topology import TopicWatch, ensure_topics, largest_record
from levbag_core.model import warm_up

_log = logging.getLogger(__name__)
_PAUSE_AFTER_UPSET = 0.5  # seconds


class Replica:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.monitor = context.monitor
        self._reporter = Reporter(context.monitor)
        self._schedule = SnapshotSchedule(
            context.snapshots, context.config.snapshots, context.monitor.metrics
        )
        self._throttle = Throttle(30)
        self._has_rights = False

    def stop(self) -> None:
        """Asks `run` to commit, take a snapshot and return. Safe in a signal handler."""
        self._context.stopping.set()

    def run(self) -> None:
        """Serves until stopped. Raises `Failure` for what waiting won't mend."""
        config = self._context.config
        http = serving(config.http.listen, self.monitor) if config.http.listen else nullcontext()
        with claim(config.state_dir) as replica_id, http, suppress(Stopping):
            self._load_learners()
            while not self._context.stopping.is_set():
                try:
                    self._serve(replica_id)
                except (TryLater, OffsetGone) as upset:
                    self._wait_out(upset)
            self._schedule.wait()

    def _load_learners(self) -> None:
        """On a thread, as a compile on a slow machine must not look like a stall."""
        _log.info("Loading the learners. A first start compiles them, which takes a while")
        loading = threading.Thread(target=warm_up, name="compile", daemon=True)
        loading.start()
        while loading.is_alive():
            self.monitor.beat()
            loading.join(1)

    def _serve(self, replica_id: str) -> None:
        """From an empty memory to the end of one term. Whatever ends it, the state is dropped."""
        context, config = self._context, self._context.config
        self._enter("recovering")
        gc.collect()  # A traceback may still hold the last term's model.
        topics = self._connect()
        self.monitor.connected, self.monitor.problem = True, None
        with ExitStack() as clients:
            watch = clients.enter_context(closing(TopicWatch(context, topics)))
            waiting = clients.enter_context(closing(WaitingStore(config.state_dir / "waiting")))
            journal = clients.enter_context(closing(context.reader()))
            follower = Follower(context, journal, waiting, topics)
            self._check_fit_to_lead(follower)
            reader = clients.enter_context(closing(context.reader()))
            election = clients.enter_context(closing(context.stand_for_election(replica_id)))
            self._stand_by(follower, election, watch)
            writer = clients.enter_context(closing(self._fence(reader)))
            self._read_to_end(follower, writer)
            journal.close()

            state = follower.state
            inputs = Inputs(config, reader, state.cursor)
            term = Term(state, waiting, inputs, writer, watch, self._schedule, self.monitor.metrics)
            control = clients.enter_context(closing(self._control(state)))
            leader = Leader(context, term, control, self._reporter)
            leader.take_up(follower)
            self._enter("leading")
            leader.lead(election)

            self._enter("stopping")
            election.close()
            self._schedule.take(state)

    def _connect(self) -> dict[str, Topic]:
        ensure = ensure_topics if self._has_rights else ensure_topics_and_rights
        topics = ensure(self._context.config, self._context.topics)
        self._has_rights = True
        return topics

    def _check_fit_to_lead(self, follower: Follower) -> None:
        """Stops before the election rather than after, so that a sound leader isn't disturbed."""
        try:
            if loss := follower.loss:
                raise Failure(loss)
            if champion := follower.state.champion:
                check_can_take(champion, Blueprint.of(self._context.config))
        except Failure:
            with closing(self._control(follower.state)) as control:
                if not control.has_waiting(follower.state.journal_id):
                    raise

    def _stand_by(self, follower: Follower, election: Election, watch: TopicWatch) -> None:
        self._reporter.show(follower.state)
        self._enter("standby")
        last_heard = time.monotonic()
        while not election.elected():
            election.stand_again_if_silent(time.monotonic() - last_heard)
            watch.current()
            had_model = follower.state.champion is not None
            if follower.follow():
                last_heard = time.monotonic()
            if had_model and follower.state.champion is None:
                raise TryLater("Could not follow the journal; a newer snapshot may help")
            self._reporter.show(follower.state)

    def _fence(self, inputs: Reader) -> Writer:
        config, aborts = self._context.config, self.monitor.metrics.aborts
        connection = self._context.connection
        limit = largest_record(self._context, config.predictions_topic, config.dead_letter_topic)
        return Writer(connection, config.name, config.journal_topic, inputs, aborts.inc, limit)

    def _read_to_end(self, follower: Follower, writer: Writer) -> None:
        takeover = Takeover(uuid.uuid4().hex)
        writer.commit(Transaction(pack(takeover)))
        follower.follow_to(takeover)

    def _control(self, state: ReplicaState) -> ControlTail:
        topic = self._context.config.control_topic
        return ControlTail(self._context.reader(), topic, state.cursor.control)

    def _enter(self, phase: Phase) -> None:
        if phase != self.monitor.phase:
            _log.info(f"Now {phase}", extra={"state": phase})
        self.monitor.phase = phase
        self.monitor.show_lag(None)

    def _wait_out(self, upset: Exception) -> None:
        if self._context.stopping.is_set():
            _log.warning(f"{upset}. Stopping: the next start goes on from the last commit")
            return
        if self.monitor.phase != "recovering" or self._throttle.allows(str(upset)[:40]):
            _log.warning(f"{upset}. Will try again")
        self._enter("recovering")
        self.monitor.problem = str(upset)
        self._context.stopping.wait(_PAUSE_AFTER_UPSET)
        self.monitor.beat()
