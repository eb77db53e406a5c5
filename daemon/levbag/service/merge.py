"""Reads partitions in the order of their records' times, so that labels keep pace with events."""

import heapq
import math
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import groupby
from operator import attrgetter

from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import Survey
from levbag.late.clock import Clock
from levbag.service import handover
from levbag.service.context import Context
from levbag.service.lane import Lane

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
        context: Context,
        reader: Reader,
        elsewhere: Callable[[], Mapping[Partition, int]],
        clock: Clock,
        span: int,
    ) -> None:
        self._reader = reader
        self._topics = context.topics
        self._handover = (context.config.handover_topic, 0)
        self._elsewhere = elsewhere
        self._far_lanes: defaultdict[Partition, Lane] = defaultdict(Lane)
        self._clock = clock
        self._span = span
        self._lanes: dict[Partition, Lane] = {}
        self._survey: Survey | None = None
        self._surveyed = 0

    @property
    def positions(self) -> dict[Partition, int]:
        """For each partition, the first offset that has not been passed on."""
        held = {at: lane.records[0].offset for at, lane in self._lanes.items() if lane.records}
        return self._reader.positions | held

    def drop(self, partition: Partition) -> None:
        """Forgets what was fetched from a partition that is no longer ours."""
        self._lanes.pop(partition, None)

    def note_elsewhere(self, partition: Partition, times: list[int]) -> None:
        self._far_lanes[partition].note_passed(times)

    def read(self, most: int, timeout: float) -> list[Record]:
        for partition in self._reader.positions.keys() - self._lanes.keys():
            self._lanes[partition] = Lane()
        deadline = time.monotonic() + timeout
        fetched = self._fetch(most, 0)
        while not (counts := self._releasable(most)):
            wait = deadline - time.monotonic()
            if wait <= 0 and not fetched:
                break
            fetched = self._fetch(most, wait)
        self._advance_clock()  # First, so that these records' waits start at their own times.
        runs = [self._take(partition, count) for partition, count in counts.items()]
        return runs[0] if len(runs) == 1 else list(heapq.merge(*runs, key=_time_of))

    def _fetch(self, most: int, timeout: float) -> bool:
        records = self._reader.read(most, timeout)
        for partition, group in groupby(records, attrgetter("topic", "partition")):
            run = list(group)
            for record in run if partition == self._handover else ():
                record.timestamp = handover.time_of(record)
            self._lanes[partition].add(run)
            if self._lanes[partition].nbytes > self._share:
                self._reader.pause(partition)
        return bool(records)

    def _releasable(self, most: int) -> dict[Partition, int]:
        """How many of each lane's records there are that no record still to come should precede."""
        busy = {partition: lane.records for partition, lane in self._lanes.items() if lane.records}
        if not busy:
            return {}
        reach = max(most // len(busy), _FEWEST_AT_ONCE)
        limits = {partition: self._limit(partition, reach) for partition in self._lanes}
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
        lane = self._lanes[partition]
        if len(lane.records) > reach:
            return lane.records[reach - 1].timestamp
        if self._reader.is_at_end(partition):
            lane.last_heard = time.monotonic()
            return math.inf
        if lane.records:
            return lane.records[-1].timestamp
        if time.monotonic() - lane.last_heard > _PATIENCE:
            return math.inf
        return max(lane.passed, default=0) + _SLACK

    def _take(self, partition: Partition, count: int) -> list[Record]:
        run = self._lanes[partition].take(count)
        if self._lanes[partition].nbytes <= self._share // 2:
            self._reader.resume(partition)
        return run

    def _advance_clock(self) -> None:
        now, reader = round(time.time() * 1000), self._reader
        self._clock.now = now
        elsewhere = self._elsewhere()
        self._survey_ends(now, self._lanes | {at: self._far_lanes[at] for at in elsewhere})
        if self._clock.watermark:
            reached = {
                at: lane.time_reached(reader.positions[at], not reader.is_at_end(at))
                for at, lane in self._lanes.items()
            }
            for at, position in elsewhere.items():
                reached[at] = self._far_lanes[at].time_reached(position, has_more=True)
        else:
            reached = self._first_times(now)
        if reached:
            self._clock.advance(now, reached)

    def _first_times(self, now: int) -> dict[Partition, int]:
        """Nothing waits yet, so the first records can set the clock, once all have shown theirs."""
        lanes = self._lanes
        if any(not lane.records and self._limit(at, 1) < math.inf for at, lane in lanes.items()):
            return {}
        times = {at: lane.typical_time() for at, lane in lanes.items() if lane.records}
        # A parcel without a time has only offsets.
        return {at: each or now for at, each in times.items() if each or at != self._handover}

    def _survey_ends(self, now: int, lanes: Mapping[Partition, Lane]) -> None:
        """Only the broker's fresh word shows that a quiet partition is read, and not cut off."""
        if self._survey is None:
            if abs(now - self._surveyed) >= _SURVEY_EVERY:
                self._survey, self._surveyed = self._topics.survey_ends(lanes), now
        elif (ends := self._survey()) is not None:
            self._survey = None
            for partition in ends.keys() & lanes.keys():
                lanes[partition].saw_end(self._surveyed, ends[partition])

    @property
    def _share(self) -> int:
        return _BUFFER_BYTES // len(self._lanes)
