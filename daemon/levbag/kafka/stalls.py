"""Finds the partitions that a consumer has stopped fetching, which the client never reports."""

import time
from collections.abc import Callable, Collection, Mapping

from levbag.kafka.reader import Partition
from levbag.kafka.topics import Survey

_CHECK_EVERY = 1.0  # seconds


class StallDetector:
    """A partition is stalled if its position stands still while it has committed records beyond.

    `survey_ends` must ask through another client than the consumer. `patience` is the number of
    checks, a second apart, that a healthy fetch may take.
    """

    def __init__(
        self,
        survey_ends: Callable[[Collection[Partition]], Survey],
        patience: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._survey_ends = survey_ends
        self._usual_patience = self._patience = patience
        self._clock = clock
        self._due = clock() + _CHECK_EVERY
        self._survey: Survey | None = None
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

        stalled = [at for at, checks in self._behind.items() if checks >= self._patience]
        if stalled:
            # A long run of aborted records looks the same, and a new consumer starts it afresh.
            self._patience *= 2
            self._behind = dict.fromkeys(self._behind, 0)
        elif not self._behind:
            self._patience = self._usual_patience
        return sorted(stalled)

    def _ends_of(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Asks about these, and returns the answers to the question before."""
        ends = self._survey() if self._survey else {}
        if ends is not None:
            self._survey = self._survey_ends(partitions) if partitions else None
        return ends or {}
