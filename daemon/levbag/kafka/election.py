"""Who leads: the member of a consumer group that is given the journal's one partition."""

import time

from confluent_kafka import TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Deposed
from levbag.kafka.member import GroupMember, RebalanceListener

_SILENT_SESSIONS = 3


class Election:
    """Decides which replica leads. In this base class we always do, as in the demo."""

    def elected(self) -> bool:
        """Call it often. Raises `Deposed` once we have led and no longer do."""
        return True

    def rejoin_if_silent(self, seconds: float) -> None:
        """A standby calls it with how long it has heard nothing from a leader."""

    def close(self) -> None:
        """Withdraws, so that a successor needn't wait for our session to time out."""


class GroupElection(Election):
    """An election by consumer group. It elects us once at most: to lead again, make another."""

    def __init__(self, connection: Connection, group: str, topic: str, replica_id: str) -> None:
        self._connection = connection
        self._group = group
        self._topic = topic
        self._replica_id = replica_id
        self._longest_silence = _SILENT_SESSIONS * connection.session_seconds
        self._join()

    def _join(self) -> None:
        self._joined_at = time.monotonic()
        self._elected = False
        self._lost_because: str | None = None
        # A process that is restarted on the same disk has the same id, and so gets its place back
        # without waiting out the old session.
        listener = RebalanceListener(self._on_assign, self._on_revoke, self._on_lost)
        self._member = GroupMember(self._connection, self._group, self._replica_id, listener)
        self._member.subscribe([self._topic])

    def elected(self) -> bool:
        self._member.poll()
        if self._lost_because is not None:
            raise Deposed(f"The leadership was {self._lost_because}")
        return self._elected

    def rejoin_if_silent(self, seconds: float) -> None:
        """A broker that was killed can come back with a group in which nobody has the partition.

        Leaving and joining forces a new assignment, which leaves a healthy but idle leader alone.
        """
        if min(seconds, time.monotonic() - self._joined_at) > self._longest_silence:
            self.close()
            self._join()

    def close(self) -> None:
        self._member.close(leave=True)

    def _on_assign(self, partitions: list[TopicPartition]) -> None:
        self._elected |= bool(partitions)

    def _on_revoke(self, partitions: list[TopicPartition]) -> None:
        if partitions:
            self._lost_because = "given to another replica"

    def _on_lost(self, partitions: list[TopicPartition]) -> None:
        if partitions:
            self._lost_because = "lost, as Kafka didn't hear from us in time"
