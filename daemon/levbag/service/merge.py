"""Reads partitions in the order of their records' times, so that labels keep pace with events."""

import heapq
import math
import time
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from levbag.kafka.reader import Partition, Reader, Record
from levbag.late.clock import Clock

_BUFFER_BYTES = 64 * 1024 * 1024  # shared among the partitions
_RECORD_OVERHEAD = 250  # bytes of Python objects
_FEWEST_AT_ONCE = 16
_SLACK = 1000  # milliseconds by which one partition may run ahead of another that is silent
_PATIENCE = 2.0  # seconds to wait for a partition that should have more, and gives nothing

_time_of = attrgetter("timestamp")


@dataclass
class _Lane:
    records: list[Record] = field(default_factory=list)
    nbytes: int = 0
    passed: int = 0  # the time of the last record passed on
    last_heard: float = field(default_factory=time.monotonic)


class TimeMerge:
    """Keeps each partition's own order, whatever its timestamps, and moves the clock."""

    def __init__(self, reader: Reader, clock: Clock) -> None:
        self._reader = reader
        self._clock = clock
        self._lanes: dict[Partition, _Lane] = {}

    @property
    def positions(self) -> dict[Partition, int]:
        """For each partition, the first offset that has not been passed on."""
        held = {at: lane.records[0].offset for at, lane in self._lanes.items() if lane.records}
        return self._reader.positions | held

    def read(self, most: int, timeout: float) -> list[Record]:
        for partition in self._reader.positions.keys() - self._lanes.keys():
            self._lanes[partition] = _Lane()
        deadline = time.monotonic() + timeout
        fetched = self._fetch(most, 0)
        while not (records := self._release(most)):
            wait = deadline - time.monotonic()
            if wait <= 0 and not fetched:
                break
            fetched = self._fetch(most, wait)
        fully_read = {
            partition: not lane.records and self._reader.is_at_end(partition)
            for partition, lane in self._lanes.items()
        }
        self._clock.advance(round(time.time() * 1000), fully_read)
        return records

    def _fetch(self, most: int, timeout: float) -> bool:
        records = self._reader.read(most, timeout)
        for partition, run in groupby(records, attrgetter("topic", "partition")):
            lane, added = self._lanes[partition], list(run)
            lane.records += added
            lane.nbytes += _size(added)
            lane.last_heard = time.monotonic()
            if lane.nbytes > self._share:
                self._reader.pause(partition)
        return bool(records)

    def _release(self, most: int) -> list[Record]:
        """Passes on the records that no record still to come should precede."""
        busy = {partition: lane for partition, lane in self._lanes.items() if lane.records}
        if not busy:
            return []
        reach = max(most // len(busy), _FEWEST_AT_ONCE)
        limits = {partition: self._limit(partition, reach) for partition in self._lanes}
        horizon = min(limits.values())
        runs = []
        for partition, lane in busy.items():
            count = min(reach, len(lane.records))
            if limits[partition] > horizon:
                count = bisect_right(lane.records, horizon, hi=count, key=_time_of)
            if count:
                runs.append(self._take(partition, count))
        return runs[0] if len(runs) == 1 else list(heapq.merge(*runs, key=_time_of))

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
        return math.inf if time.monotonic() - lane.last_heard > _PATIENCE else lane.passed + _SLACK

    def _take(self, partition: Partition, count: int) -> list[Record]:
        lane = self._lanes[partition]
        run = lane.records[:count]
        del lane.records[:count]
        lane.nbytes -= _size(run)
        lane.passed, lane.last_heard = run[-1].timestamp, time.monotonic()
        self._clock.observe(partition, map(_time_of, run[-_FEWEST_AT_ONCE:]))
        if lane.nbytes <= self._share // 2:
            self._reader.resume(partition)
        return run

    @property
    def _share(self) -> int:
        return _BUFFER_BYTES // len(self._lanes)


def _size(records: list[Record]) -> int:
    return sum([len(record.value or b"") for record in records]) + _RECORD_OVERHEAD * len(records)
