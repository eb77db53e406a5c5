"""Asks the broker which ACLs we lack, without using them.

Groups are asked about through a consumer. The admin client can abort the whole process when a
request to a group's coordinator times out, so no such request is made anywhere.
"""

import time
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)

from levbag.kafka.admin import Admin
from levbag.kafka.connection import TIMEOUT, Connection
from levbag.kafka.errors import Acl, attempt
from levbag.kafka.timeouts import close_or_abandon

_AFTER_A_COMMIT = {
    KafkaError.GROUP_AUTHORIZATION_FAILED: {"DESCRIBE"},
    KafkaError.TOPIC_AUTHORIZATION_FAILED: {"DESCRIBE", "READ"},
    KafkaError.UNKNOWN_TOPIC_OR_PART: {"DESCRIBE", "READ"},
}
_REQUEST_TIMEOUT = 5  # seconds
_GROUP_TIMEOUT = 0.2  # seconds
_NO_PARTITION = 2**31 - 1
_LONGEST_TIMEOUT = 2**31 - 1000  # milliseconds, with room for the client's own sums

Granted = set[str] | None  # what we may do with a resource; None if the broker won't say


def missing(admin: Admin, acls: Collection[Acl]) -> list[Acl]:
    """Those of the ACLs on topics and groups that the broker says we don't have."""
    topics, groups = (
        list(dict.fromkeys(acl.name for acl in acls if acl.kind == kind))
        for kind in ("topic", "group")
    )
    granted = {("topic", name): _granted_on_topic(admin, name) for name in topics}
    for name in groups:
        granted["group", name] = _granted_on_group(admin.connection, name, topics[0])
    return [
        acl
        for acl in acls
        if (operations := granted.get((acl.kind, acl.name))) is not None
        and acl.operation.upper() not in operations
    ]


def _granted_on_topic(admin: Admin, name: str) -> Granted:
    def request(timeout: float) -> Future[Any]:
        return admin.client.describe_topics(
            TopicCollection([name]), include_authorized_operations=True, request_timeout=timeout
        )[name]

    try:
        description = admin.ask(request, name)
    except KafkaException as exception:
        # Each ACL that we need implies Describe. Or else it may just not exist yet.
        return set() if exception.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED else None
    operations = {operation.name for operation in description.authorized_operations or ()}
    # We have just described it, so a list that says we may not is no real list.
    return operations if "DESCRIBE" in operations and "ALL" not in operations else None


def _granted_on_group(connection: Connection, group: str, any_topic: str) -> Granted:
    """Commits to a partition that no topic has. A broker refuses that, but checks Read first."""
    answers: list[int] = []

    def on_commit(error: KafkaError | None, _: object) -> None:
        answers.append(error.code() if error else KafkaError.NO_ERROR)

    consumer = connection.consumer(group, {"on_commit": on_commit})
    deadline = time.monotonic() + _REQUEST_TIMEOUT
    try:
        if not _may_describe(consumer, any_topic, deadline):
            return set()
        consumer.commit(offsets=[TopicPartition(any_topic, _NO_PARTITION, 0)], asynchronous=True)
        while not answers and time.monotonic() < deadline:
            consumer.poll(0.01)
        return _AFTER_A_COMMIT.get(answers[0]) if answers else None
    except (KafkaException, TimeoutError):
        return None
    finally:
        close_or_abandon(consumer.close)


def _may_describe(consumer: Consumer, any_topic: str, deadline: float) -> bool:
    """Raises `TimeoutError` if the group's coordinator doesn't answer."""
    while time.monotonic() < deadline:
        try:
            consumer.committed([TopicPartition(any_topic, 0)], _GROUP_TIMEOUT)
            return True
        except KafkaException as exception:
            # Being refused the coordinator's address ends no request: it comes as an event.
            events = [message.error() for message in consumer.consume(100, 0.02)]
            codes = {error.code() for error in (exception.args[0], *events) if error}
            if KafkaError.GROUP_AUTHORIZATION_FAILED in codes:
                return False
    raise TimeoutError


def is_group_empty(admin: Admin, group: str, any_topic: str) -> bool:
    """Whether a group is known to have no member."""
    if not _granted_on_group(admin.connection, group, any_topic):
        return False  # The list leaves out a group that we may not describe.
    try:
        listing = admin.ask(
            lambda _: admin.client.list_consumer_groups(request_timeout=_REQUEST_TIMEOUT), any_topic
        )
    except KafkaException:
        return False
    states = {each.state for each in listing.valid if each.group_id == group}
    return not listing.errors and states <= {ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD}


def may_use_transactional_id(connection: Connection, transactional_id: str) -> bool:
    """Asks for the id with a timeout that a broker refuses, but only after checking the ACL.

    A broker that allows any timeout does give us the id, so call this only while nobody has it.
    """
    timeouts = {"transaction.timeout.ms": str(_LONGEST_TIMEOUT)}
    producer = connection.overriding(timeouts).producer(transactional_id)
    with attempt(f"ask for the transactional id {transactional_id}"):
        try:
            producer.init_transactions(TIMEOUT)
        except KafkaException as exception:
            code = exception.args[0].code()
            if code == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
                return False
            if code != KafkaError.INVALID_TRANSACTION_TIMEOUT:
                raise
    return True
