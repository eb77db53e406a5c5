"""What a consumer group has committed, asked from outside the group."""

import random
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple

from confluent_kafka import KafkaException, TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Acl, raise_if_denied
from levbag.kafka.reader import NO_EPOCH, Partition, Position
from levbag.kafka.timeouts import close_or_abandon, in_background

_REQUEST_TIMEOUT = 1.0  # seconds
_ONE_BY_ONE_TIMEOUT = 2.0  # seconds for asking partition by partition


class Committed(NamedTuple):
    """A group's committed offset in one partition."""

    position: Position
    topic_id: str | None  # None if another program has set the offset


CommittedOffsets = dict[Partition, Committed | None]  # None where the group has no offset


class Group:
    """Looks up a consumer group's committed offsets.

    This base class finds none, like the demo's broker, which drops the offsets of transactions.
    """

    def request_offsets(self, partitions: Collection[Partition]) -> Future[CommittedOffsets]:
        """A partition is left out if Kafka is away, or an open transaction has its offset."""
        answer: Future[CommittedOffsets] = Future()
        answer.set_result(dict.fromkeys(partitions))
        return answer

    def close(self) -> None:
        """Closes the client, if there is one."""


class BrokerGroup(Group):
    """A real group. We ask through a consumer: the admin client may crash on a timeout here."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._consumer = connection.consumer(name)
        self._acl = Acl("Read", "group", name)
        self._lock = threading.Lock()
        self._closed = False

    def request_offsets(self, partitions: Collection[Partition]) -> Future[CommittedOffsets]:
        in_any_order = random.sample(list(partitions), len(partitions))
        return in_background(lambda: self._ask_all(in_any_order))

    def close(self) -> None:
        self._closed = True
        close_or_abandon(self._close)

    def _ask_all(self, partitions: list[Partition]) -> CommittedOffsets:
        """One open transaction holds up a whole request, so then each partition gets its own."""
        with self._lock:
            if found := self._ask(partitions):
                return found
            deadline = time.monotonic() + _ONE_BY_ONE_TIMEOUT
            while partitions and time.monotonic() < deadline:
                found |= self._ask([partitions.pop()])
            return found

    def _ask(self, partitions: list[Partition]) -> CommittedOffsets:
        if self._closed:
            return {}
        self._consumer.poll(0)  # Its log lines and errors would pile up.
        try:
            found = self._consumer.committed(
                [TopicPartition(*at) for at in partitions], _REQUEST_TIMEOUT
            )
        except KafkaException as exception:
            raise_if_denied(exception.args[0], "read the group's offsets", self._acl)
            return {}
        return {(at.topic, at.partition): _committed(at) for at in found if at.error is None}

    def _close(self) -> None:
        with self._lock:
            self._consumer.close()


def _committed(found: TopicPartition) -> Committed | None:
    position = Position(
        found.offset, NO_EPOCH if found.leader_epoch is None else found.leader_epoch
    )
    return Committed(position, found.metadata or None) if found.offset >= 0 else None
