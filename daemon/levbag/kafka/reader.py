"""Reads committed records from partitions that we choose, at offsets that we keep."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from confluent_kafka import KafkaError, Message, TopicPartition

from levbag.errors import TryLater
from levbag.kafka.conditions import OffsetGone, attempt, raise_if_denied
from levbag.kafka.connection import TIMEOUT, Connection
from levbag.kafka.patience import close_or_abandon

Partition = tuple[str, int]
KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER = "__key_schema_id", "__value_schema_id"


class Record(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int  # milliseconds since 1970, or -1
    key: bytes | None
    value: bytes | None
    headers: Any = None  # pairs of a name and bytes, if it has any and the reader was asked to


class Reader:
    def __init__(self, connection: Connection, group: str, with_headers: bool = False) -> None:
        self._consumer = connection.consumer(group)
        self._with_headers = with_headers
        self.positions: dict[Partition, int] = {}  # the offset to read next
        self.exhausted: set[Partition] = set()  # read to the end, when last we heard
        self._paused: set[Partition] = set()
        self._closed = False

    def add(self, offsets: Mapping[Partition, int]) -> None:
        self.positions.update(offsets)
        self._consumer.incremental_assign([TopicPartition(*at, to) for at, to in offsets.items()])

    def remove(self, partitions: Iterable[Partition]) -> None:
        for partition in self.positions.keys() & partitions:
            self.pause(partition)
            self._paused.remove(partition)
            self.exhausted.discard(partition)
            del self.positions[partition]

    def pause(self, partition: Partition) -> None:
        """Also drops what was fetched ahead. `resume` fetches it again, from our own position."""
        if partition not in self._paused:
            self._paused.add(partition)
            self._consumer.incremental_unassign([TopicPartition(*partition)])

    def resume(self, partition: Partition) -> None:
        if partition in self._paused:
            self._paused.remove(partition)
            self.add({partition: self.positions[partition]})

    def is_at_end(self, partition: Partition) -> bool:
        """Whether we have all of a partition's committed records, as far as we have heard."""
        if partition in self.exhausted:
            return True
        end = self.last_known_end(partition)
        return end is not None and self.positions[partition] >= end

    def read(self, most: int, timeout: float) -> list[Record]:
        """Waits up to `timeout` for a first record, and adds those that are already here."""
        messages = self._consumer.consume(most, 0)
        if not messages and timeout > 0 and (first := self._consumer.poll(timeout)) is not None:
            messages = [first, *self._consumer.consume(most, 0)]
        records = []
        positions, exhausted = self.positions, self.exhausted
        for message in messages:
            if (error := message.error()) is not None:
                self._on_event(message, error)
                continue
            topic, number, offset = message.topic(), message.partition(), message.offset()
            assert topic is not None and number is not None and offset is not None  # noqa: PT018
            positions[topic, number] = offset + 1
            if exhausted:
                exhausted.discard((topic, number))
            time = message.timestamp()[1]
            records.append(Record(topic, number, offset, time, message.key(), message.value()))
        if self._with_headers:
            delivered = (message for message in messages if message.error() is None)
            for record, message in zip(records, delivered, strict=True):
                record.headers = message.headers()
        return records

    def _on_event(self, message: Message, error: KafkaError) -> None:
        partition = (message.topic() or "", message.partition() or 0)
        if error.code() == KafkaError._PARTITION_EOF:
            # Steps over transaction markers, so that their expiry doesn't look like lost input.
            self.positions[partition] = max(self.positions[partition], message.offset() or 0)
            self.exhausted.add(partition)
        elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE):
            raise OffsetGone(f"{partition[0]}[{partition[1]}]: {error.str()}")
        else:
            raise_if_denied(error, f"read the topic {partition[0]}")
            raise TryLater(f"Cannot read the topic {partition[0]}: {error.str()}")

    def bounds(self, partition: Partition) -> tuple[int, int]:
        """The first offset that a partition still has, and the one after its last."""
        with attempt(f"read the offsets of the topic {partition[0]}"):
            bounds = self._consumer.get_watermark_offsets(TopicPartition(*partition), TIMEOUT)
        if bounds is None:
            raise TryLater(f"Kafka did not give the offsets of the topic {partition[0]}")
        return bounds

    def last_known_end(self, partition: Partition) -> int | None:
        """From the latest fetch: the broker isn't asked."""
        _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
        return end if end >= 0 else None

    def committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The offsets that the group has, where it has any."""
        with attempt("read the consumer group's offsets"):
            found = self._consumer.committed([TopicPartition(*at) for at in partitions], TIMEOUT)
        return {(at.topic, at.partition): at.offset for at in found if at.offset >= 0}

    def group_metadata(self) -> object:
        return self._consumer.consumer_group_metadata()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_or_abandon(self._consumer.close)
