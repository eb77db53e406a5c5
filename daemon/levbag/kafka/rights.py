"""Asks the broker which rights we lack, without using them."""

import time
from collections.abc import Collection
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from levbag.kafka.admin import Admin
from levbag.kafka.conditions import Right, attempt
from levbag.kafka.connection import TIMEOUT, Connection

_DENIALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_NO_COORDINATOR_YET = (
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.NOT_COORDINATOR,
    KafkaError._TIMED_OUT,
)
_PATIENCE = 5  # seconds
_GROUP_TRY = 0.5  # seconds
_NEVER = 3600  # seconds: the longest that the client allows
_LONGEST_TIMEOUT = 2**31 - 1  # milliseconds


def lacking(admin: Admin, rights: Collection[Right]) -> list[Right]:
    """Those of the rights on topics and groups that the broker says we don't have."""
    resources = dict.fromkeys((right.kind, right.name) for right in rights)
    granted = {resource: _granted(admin, *resource) for resource in resources}
    return [
        right
        for right in rights
        if (operations := granted[right.kind, right.name]) is not None
        and right.operation.upper() not in operations
    ]


def _granted(admin: Admin, kind: str, name: str) -> set[str] | None:
    """What we may do with a resource; None if the broker won't say."""
    if kind == "transactional id":
        return None
    describe = _describe_topic if kind == "topic" else _describe_group
    try:
        description = describe(admin, name)
    except KafkaException as exception:
        # Each right that we need implies Describe. Or else it may just not exist yet.
        return set() if exception.args[0].code() in _DENIALS else None
    operations = {operation.name for operation in description.authorized_operations or ()}
    # We have just described it, so a list that says we may not is no real list.
    return operations if "DESCRIBE" in operations and "ALL" not in operations else None


def _describe_topic(admin: Admin, name: str) -> Any:
    answers = admin.client.describe_topics(
        TopicCollection([name]), include_authorized_operations=True, request_timeout=_PATIENCE
    )
    return admin.result(answers[name])


def _describe_group(admin: Admin, name: str) -> Any:
    """In short tries: told that a new cluster has no coordinator yet, the client stops asking.

    We time them ourselves. The client aborts the process if it finds the coordinator for a request
    that it has already timed out.
    """
    deadline = time.monotonic() + _PATIENCE
    while True:
        answers = admin.client.describe_consumer_groups(
            [name], include_authorized_operations=True, request_timeout=_NEVER
        )
        try:
            return answers[name].result(_GROUP_TRY)
        except TimeoutError:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None
        except KafkaException as exception:
            if exception.args[0].code() not in _NO_COORDINATOR_YET or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def is_vacant(admin: Admin, group: str) -> bool:
    """Whether a group is known to have no member."""
    try:
        return not _describe_group(admin, group).members
    except KafkaException as exception:
        return bool(exception.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND)


def may_take(connection: Connection, transactional_id: str) -> bool:
    """Asks for the id with a timeout that a broker refuses, though only once it has let us by.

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
