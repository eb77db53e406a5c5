"""What a consumer group has committed, and who is in it, asked from outside the group."""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition

from levbag.kafka.admin import Admin
from levbag.kafka.conditions import Right, raise_if_denied
from levbag.kafka.connection import TIMEOUT
from levbag.kafka.patience import close_or_abandon
from levbag.kafka.reader import Partition

_FIRST_PATIENCE = 1.0  # seconds. Told that there is no coordinator yet, the client stops asking.
_OF_ONE_PARTITION = (KafkaError.UNSTABLE_OFFSET_COMMIT, KafkaError.UNKNOWN_TOPIC_OR_PART)


class Committed(NamedTuple):
    offset: int
    topic_id: str | None  # None if another program has set the offset


OffsetSurvey = Callable[[], dict[Partition, Committed | None] | None]  # None until it is answered


class Group(Protocol):
    def survey_offsets(self, partitions: Collection[Partition]) -> OffsetSurvey:
        """A partition is left out if Kafka is away, or an open transaction has its offset."""

    def has_several_members(self) -> bool:
        """False if the broker won't say."""


class BrokerGroup:
    def __init__(self, admin: Admin, name: str) -> None:
        self._client = admin.client
        self._connection = admin.connection
        self._name = name
        self._client_since = time.monotonic()
        self._retired: list[object] = []
        self._patience = _FIRST_PATIENCE

    def survey_offsets(self, partitions: Collection[Partition]) -> OffsetSurvey:
        asked = ConsumerGroupTopicPartitions(self._name, [TopicPartition(*at) for at in partitions])
        (answer,) = self._client.list_consumer_group_offsets(
            [asked], require_stable=True, request_timeout=self._patience
        ).values()

        def offsets() -> dict[Partition, Committed | None] | None:
            if not answer.done():
                return None
            try:
                found = answer.result().topic_partitions
            except KafkaException as exception:
                right = Right("Read", "group", self._name)
                raise_if_denied(exception.args[0], "read the group's offsets", right)
                found = []
            if any(at.error is None or at.error.code() in _OF_ONE_PARTITION for at in found):
                self._patience = _FIRST_PATIENCE
            else:
                self._note_failure()
            return {(at.topic, at.partition): _committed(at) for at in found if at.error is None}

        return offsets

    def has_several_members(self) -> bool:
        answers = self._client.describe_consumer_groups([self._name], request_timeout=TIMEOUT)
        try:
            return len(answers[self._name].result().members) > 1
        except KafkaException:
            return False

    def _note_failure(self) -> None:
        """A client may go on asking a coordinator that has moved, so in time it is replaced."""
        self._patience = min(2 * self._patience, TIMEOUT)
        if time.monotonic() - self._client_since > TIMEOUT:
            # The one before has had no request for as long as any may take.
            idle, self._retired = self._retired, [self._client]
            self._client, self._client_since = self._connection.admin(), time.monotonic()
            close_or_abandon(idle.clear)


class ForgetfulGroup:
    """On librdkafka's built-in broker, which drops the offsets of transactions."""

    def survey_offsets(self, partitions: Collection[Partition]) -> OffsetSurvey:
        return lambda: dict.fromkeys(partitions)

    def has_several_members(self) -> bool:
        return False


def _committed(found: TopicPartition) -> Committed | None:
    return Committed(found.offset, found.metadata or None) if found.offset >= 0 else None
