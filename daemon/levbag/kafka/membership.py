"""Who reads which events partition: the members of the model's consumer group.

A member only holds partitions. A `Reader` fetches them, so that the group's callbacks run where
`poll` is called, between transactions, and no partition is given up while its records are in one.
"""

import math
import time
from collections.abc import Collection
from typing import NamedTuple, Protocol

from confluent_kafka import TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Deposed
from levbag.kafka.member import GroupMember, RebalanceListener
from levbag.kafka.reader import Partition

LEADERS = "leader"  # the id of the leaders' seat
_SEAT_SESSIONS = 1.5  # That seat outlasts the election that a dead leader causes.
_SETTLING = 2.0  # seconds from taking the seat to its rebalance, which could abort a first commit
_NO_GENERATION = b"\xff\xff\xff\xff"  # -1, in metadata whose other fields are text


class Membership(Protocol):
    owned: set[Partition]
    is_joining: bool  # between `join` and the first assignment

    def join(self, partitions: Collection[Partition]) -> None:
        """Asks for a share of these partitions' topics."""

    def poll(self) -> set[Partition]:
        """Gives up what the group has asked for, and returns that. `Deposed` if we were put out."""

    def proof(self) -> object | None:
        """For a commit of offsets, which Kafka then refuses unless we still own the partitions."""

    def close(self) -> None: ...


class StaticMember(NamedTuple):
    """A static place in the group. Whoever takes it needn't wait for its last holder's session.

    Each leader inherits one seat from the one before, which also spares a takeover the seconds by
    which a broker delays the first rebalance of an empty group. Each scorer has its own, and gets
    it back when it couldn't leave because the group's coordinator had died.
    """

    id: str
    spare_topic: str  # any other topic that we may read


class GroupMembership:
    """A member of a real consumer group, with cooperative rebalancing."""

    def __init__(self, connection: Connection, group: str, seat: StaticMember) -> None:
        self._group = group
        self._seat = seat
        self._topics: list[str] = []
        self._wanted: set[Partition] = set()
        self._member_id: str | None = None
        self._revoked: set[Partition] = set()
        self._is_lost = False
        self._rebalance_at = math.inf
        self.owned: set[Partition] = set()
        self.is_joining = False
        properties = {}
        if seat.id == LEADERS:
            session_seconds = connection.session_seconds * _SEAT_SESSIONS
            properties["session.timeout.ms"] = int(session_seconds * 1000)
        listener = RebalanceListener(self._on_assign, self._on_revoke, self._on_lost)
        self._member = GroupMember(connection, group, seat.id, listener, properties)

    def join(self, partitions: Collection[Partition]) -> None:
        self._topics = sorted({topic for topic, _ in partitions})
        self._wanted, self.is_joining = set(partitions), True
        # A seat comes with its last assignment, which may lack new topics and partitions, or be
        # half of a rebalance. Dropping a topic afterwards is the client's one way to a new one.
        self._rebalance_at = time.monotonic() + _SETTLING
        self._member.subscribe([*self._topics, self._seat.spare_topic])

    def poll(self) -> set[Partition]:
        self._member.poll()
        if self._is_lost:
            raise self._put_out()
        if time.monotonic() >= self._rebalance_at and not self.is_joining:
            self._rebalance_at = math.inf
            self._member.subscribe(self._topics)
        revoked, self._revoked = self._revoked, set()
        return revoked

    def proof(self) -> object:
        """The client follows rebalances by itself, so this is asked for at each commit.

        It may also have rejoined as a stranger, or have no generation, and Kafka would take either.
        """
        metadata = self._member.metadata()
        if self._member.id != self._member_id or _NO_GENERATION in metadata:
            raise self._put_out()
        return metadata

    def close(self) -> None:
        """The leaders' seat is kept for a successor, unless that would hold up any scorers."""
        has_company = not self.is_joining and not self._wanted <= self.owned
        self._member.close(leave=has_company or self._seat.id != LEADERS)

    def _on_assign(self, partitions: list[TopicPartition]) -> None:
        previous, self._member_id = self._member_id, self._member.id
        self._is_lost |= bool(self.owned) and previous != self._member_id
        self.owned |= self._ours(partitions)
        self.is_joining = False

    def _on_revoke(self, partitions: list[TopicPartition]) -> None:
        self._revoked |= self._ours(partitions)
        self.owned -= self._ours(partitions)

    def _on_lost(self, partitions: list[TopicPartition]) -> None:
        self._is_lost |= bool(partitions)

    def _ours(self, partitions: list[TopicPartition]) -> set[Partition]:
        return {(at.topic, at.partition) for at in partitions if at.topic in self._topics}

    def _put_out(self) -> Deposed:
        return Deposed(f"Our partitions were lost, as the group {self._group} went on without us")


class Alone:
    """Outside any group: the demo has all that it asks for, and a learner asks for nothing."""

    def __init__(self) -> None:
        self.owned: set[Partition] = set()
        self.is_joining = False

    def join(self, partitions: Collection[Partition]) -> None:
        self.owned = set(partitions)

    def poll(self) -> set[Partition]:
        return set()

    def proof(self) -> None:
        """There is nobody to be fenced from."""

    def close(self) -> None:
        """There is no group to leave."""
