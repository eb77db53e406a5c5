"""Who leads: the member of a consumer group that is given the journal's one partition."""

import time
from contextlib import suppress
from functools import partial
from typing import Protocol

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from levbag.kafka.conditions import Deposed, attempt, raise_if_denied
from levbag.kafka.connection import Connection
from levbag.kafka.patience import close_or_abandon

_SILENT_SESSIONS = 3


class Election(Protocol):
    def elected(self) -> bool:
        """Call often. Raises `Deposed` once an office that we held has ended."""

    def stand_again_if_silent(self, seconds: float) -> None:
        """A standby calls it with how long it has heard nothing from a leader."""

    def close(self) -> None:
        """Withdraws, so that a successor needn't wait for our session to time out."""


class GroupElection:
    """Good for one term of office, so that only a new assignment can start another."""

    def __init__(self, connection: Connection, group: str, topic: str, replica_id: str) -> None:
        self._connection = connection
        self._group = group
        self._topic = topic
        self._replica_id = replica_id
        self._patience = _SILENT_SESSIONS * connection.session_seconds
        self._stand()

    def _stand(self) -> None:
        self._standing_since = time.monotonic()
        self._elected = self._closed = False
        self._ending: str | None = None
        # Sticky, so that a newcomer leaves the leader alone. Static, so that a process that is
        # restarted on the same disk gets its place back without waiting out the old session.
        required = {
            "partition.assignment.strategy": "cooperative-sticky",
            "group.instance.id": self._replica_id,
            "fetch.wait.max.ms": 500,
        }
        self._consumer = self._connection.consumer(self._group, required)
        self._consumer.subscribe(
            [self._topic],
            on_assign=self._on_assign,
            on_revoke=self._on_revoke,
            on_lost=self._on_lost,
        )

    def elected(self) -> bool:
        serve_callbacks(self._consumer, self._group)
        if self._ending is not None:
            raise Deposed(f"The leadership was {self._ending}")
        return self._elected

    def stand_again_if_silent(self, seconds: float) -> None:
        """A broker that was killed can come back with a group in which nobody has the partition.

        Leaving and joining forces a new assignment, which leaves a sound but idle leader alone.
        """
        if min(seconds, time.monotonic() - self._standing_since) > self._patience:
            self.close()
            self._stand()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_or_abandon(partial(leave, self._consumer))

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
            self._elected |= consumer is self._consumer  # and not one that we have left behind
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions and consumer is self._consumer:
            self._ending = "given to another replica"

    def _on_lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions and consumer is self._consumer:
            self._ending = "lost, as Kafka didn't hear from us in time"


class Unopposed:
    """For the demo, where there is no second replica."""

    def elected(self) -> bool:
        return True

    def stand_again_if_silent(self, seconds: float) -> None:
        """There is no standby."""

    def close(self) -> None:
        """There is no group to leave."""


def serve_callbacks(consumer: Consumer, group: str) -> None:
    """For a member that fetches nothing. Raises `Deposed` if another has taken its static id."""
    with attempt(f"take part in the group {group}"):
        message = consumer.poll(0)
    if message is not None and (error := message.error()) is not None:
        raise_if_denied(error, f"join the group {group}")
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise Deposed(f"Put out of the group {group}: {error.str()}")


def leave(consumer: Consumer) -> None:
    # A static member that merely closes keeps its place until its session ends.
    with suppress(KafkaException):
        consumer.unsubscribe()
        for _ in range(5):
            consumer.poll(0.01)
    consumer.close()
