"""A static member of a consumer group that holds partitions and fetches nothing."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Deposed, attempt, raise_if_denied
from levbag.kafka.timeouts import close_or_abandon

_Callback = Callable[[list[TopicPartition]], None]
_LEAVING_POLLS = 5


class RebalanceListener(NamedTuple):
    """Rebalance callbacks. `GroupMember.poll` calls them, until the member is closed."""

    on_assign: _Callback
    on_revoke: _Callback
    on_lost: _Callback


class GroupMember:
    """A consumer that joins a group only to be assigned partitions, which it keeps paused.

    Rebalances are cooperative and sticky, so that a newcomer leaves the others alone.
    """

    def __init__(
        self,
        connection: Connection,
        group: str,
        instance_id: str,
        listener: RebalanceListener,
        properties: Mapping[str, object] | None = None,
    ) -> None:
        self._group = group
        self._listener = listener
        self._closed = False
        required = {
            "partition.assignment.strategy": "cooperative-sticky",
            "group.instance.id": instance_id,
            "fetch.wait.max.ms": 500,
            **(properties or {}),
        }
        self._consumer = connection.consumer(group, required)

    @property
    def id(self) -> str | None:
        """The broker gives a new one to a member that was evicted and has joined again."""
        return self._consumer.memberid()

    def metadata(self) -> bytes:
        metadata: object = self._consumer.consumer_group_metadata()
        assert isinstance(metadata, bytes)
        return metadata

    def subscribe(self, topics: list[str]) -> None:
        self._consumer.subscribe(
            topics,
            on_assign=self._on_assign,
            on_revoke=lambda _, partitions: self._notify(self._listener.on_revoke, partitions),
            on_lost=lambda _, partitions: self._notify(self._listener.on_lost, partitions),
        )

    def poll(self) -> None:
        """Runs the listener. Raises `Deposed` if another has taken our instance id."""
        with attempt(f"take part in the group {self._group}"):
            message = self._consumer.poll(0)
        if message is not None and (error := message.error()) is not None:
            raise_if_denied(error, f"join the group {self._group}")
            if error.fatal() or error.code() == KafkaError._FATAL:
                raise Deposed(f"Put out of the group {self._group}: {error.str()}")

    def close(self, leave: bool) -> None:
        """A static member that doesn't leave keeps its place until its session ends."""
        if not self._closed:
            self._closed = True
            close_or_abandon(partial(self._close, leave))

    def _close(self, leave: bool) -> None:
        """Destroys the client by dropping the one reference to it, which runs no callback.

        `Consumer.close` does run them. In the middle of a rebalance, one may then wait for ever
        for the group that has just ended, and keep the interpreter's lock meanwhile.
        """
        with suppress(KafkaException):
            if leave:
                self._consumer.unsubscribe()
                for _ in range(_LEAVING_POLLS):
                    self._consumer.poll(0.01)
            self._consumer.poll(0)  # An assignment that isn't taken could hold up the client's end.
        del self._consumer

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._notify(self._listener.on_assign, partitions)
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)

    def _notify(self, callback: _Callback, partitions: list[TopicPartition]) -> None:
        if not self._closed:
            callback(partitions)
