"""Reads partitions in the order of their records' times, so that labels keep pace with events."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import groupby
from operator import attrgetter

from levbag.clock import Clock
from levbag.consume.partition_buffer import PartitionBuffer
from levbag.join.watermark import Watermark
from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import Survey, Topics
from levbag.scoring.handover import time_of

_BUFFER_BYTES = 64 * 1024 * 1024  # shared among the partitions
_FEWEST_AT_ONCE = 16
_SLACK = 1000  # milliseconds by which one partition may run ahead of another that is silent
_PATIENCE = 2.0  # seconds to wait for a partition that should have more, and gives nothing
_SURVEY_EVERY = 250  # milliseconds

_time_of = attrgetter("timestamp")


class TimeMerge:
    """Keeps each partition's own order, whatever its timestamps, and moves the clock.

    One read spans at most `span` milliseconds, so that the clock moves in steps no longer.
    `elsewhere` gives the offsets up to which scorers' partitions are handed over and taken.
    Those hold back the clock like any other, but no record waits for them.
    """

    def __init__(
        self,
        reader: Reader,
        admin: Topics,
        handover: Partition,
        elsewhere: Callable[[], Mapping[Partition, int]],
        watermark: Watermark,
        span: int,
        clock: Clock,
    ) -> None:
        self._reader = reader
        self._admin = admin
        self._handover = handover
        self._elsewhere = elsewhere
        self._far_buffers: defaultdict[Partition, PartitionBuffer] = defaultdict(PartitionBuffer)
        self._watermark = watermark
        self._clock = clock
        self._span = span
        self._buffers: dict[Partition, PartitionBuffer] = {}
        self._survey: Survey | None = None
        self._surveyed = 0

    @property
    def positions(self) -> dict[Partition, int]:
        """For each partition, the first offset that has not been passed on."""
        held = {
            at: buffer.records[0].offset for at, buffer in self._buffers.items() if buffer.records
        }
        return self._reader.positions | held

    def drop(self, partition: Partition) -> None:
        """Forgets what was fetched from a partition that is no longer ours."""
        self._buffers.pop(partition, None)

    def note_elsewhere(self, partition: Partition, times: list[int]) -> None:
        self._far_buffers[partition].note_passed(times)

    def read(self, most: int, timeout: float) -> list[Record]:
        for partition in self._reader.positions.keys() - self._buffers.keys():
            self._buffers[partition] = PartitionBuffer(last_heard=self._clock.monotonic())
        deadline = self._clock.monotonic() + timeout
        fetched = self._fetch(most, 0)
        while not (counts := self._releasable(most)):
            wait = deadline - self._clock.monotonic()
            if wait <= 0 and not fetched:
                break
            fetched = self._fetch(most, wait)
        self._advance_watermark()  # First, so that these records' waits start at their own times.
        runs = [self._take(partition, count) for partition, count in counts.items()]
        return runs[0] if len(runs) == 1 else list(heapq.merge(*runs, key=_time_of))

    def _fetch(self, most: int, timeout: float) -> bool:
        records = self._reader.read(most, timeout)
        for partition, group in groupby(records, attrgetter("topic", "partition")):
            run = list(group)
            for record in run if partition == self._handover else ():
                record.timestamp = time_of(record)
            self._buffers[partition].add(run)
            self._buffers[partition].last_heard = self._clock.monotonic()
            if self._buffers[partition].nbytes > self._share:
                self._reader.pause(partition)
        return bool(records)

    def _releasable(self, most: int) -> dict[Partition, int]:
        """How many of each lane's records there are that no record still to come should precede."""
        busy = {
            partition: buffer.records
            for partition, buffer in self._buffers.items()
            if buffer.records
        }
        if not busy:
            return {}
        reach = max(most // len(busy), _FEWEST_AT_ONCE)
        limits = {partition: self._limit(partition, reach) for partition in self._buffers}
        first = min(busy, key=lambda partition: busy[partition][0].timestamp)
        horizon = min(*limits.values(), busy[first][0].timestamp + self._span)
        counts = {}
        for partition, records in busy.items():
            count = min(reach, len(records))
            if limits[partition] > horizon:
                count = bisect_right(records, horizon, hi=count, key=_time_of)
            # Where times are out of order, bisection may pass over even the earliest.
            if count := max(count, records[0].timestamp <= horizon):
                counts[partition] = int(count)
        return counts

    def _limit(self, partition: Partition, reach: int) -> float:
        """The time up to which this partition has shown us its records."""
        buffer = self._buffers[partition]
        if len(buffer.records) > reach:
            return buffer.records[reach - 1].timestamp
        if self._reader.is_at_end(partition):
            buffer.last_heard = self._clock.monotonic()
            return math.inf
        if buffer.records:
            return buffer.records[-1].timestamp
        if self._clock.monotonic() - buffer.last_heard > _PATIENCE:
            return math.inf
        return max(buffer.passed, default=0) + _SLACK

    def _take(self, partition: Partition, count: int) -> list[Record]:
        run = self._buffers[partition].take(count)
        self._buffers[partition].last_heard = self._clock.monotonic()
        if self._buffers[partition].nbytes <= self._share // 2:
            self._reader.resume(partition)
        return run

    def _advance_watermark(self) -> None:
        now, reader = self._clock.timestamp(), self._reader
        self._watermark.now = now
        elsewhere = self._elsewhere()
        self._survey_ends(now, self._buffers | {at: self._far_buffers[at] for at in elsewhere})
        if self._watermark.watermark:
            reached = {
                at: buffer.time_reached(reader.positions[at], not reader.is_at_end(at))
                for at, buffer in self._buffers.items()
            }
            for at, position in elsewhere.items():
                reached[at] = self._far_buffers[at].time_reached(position, has_more=True)
        else:
            reached = self._first_times(now)
        if reached:
            self._watermark.advance(now, reached)

    def _first_times(self, now: int) -> dict[Partition, int]:
        """Nothing waits yet, so the first records can set the clock, once all have shown theirs."""
        buffers = self._buffers
        if any(
            not buffer.records and self._limit(at, 1) < math.inf for at, buffer in buffers.items()
        ):
            return {}
        times = {at: buffer.typical_time() for at, buffer in buffers.items() if buffer.records}
        # A parcel without a time has only offsets.
        return {at: each or now for at, each in times.items() if each or at != self._handover}

    def _survey_ends(self, now: int, buffers: Mapping[Partition, PartitionBuffer]) -> None:
        """Only the broker's fresh word shows that a quiet partition is read, and not cut off."""
        if self._survey is None:
            if abs(now - self._surveyed) >= _SURVEY_EVERY:
                self._survey, self._surveyed = self._admin.survey_ends(buffers), now
        elif (ends := self._survey()) is not None:
            self._survey = None
            for partition in ends.keys() & buffers.keys():
                buffers[partition].saw_end(self._surveyed, ends[partition])

    @property
    def _share(self) -> int:
        return _BUFFER_BYTES // len(self._buffers)
