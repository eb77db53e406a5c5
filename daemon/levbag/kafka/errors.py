"""What a Kafka error means for us: try later, step down, or stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException

from levbag.errors import Failure, TryLater

_RESOURCES = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "a topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "a consumer group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "the transactional id",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "the cluster",
}


class Acl(NamedTuple):
    """A permission that we need: one operation on one Kafka resource."""

    operation: str
    kind: Literal["topic", "group", "transactional id"]
    name: str

    def __str__(self) -> str:
        return f"{self.operation} on the {self.kind} {self.name}"


class Denied(Failure):
    """The broker refuses our credentials, or an operation."""

    @classmethod
    def for_lack_of(cls, *acls: Acl) -> Self:
        return cls(
            f"Our Kafka user lacks {', '.join(map(str, acls))}. "
            "docs/reference/kafka.md lists the ACLs to grant."
        )


class Deposed(TryLater):
    """This replica may no longer write, and can't know whether its last transaction counted."""


class OffsetGone(Exception):
    """A partition no longer has the offset that we were to read next, or what came before it.

    `truncated_at` is where its log diverges from the one that we read, if the broker says so.
    """

    def __init__(self, partition: tuple[str, int], cause: str, truncated_at: int | None) -> None:
        super().__init__(f"{partition[0]}[{partition[1]}]: {cause}")
        self.partition = partition
        self.truncated_at = truncated_at


def raise_if_denied(error: KafkaError, doing: str, needs: Acl | None = None) -> None:
    if error.code() in _RESOURCES:
        if needs is not None:
            raise Denied.for_lack_of(needs)
        raise Denied(
            f"Not allowed to {doing}: our Kafka user lacks a right on {_RESOURCES[error.code()]} "
            f"({error.str()}). docs/reference/kafka.md lists the ACLs to grant."
        )


@contextmanager
def attempt(doing: str, needs: Acl | None = None) -> Iterator[None]:
    """Turns the client's exceptions into `Denied` or `TryLater`."""
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        raise_if_denied(error, doing, needs)
        raise TryLater(f"Cannot {doing}: {error.str()}") from exception
