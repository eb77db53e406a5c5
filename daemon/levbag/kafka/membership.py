"""Who reads which events partition: the members of the model's consumer group.

A member only holds partitions. A `Reader` fetches them, so that the group's callbacks run where
`poll` is called, between transactions, and no partition is given up while its records are in one.
"""

import math
import time
from collections.abc import Collection
from typing import NamedTuple

from confluent_kafka import TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Deposed
from levbag.kafka.member import GroupMember, RebalanceListener
from levbag.kafka.reader import Partition

LEADERS = "leader"  # the `group.instance.id` that all leaders use
_LEADERS_SESSIONS = 1.5  # That member's session outlasts the election that a dead leader causes.
_REBALANCE_DELAY = 2.0  # seconds from joining to our rebalance, which could abort a first commit
_NO_GENERATION = b"\xff\xff\xff\xff"  # -1, in metadata whose other fields are text


class Membership:
    """Which events partitions this process owns.

    This base class joins no group and owns all that it asks for. It serves the demo, and a
    learner, which asks for nothing.
    """

    def __init__(self) -> None:
        self.owned: set[Partition] = set()
        self.is_joining = False  # between `join` and the first assignment

    def join(self, partitions: Collection[Partition]) -> None:
        """Subscribes to these partitions' topics."""
        self.owned = set(partitions)

    def poll(self) -> set[Partition]:
        """Serves rebalances, and returns the revoked partitions. `Deposed` if we were evicted."""
        return set()

    def metadata(self) -> object | None:
        """For a commit of offsets, which Kafka then refuses unless we still own the partitions."""
        return None

    def close(self) -> None:
        """Leaves the group, if there is one."""


class StaticMember(NamedTuple):
    """A `group.instance.id`. Whoever joins with it needn't wait for its last user's session to end.

    All leaders use the same id, which also spares a takeover the seconds by which a broker delays
    the first rebalance of an empty group. Each scorer has its own, and joins with it again when it
    couldn't leave because the group's coordinator had died.
    """

    id: str
    spare_topic: str  # any other topic that we may read


class GroupMembership(Membership):
    """A static member of a real consumer group, with cooperative rebalancing."""

    def __init__(self, connection: Connection, group: str, instance: StaticMember) -> None:
        super().__init__()
        self._group = group
        self._instance = instance
        self._topics: list[str] = []
        self._wanted: set[Partition] = set()
        self._member_id: str | None = None
        self._revoked: set[Partition] = set()
        self._is_lost = False
        self._rebalance_at = math.inf
        properties = {}
        if instance.id == LEADERS:
            session_seconds = connection.session_seconds * _LEADERS_SESSIONS
            properties["session.timeout.ms"] = int(session_seconds * 1000)
        listener = RebalanceListener(self._on_assign, self._on_revoke, self._on_lost)
        self._member = GroupMember(connection, group, instance.id, listener, properties)

    def join(self, partitions: Collection[Partition]) -> None:
        self._topics = sorted({topic for topic, _ in partitions})
        self._wanted, self.is_joining = set(partitions), True
        # A static member gets its last assignment back, which may lack new partitions, or be half
        # of a rebalance. Unsubscribing from a topic later is the client's one way to force another.
        self._rebalance_at = time.monotonic() + _REBALANCE_DELAY
        self._member.subscribe([*self._topics, self._instance.spare_topic])

    def poll(self) -> set[Partition]:
        self._member.poll()
        if self._is_lost:
            raise self._evicted()
        if time.monotonic() >= self._rebalance_at and not self.is_joining:
            self._rebalance_at = math.inf
            self._member.subscribe(self._topics)
        revoked, self._revoked = self._revoked, set()
        return revoked

    def metadata(self) -> object:
        """The client follows rebalances by itself, so this is asked for at each commit.

        It may have rejoined as a new member, or have no generation, and Kafka would take either.
        """
        metadata = self._member.metadata()
        if self._member.id != self._member_id or _NO_GENERATION in metadata:
            raise self._evicted()
        return metadata

    def close(self) -> None:
        """A leader stays a member for its successor, unless that would hold up any scorers."""
        has_scorers = not self.is_joining and not self._wanted <= self.owned
        self._member.close(leave=has_scorers or self._instance.id != LEADERS)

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

    def _evicted(self) -> Deposed:
        return Deposed(f"Our partitions were lost, as the group {self._group} went on without us")
