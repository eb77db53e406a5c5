"""What a Kafka error means for us: try later, step down, or stop."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from levbag.errors import Failure, TryLater

_RIGHTS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "a topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "a consumer group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "the transactional id",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "the cluster",
}


class Denied(Failure):
    """The broker refuses our credentials, or an operation."""


class Deposed(TryLater):
    """This replica may no longer write, and can't know whether its last transaction counted."""


class OffsetGone(Exception):
    """A partition no longer has the offset that we were to read next."""


def raise_if_denied(error: KafkaError, doing: str) -> None:
    if error.code() in _RIGHTS:
        raise Denied(
            f"Not allowed to {doing}: our Kafka user lacks a right on {_RIGHTS[error.code()]} "
            f"({error.str()}). docs/security.md lists the ACLs to grant."
        )


@contextmanager
def attempt(doing: str) -> Iterator[None]:
    """Turns the client's exceptions into `Denied` or `TryLater`."""
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        raise_if_denied(error, doing)
        raise TryLater(f"Cannot {doing}: {error.str()}") from exception
