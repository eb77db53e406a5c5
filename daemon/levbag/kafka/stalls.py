"""Finds the partitions that a consumer has stopped fetching, which the client never reports."""

import time
from collections.abc import Callable, Collection, Mapping

from levbag.kafka.reader import Partition
from levbag.kafka.topics import PendingEnds

_CHECK_EVERY = 1.0  # seconds


class StallDetector:
    """Finds partitions whose position stands still although they have committed records beyond it.

    `request_ends` must ask through another client than the consumer. `timeout` is the number of
    checks, a second apart, that a healthy fetch may take.
    """

    def __init__(
        self,
        request_ends: Callable[[Collection[Partition]], PendingEnds],
        timeout: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._request_ends = request_ends
        self._usual_timeout = self._timeout = timeout
        self._clock = clock
        self._due = clock() + _CHECK_EVERY
        self._pending: PendingEnds | None = None
        self._positions: dict[Partition, int] = {}  # at the last check
        self._behind: dict[Partition, int] = {}  # at how many checks the broker has said so

    def stalled(self, positions: Mapping[Partition, int]) -> list[Partition]:
        """Call it whenever the consumer has nothing more to give. It never waits for Kafka."""
        if self._clock() < self._due:
            return []
        self._due = self._clock() + _CHECK_EVERY
        unmoved = dict(positions.items() & self._positions.items())
        self._positions = dict(positions)
        self._behind = {at: checks for at, checks in self._behind.items() if at in unmoved}
        for partition, end in self._ends_of(unmoved).items():
            if partition in unmoved and unmoved[partition] < end:
                self._behind[partition] = self._behind.get(partition, 0) + 1

        stalled = [at for at, checks in self._behind.items() if checks >= self._timeout]
        if stalled:
            # A long run of aborted records looks the same, and a new consumer starts it afresh.
            self._timeout *= 2
            self._behind = dict.fromkeys(self._behind, 0)
        elif not self._behind:
            self._timeout = self._usual_timeout
        return sorted(stalled)

    def _ends_of(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Asks about these, and returns the answers to the question before."""
        ends = self._pending() if self._pending else {}
        if ends is not None:
            self._pending = self._request_ends(partitions) if partitions else None
        return ends or {}
