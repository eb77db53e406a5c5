"""The topics that a model needs, and keeping an eye on them."""

import logging
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from levbag.config.schema import Config
from levbag.errors import Failure, TryLater
from levbag.kafka.conditions import Denied
from levbag.kafka.connection import LARGEST_RECORD
from levbag.kafka.reader import Partition, Position
from levbag.kafka.topics import Topic, TopicPlan, Topics
from levbag.monitoring.logs import Throttle
from levbag.service.context import Context

_log = logging.getLogger(__name__)
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_LOOK_EVERY = 2.0  # seconds


def own_topics(config: Config, input_partitions: int) -> list[TopicPlan]:
    return [
        TopicPlan(config.predictions_topic, input_partitions, {}),
        TopicPlan(config.dead_letter_topic, 1, {}),
        TopicPlan(config.journal_topic, 1, _KEPT),
        TopicPlan(config.control_topic, 1, {"cleanup.policy": "delete"}),
        TopicPlan(config.handover_topic, 1, _KEPT),
    ]


def all_topics(config: Config) -> list[str]:
    return [*config.input_topics, *(plan.name for plan in own_topics(config, 1))]


def missing_topics(config: Config, found: Mapping[str, Topic]) -> list[TopicPlan]:
    """Those of our own that are still to be created. The inputs are not ours, and must exist."""
    _require(config.input_topics, found, "create it, or mend its name under `topics`")
    partitions = max(found[name].partitions for name in config.topics.events)
    return [plan for plan in own_topics(config, partitions) if plan.name not in found]


def ensure_topics(config: Config, topics: Topics) -> dict[str, Topic]:
    found = topics.describe(all_topics(config))
    if plans := missing_topics(config, found):
        topics.create(plans)
        _log.info("Created topics", extra={"topics": [plan.name for plan in plans]})
        found = topics.describe(all_topics(config))
        _require(all_topics(config), found, "it is still being created")
    check_kept(config, topics, found)
    return found


def check_kept(config: Config, topics: Topics, found: Mapping[str, Topic]) -> list[str]:
    """Checks the topics that only we may trim. Returns those of them that exist."""
    names = [name for name in (config.journal_topic, config.handover_topic) if name in found]
    for name in names:
        if not (settings := topics.settings(name)):
            continue
        if (count := found[name].partitions) != 1:
            raise Failure(f"The topic {name} has {count} partitions, and must have one.")
        if wrong := [f"{k}={value}" for k, value in _KEPT.items() if settings.get(k) != value]:
            raise Failure(
                f"Kafka may delete records of the topic {name} that we need. Run: "
                f"kafka-configs.sh --alter --topic {name} --add-config {','.join(wrong)}"
            )
    return names


def largest_record(context: Context, *topics: str) -> int:
    """The most bytes that we may send to any of these topics at once."""
    limits = [context.topics.settings(name).get("max.message.bytes") for name in topics]
    limits.append(context.connection.setting("message.max.bytes"))
    return min(int(limit or LARGEST_RECORD) for limit in limits)


def _require(names: Iterable[str], found: Mapping[str, Topic], cure: str) -> None:
    for name in names:
        if name not in found:
            raise TryLater(f"The topic {name} does not exist: {cure}")


class TopicWatch:
    """Describes the topics and trims our own on a thread, so that the loop needn't wait."""

    def __init__(self, context: Context, found: dict[str, Topic]) -> None:
        self._context = context
        self._first = found
        self._latest = found
        self._trim_to = {context.config.journal_topic: 0, context.config.handover_topic: 0}
        self._trimmed = dict(self._trim_to)
        self._throttle = Throttle(600)
        self._closed = threading.Event()
        self._watching = ThreadPoolExecutor(1, "topics").submit(self._watch)

    def current(self) -> dict[str, Topic]:
        """Raises `TryLater` if a topic is gone, or the journal is no longer the same one."""
        if self._watching.done():
            self._watching.result()
        return self._checked()

    def refresh(self) -> None:
        """Looks now. A topic that was made again must never be opened at its old offsets."""
        self._latest = self._context.topics.describe(self._first)

    def _checked(self) -> dict[str, Topic]:
        found, config = self._latest, self._context.config
        if found is not self._first:
            _require(self._first, found, "it was deleted")
            if found[config.journal_topic].id != self._first[config.journal_topic].id:
                raise TryLater(f"The journal {config.journal_topic} was deleted and made again")
        return found

    def trim(self, needed_from: int, committed: Mapping[Partition, Position]) -> None:
        """Gives up the journal before `needed_from`, and as much of the hand-over as is read."""
        config, trim_to = self._context.config, self._trim_to
        journal, handover = config.journal_topic, config.handover_topic
        trim_to[journal] = max(trim_to[journal], needed_from)
        if (read := committed.get((handover, 0))) is not None:
            trim_to[handover] = read.offset

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        monitor = self._context.monitor
        while not self._closed.wait(_LOOK_EVERY):
            try:
                self.refresh()
                monitor.connected = True
                monitor.show_problem("kafka", None)
                self._checked()
                self._trim()
            except Denied as error:
                if self._throttle.allows("denied"):
                    _log.error(str(error))
            except TryLater as error:
                if not self._closed.is_set():
                    monitor.connected = False
                    monitor.show_problem("kafka", str(error))

    def _trim(self) -> None:
        for name, offset in list(self._trim_to.items()):
            is_same = self._latest.get(name) == self._first[name]
            if offset > self._trimmed[name] and is_same and not self._closed.is_set():
                self._context.topics.trim(name, offset)
                self._trimmed[name] = offset
