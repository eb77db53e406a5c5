"""A plain producer, which checks that each record arrives."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Message

from levbag.errors import Failure, TryLater
from levbag.kafka.connection import TIMEOUT, Connection
from levbag.kafka.errors import Denied, Right, raise_if_denied
from levbag.kafka.topics import BrokerTopics, TopicPlan

_ANY_PARTITION = -1
_DEFAULTS = {"message.timeout.ms": "60000"}


class TooLarge(Exception):
    """A record is over the client's limit. Nothing was sent, and the feed can go on."""


class Producer:
    """Sends records to one topic, in order, partitioned as the Java client would."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self.topic = topic
        self.delivered = 0
        self._connection = connection.overriding(_DEFAULTS | connection.properties)
        self._producer = self._connection.producer()
        self._right = Right("Write", "topic", topic)
        self._refusal: KafkaError | None = None

    def create_topic(self) -> bool:
        """Check that the broker answers, and create the topic if it is missing. True if it was."""
        topics = BrokerTopics(self._connection)
        try:
            if topics.lacking([self._right]):
                raise Denied.for_lack_of(self._right)
            if topics.describe([self.topic]):
                return False
            # One partition keeps the rows in order, which a drifting stream needs.
            replication = topics.cluster(self.topic).replication()
            topics.create([TopicPlan(self.topic, 1, {}, replication)])
            deadline = time.monotonic() + TIMEOUT
            while not topics.describe([self.topic]) and time.monotonic() < deadline:
                time.sleep(0.05)
        except TryLater as error:
            raise Failure(
                f"{error}\nCheck the address. For a secured broker, give --config with kafka: set."
            ) from None
        return True

    def send(self, key: bytes | None, value: bytes, partition: int = _ANY_PARTITION) -> None:
        """Queue a record, waiting while the queue is full."""
        while True:
            try:
                self._producer.produce(
                    self.topic, value, key, partition, on_delivery=self._on_delivery
                )
            except BufferError:
                self.wait(0.05)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    raise TooLarge from error
                raise_if_denied(error.args[0], "send", self._right)
                raise Failure(f"Cannot send to {self.topic}: {error.args[0].str()}") from error
            else:
                return

    def wait(self, seconds: float) -> None:
        """Hear the broker for up to `seconds`. Raises `Failure` if it refused a record."""
        with self._hearing():
            self._producer.poll(seconds)
        if self._refusal is not None:
            raise Failure(
                f"Sending to {self.topic} failed, and only {self.delivered:,} records are known "
                f"to have arrived: {self._refusal.str()}"
            )

    def flush(self) -> None:
        """Return once the broker has acknowledged every record."""
        # In short steps, as the client doesn't notice Ctrl-C while it waits.
        with self._hearing():
            while self._producer.flush(0.1):
                self.wait(0)
        self.wait(0)

    def close(self) -> None:
        """Drop what has not been sent, and disconnect."""
        with self._hearing():
            self._producer.purge()
            self._producer.close()

    @contextmanager
    def _hearing(self) -> Iterator[None]:
        """The client raises a fatal error, where it reports the others to `_on_delivery`."""
        try:
            yield
        except KafkaException as exception:
            self._refusal = self._refusal or exception.args[0]

    def _on_delivery(self, error: KafkaError | None, _: Message) -> None:
        if error is None:
            self.delivered += 1
        elif self._refusal is None:
            self._refusal = error
