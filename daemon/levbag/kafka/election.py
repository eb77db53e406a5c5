"""Who leads: the member of a consumer group that is given the journal's one partition."""

from contextlib import suppress
from typing import Protocol

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from levbag.kafka.conditions import Deposed, attempt, raise_if_denied
from levbag.kafka.connection import Connection
from levbag.kafka.patience import close_or_abandon


class Election(Protocol):
    def elected(self) -> bool:
        """Call often. Raises `Deposed` once an office that we held has ended."""

    def close(self) -> None:
        """Withdraws, so that a successor needn't wait for our session to time out."""


class GroupElection:
    """Good for one term of office, so that only a new assignment can start another."""

    def __init__(self, connection: Connection, group: str, topic: str, replica_id: str) -> None:
        self._group = group
        self._elected = self._closed = False
        self._ending: str | None = None
        # Sticky, so that a newcomer leaves the leader alone. Static, so that a process that is
        # restarted on the same disk gets its place back without waiting out the old session.
        required = {
            "partition.assignment.strategy": "cooperative-sticky",
            "group.instance.id": replica_id,
            "fetch.wait.max.ms": 500,
        }
        self._consumer = connection.consumer(group, required)
        self._consumer.subscribe(
            [topic], on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost
        )

    def elected(self) -> bool:
        with attempt(f"take part in the group {self._group}"):
            message = self._consumer.poll(0)
        if message is not None and (error := message.error()) is not None:
            raise_if_denied(error, f"join the group {self._group}")
            if error.fatal() or error.code() == KafkaError._FATAL:
                raise Deposed(f"Put out of the group {self._group}: {error.str()}")
        if self._ending is not None:
            raise Deposed(f"The leadership was {self._ending}")
        return self._elected

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_or_abandon(self._leave)

    def _leave(self) -> None:
        # A static member that merely closes keeps its place until its session ends.
        with suppress(KafkaException):
            self._consumer.unsubscribe()
            for _ in range(5):
                self._consumer.poll(0.01)
        self._consumer.close()

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
            self._elected = True
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions:
            self._ending = "given to another replica"

    def _on_lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions:
            self._ending = "lost, as Kafka didn't hear from us in time"


class Unopposed:
    """For the demo, where there is no second replica."""

    def elected(self) -> bool:
        return True

    def close(self) -> None:
        """There is no group to leave."""
