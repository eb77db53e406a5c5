"""Watches a model's topics while it runs."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from levbag.config.schema import Config
from levbag.errors import TryLater
from levbag.kafka.errors import Denied
from levbag.kafka.reader import Partition, Position
from levbag.kafka.topics import Topic, Topics
from levbag.observability.logs import Throttle
from levbag.observability.monitor import Monitor
from levbag.runtime.durability import review_durability
from levbag.runtime.topics import require

_log = logging.getLogger(__name__)
_POLL_INTERVAL = 2.0  # seconds
_REVIEW_INTERVAL = 30.0  # seconds, for the topics' replication


class TopicWatch:
    """Notices new partitions and deleted topics, and trims the journal and the hand-over topic.

    It asks Kafka on a thread of its own, so that the loop needn't wait.
    """

    def __init__(
        self, config: Config, admin: Topics, monitor: Monitor, found: dict[str, Topic]
    ) -> None:
        self._config = config
        self._admin = admin
        self._monitor = monitor
        self._first = found
        self._latest = found
        self._trim_to = {config.journal_topic: 0, config.handover_topic: 0}
        self._trimmed = dict(self._trim_to)
        self._throttle = Throttle(600)
        self._review_at = 0.0
        self._closed = threading.Event()
        self._watching = ThreadPoolExecutor(1, "topics").submit(self._watch)

    def current(self) -> dict[str, Topic]:
        """Raises `TryLater` if a topic is gone, or the journal is no longer the same one."""
        if self._watching.done():
            self._watching.result()
        return self._checked()

    def refresh(self) -> None:
        """Asks now. A topic that was made again must never be opened at its old offsets."""
        self._latest = self._admin.describe(self._first)

    def _checked(self) -> dict[str, Topic]:
        found, config = self._latest, self._config
        if found is not self._first:
            require(self._first, found, "it was deleted")
            if found[config.journal_topic].id != self._first[config.journal_topic].id:
                raise TryLater(f"The journal {config.journal_topic} was deleted and made again")
        return found

    def trim(self, needed_from: int, committed: Mapping[Partition, Position]) -> None:
        """Deletes, soon, the journal before `needed_from` and the hand-over as far as is read."""
        config, trim_to = self._config, self._trim_to
        journal, handover = config.journal_topic, config.handover_topic
        trim_to[journal] = max(trim_to[journal], needed_from)
        if (read := committed.get((handover, 0))) is not None:
            trim_to[handover] = read.offset

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        monitor = self._monitor
        while True:
            try:
                self.refresh()
                monitor.connected = True
                monitor.show_problem("kafka", None)
                self._checked()
                self._trim()
                with suppress(TryLater):  # It is only advice, so it makes no replica unready.
                    self._review_if_due()
            except Denied as error:
                if self._throttle.allows("denied"):
                    _log.error(str(error))
            except TryLater as error:
                if not self._closed.is_set():
                    monitor.connected = False
                    monitor.show_problem("kafka", str(error))
            if self._closed.wait(_POLL_INTERVAL):
                return

    def _review_if_due(self) -> None:
        if time.monotonic() < self._review_at:
            return
        known = self._monitor.status()["warnings"]
        self._review_at = time.monotonic() + _REVIEW_INTERVAL
        durability = review_durability(self._config, self._admin, self._latest)
        for warning in durability.warnings:
            if warning not in known:
                _log.warning(warning)
        self._monitor.show_topic_risks(durability.at_risk, durability.warnings)

    def _trim(self) -> None:
        for name, offset in list(self._trim_to.items()):
            is_same = name in self._latest and self._latest[name].id == self._first[name].id
            if offset > self._trimmed[name] and is_same and not self._closed.is_set():
                self._admin.trim(name, offset)
                self._trimmed[name] = offset
