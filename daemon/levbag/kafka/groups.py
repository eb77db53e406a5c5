"""What a consumer group has committed, asked from outside the group."""

import random
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from confluent_kafka import KafkaException, TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Right, raise_if_denied
from levbag.kafka.reader import NO_EPOCH, Partition, Position
from levbag.kafka.timeouts import close_or_abandon, in_background

_PATIENCE = 1.0  # seconds for one request
_SINGLY = 2.0  # seconds for asking partition by partition


class Committed(NamedTuple):
    """What a group has for one partition."""

    position: Position
    topic_id: str | None  # None if another program has set the offset


Found = dict[Partition, Committed | None]


class Group(Protocol):
    def survey(self, partitions: Collection[Partition]) -> Future[Found]:
        """A partition is left out if Kafka is away, or an open transaction has its offset."""

    def close(self) -> None: ...


class BrokerGroup:
    """Asks through a consumer: the admin client may crash when such a request times out."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._consumer = connection.consumer(name)
        self._right = Right("Read", "group", name)
        self._in_use = threading.Lock()
        self._closed = False

    def survey(self, partitions: Collection[Partition]) -> Future[Found]:
        in_any_order = random.sample(list(partitions), len(partitions))
        return in_background(lambda: self._ask_all(in_any_order))

    def close(self) -> None:
        self._closed = True
        close_or_abandon(self._close)

    def _ask_all(self, partitions: list[Partition]) -> Found:
        """One open transaction holds up a whole request, so then each partition gets its own."""
        with self._in_use:
            if found := self._ask(partitions):
                return found
            deadline = time.monotonic() + _SINGLY
            while partitions and time.monotonic() < deadline:
                found |= self._ask([partitions.pop()])
            return found

    def _ask(self, partitions: list[Partition]) -> Found:
        if self._closed:
            return {}
        self._consumer.poll(0)  # Its log lines and errors would pile up.
        try:
            found = self._consumer.committed([TopicPartition(*at) for at in partitions], _PATIENCE)
        except KafkaException as exception:
            raise_if_denied(exception.args[0], "read the group's offsets", self._right)
            return {}
        return {(at.topic, at.partition): _committed(at) for at in found if at.error is None}

    def _close(self) -> None:
        with self._in_use:
            self._consumer.close()


class ForgetfulGroup:
    """On librdkafka's built-in broker, which drops the offsets of transactions."""

    def survey(self, partitions: Collection[Partition]) -> Future[Found]:
        answer: Future[Found] = Future()
        answer.set_result(dict.fromkeys(partitions))
        return answer

    def close(self) -> None:
        """There is no client."""


def _committed(found: TopicPartition) -> Committed | None:
    position = Position(
        found.offset, NO_EPOCH if found.leader_epoch is None else found.leader_epoch
    )
    return Committed(position, found.metadata or None) if found.offset >= 0 else None
