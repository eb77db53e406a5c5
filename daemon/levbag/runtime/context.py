"""The parts that last as long as the process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from levbag.config.schema import Config
from levbag.kafka.connection import Connection
from levbag.kafka.dry_run import Timeout
from levbag.kafka.election import Election
from levbag.kafka.groups import Group
from levbag.kafka.membership import Membership
from levbag.kafka.reader import Reader
from levbag.kafka.stalls import StallDetector
from levbag.kafka.topics import Topics
from levbag.observability.monitor import Monitor
from levbag.runtime.stop_flag import StopFlag
from levbag.snapshots.store import SnapshotStore

if TYPE_CHECKING:
    from levbag.kafka.registry.client import Registry


class Stopping(Exception):
    """We were asked to stop, at a point where there is nothing to finish."""


@dataclass(frozen=True)
class Context:
    """What a process is built from, and the ways to make its Kafka clients."""

    config: Config
    connection: Connection
    topics: Topics
    group: Callable[[], Group]  # a new client of the group on the input topics
    snapshots: SnapshotStore
    monitor: Monitor
    stand_for_election: Callable[[str], Election]  # given the replica's id
    membership: Callable[[], Membership]  # a new one in that group, not yet joined
    registry: "Registry | None" = None  # None for plain JSON
    timeouts: set[Timeout] = field(default_factory=set)  # that our clients will ask the broker for
    stopping: StopFlag = field(default_factory=StopFlag)

    def reader(self) -> Reader:
        committed_ends = partial(self.topics.survey_ends, committed=True)
        detector = StallDetector(committed_ends, patience=self.connection.fetch_seconds)
        with_headers = self.registry is not None
        return Reader(self.connection, self.config.name, with_headers, detector.stalled)

    def carry_on(self) -> None:
        """For every loop but the leader's: shows that we are alive, and leaves if we must stop."""
        self.monitor.beat()
        if self.stopping.is_set():
            raise Stopping
