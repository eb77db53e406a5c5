"""A plain producer, which checks that each record arrives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Message

from levbag.errors import Failure, TryLater
from levbag.kafka.connection import Connection
from levbag.kafka.errors import Acl, Denied, raise_if_denied
from levbag.kafka.topics import BrokerTopics, TopicPlan

_ANY_PARTITION = -1
_DEFAULTS = {"message.timeout.ms": "60000"}
# When several records of a batch are at fault, the client reports only that they are invalid.
_BAD_TIMESTAMP = (KafkaError.INVALID_TIMESTAMP, KafkaError.INVALID_RECORD)
_TIMESTAMP_CURE = (
    ". A record's time may be further from now than the topic allows: raise its "
    "message.timestamp.before.max.ms or message.timestamp.after.max.ms"
)


class TooLarge(Exception):
    """A record is over the client's limit. Nothing was sent, and later records can be."""


class Producer:
    """Sends records to one topic, in order, partitioned as the Java client would."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self.topic = topic
        self.delivered = 0
        self._connection = connection.overriding(_DEFAULTS | connection.properties)
        self._producer = self._connection.producer()
        self._acl = Acl("Write", "topic", topic)
        self._error: KafkaError | None = None
        self._sets_timestamps = False

    def create_topic(self, config: Mapping[str, str] | None = None) -> bool:
        """Check that the broker answers, and create the topic if it is missing. True if it was."""
        topics = BrokerTopics(self._connection)
        try:
            if topics.missing_acls([self._acl]):
                raise Denied.for_lack_of(self._acl)
            if topics.describe([self.topic]):
                return False
            # One partition keeps the rows in order, which a drifting stream needs.
            replication = topics.cluster(self.topic).replication()
            topics.create([TopicPlan(self.topic, 1, config or {}, replication)])
        except TryLater as error:
            raise Failure(
                f"{error}.\nFor a secured broker, give --config with kafka: set."
            ) from None
        return True

    def topic_settings(self) -> dict[str, str]:
        """Empty if we may not read them."""
        return BrokerTopics(self._connection).settings(self.topic)

    def send(
        self, key: bytes | None, value: bytes, partition: int = _ANY_PARTITION, timestamp: int = 0
    ) -> None:
        """Queue a record, waiting while the queue is full. A `timestamp` of 0 means now."""
        self._sets_timestamps |= timestamp > 0
        while True:
            try:
                self._producer.produce(
                    self.topic,
                    value,
                    key,
                    partition,
                    on_delivery=self._on_delivery,
                    timestamp=timestamp,
                )
            except BufferError:
                self.wait(0.05)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    raise TooLarge from error
                raise_if_denied(error.args[0], "send", self._acl)
                raise Failure(f"Cannot send to {self.topic}: {error.args[0].str()}") from error
            else:
                return

    def wait(self, seconds: float) -> None:
        """Serve delivery reports for up to `seconds`. Raises `Failure` if it refused a record."""
        with self._noting_errors():
            self._producer.poll(seconds)
        if self._error is not None:
            is_of_time = self._sets_timestamps and self._error.code() in _BAD_TIMESTAMP
            raise Failure(
                f"Sending to {self.topic} failed, and only {self.delivered:,} records are known "
                f"to have arrived: {self._error.str()}{_TIMESTAMP_CURE * is_of_time}"
            )

    def flush(self) -> None:
        """Return once the broker has acknowledged every record."""
        # In short steps, as the client doesn't notice Ctrl-C while it waits.
        with self._noting_errors():
            while self._producer.flush(0.1):
                self.wait(0)
        self.wait(0)

    def close(self) -> None:
        """Drop what has not been sent, and disconnect."""
        with self._noting_errors():
            self._producer.purge()
            self._producer.close()

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """The client raises a fatal error, where it reports the others to `_on_delivery`."""
        try:
            yield
        except KafkaException as exception:
            self._error = self._error or exception.args[0]

    def _on_delivery(self, error: KafkaError | None, _: Message) -> None:
        if error is None:
            self.delivered += 1
        elif self._error is None:
            self._error = error
