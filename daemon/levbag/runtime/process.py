"""What every role's process does: it serves until it is stopped, and starts over after an upset."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext, suppress

from levbag.batch.refusals import Reason
from levbag.errors import TryLater
from levbag.kafka.election import Election
from levbag.kafka.errors import OffsetGone
from levbag.kafka.topics import Topic
from levbag.observability.http import serving
from levbag.observability.logs import Throttle
from levbag.observability.monitor import Phase
from levbag.runtime.acls import ensure_topics_and_rights
from levbag.runtime.context import Context
from levbag.runtime.desk import Desk
from levbag.runtime.preflight import check_timeouts
from levbag.runtime.stop_flag import Stopping
from levbag.runtime.topic_watch import TopicWatch
from levbag.runtime.topics import ensure_topics
from levbag_core.model import warm_up

_log = logging.getLogger(__name__)
_PAUSE_AFTER_UPSET = 0.5  # seconds


class Process(ABC):
    """The start, the retries and the stop that all roles share."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.monitor = context.monitor
        self.monitor.metrics.start_at_zero(Reason)
        self._throttle = Throttle(30)
        self._has_rights = False
        self._loading: threading.Thread | None = None

    @abstractmethod
    def run(self) -> None:
        """Serves until stopped. Raises `Failure` for what waiting won't mend."""

    def stop(self) -> None:
        """Asks `run` to commit, finish and return. Safe in a signal handler."""
        self._context.stopping.set()

    @property
    def is_compiling(self) -> bool:
        """A compile can't be interrupted, so it goes on after `run` has returned."""
        return self._loading is not None and self._loading.is_alive()

    def _until_stopped(self, serve: Callable[[], None], finish: Callable[[], None]) -> None:
        listen = self._context.config.http.listen
        with serving(listen, self.monitor) if listen else nullcontext(), suppress(Stopping):
            self._load_learners()
            while not self._context.stopping.is_set():
                try:
                    serve()
                except (TryLater, OffsetGone) as upset:
                    self._wait_out(upset)
            finish()

    def _load_learners(self) -> None:
        """On a thread, as a compile on a slow machine must not look like a stall."""
        _log.info("Loading the learners. A first start compiles them, which takes a while")
        config = self._context.config
        learners = [model.learner for model in (config.model, *config.challengers.values())]
        self._loading = threading.Thread(target=warm_up, args=learners, name="compile", daemon=True)
        self._loading.start()
        while self.is_compiling:
            self._context.carry_on()
            self._loading.join(0.1)

    def _connect(self) -> dict[str, Topic]:
        ensure = ensure_topics if self._has_rights else ensure_topics_and_rights
        topics = ensure(self._context.config, self._context.topics)
        if not self._has_rights:
            check_timeouts(self._context)
        self._has_rights = True
        self.monitor.connected = True
        self.monitor.show_problem("kafka", None)
        return topics

    def _watch_topics(self, found: dict[str, Topic]) -> TopicWatch:
        return TopicWatch(self._context.config, self._context.topics, self.monitor, found)

    def _desk(self, election: Election | None = None) -> Desk:
        context, as_json = self._context, None
        if context.registry is not None:
            from levbag.runtime.registry_input import RegistryInput, RegistryWait

            wait = RegistryWait(self.monitor, context.stopping, election)
            as_json = RegistryInput(context.config, context.registry, wait).as_json
        return Desk(context.config, context.largest_record, as_json)

    def _enter(self, phase: Phase) -> None:
        if phase != self.monitor.phase:
            _log.info(f"Now {phase}", extra={"state": phase})
        self.monitor.phase = phase
        if phase != "recovering":
            self.monitor.show_problem("loop", None)
        self.monitor.show_lag(None)
        self.monitor.show_drift(None)

    def _wait_out(self, upset: Exception) -> None:
        if self._context.stopping.is_set():
            _log.warning(f"{upset}. Stopping: the next start goes on from the last commit")
            return
        if self.monitor.phase != "recovering" or self._throttle.allows(str(upset)[:40]):
            _log.warning(f"{upset}. Will try again")
        self._enter("recovering")
        self.monitor.show_problem("loop", str(upset))
        self._context.stopping.wait(_PAUSE_AFTER_UPSET)
        self.monitor.beat()
