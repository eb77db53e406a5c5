"""Reads partitions in the order of their records' times, so that labels keep pace with events."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from operator import attrgetter, itemgetter

import numpy as np

from levbag.clock import Clock
from levbag.consume.partition_buffer import PartitionBuffer
from levbag.join.watermark import Watermark
from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import PendingEnds, Topics
from levbag.scoring.handover import time_of

_BUFFER_BYTES = 64 * 1024 * 1024  # shared among the partitions
_FEWEST_AT_ONCE = 16
_SLACK = 1000  # milliseconds by which live records may run ahead of a silent partition
_IDLE_TIMEOUT = 2.0  # seconds to wait for a partition that should have more, and gives nothing
_END_OFFSETS_INTERVAL = 250  # milliseconds

_timestamp_of = attrgetter("timestamp")


class TimeMerge:
    """Merges partitions by timestamp, keeping each one's own order, and advances the watermark.

    At one time events go before labels, as in a backtest.
    One read spans at most `span` milliseconds, so that the watermark moves in steps no longer.
    Partitions that scorers read are remote: `remote_offsets` says how far their events have come
    through the `handover` partition. They hold back the watermark, but no record waits for them.
    """

    def __init__(
        self,
        reader: Reader,
        admin: Topics,
        handover: Partition,
        label_topics: Collection[str],
        remote_offsets: Callable[[], Mapping[Partition, int]],
        watermark: Watermark,
        span: int,
        clock: Clock,
    ) -> None:
        self._reader = reader
        self._admin = admin
        self._handover = handover
        self._label_topics = label_topics
        self._remote_offsets = remote_offsets
        self._remote_buffers: defaultdict[Partition, PartitionBuffer] = defaultdict(PartitionBuffer)
        self._watermark = watermark
        self._clock = clock
        self._span = span
        self._buffers: dict[Partition, PartitionBuffer] = {}
        self._pending: PendingEnds | None = None
        self._requested_at = 0
        # Seconds spent fetching. Only these make a partition idle, and a slow commit doesn't.
        self._waited = 0.0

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

    def note_remote(self, partition: Partition, times: list[int]) -> None:
        self._remote_buffers[partition].note_passed(times)

    def read(self, most: int, timeout: float) -> list[Record]:
        for partition in self._reader.positions.keys() - self._buffers.keys():
            self._buffers[partition] = PartitionBuffer(last_heard=self._waited)
        deadline = self._clock.monotonic() + timeout
        fetched = self._fetch(most, 0)
        while not (counts := self._releasable(most)):
            wait = deadline - self._clock.monotonic()
            if wait <= 0 and not fetched:
                break
            fetched = self._fetch(most, wait)
        self._advance_watermark()  # First, so that these records' waits start at their own times.
        runs = [self._take(partition, count) for partition, count in counts.items()]
        return _merged(runs) if len(runs) > 1 else list(chain(*runs))

    def _fetch(self, most: int, timeout: float) -> bool:
        started = self._clock.monotonic()
        runs = self._reader.read_by_partition(most, timeout)
        self._waited += self._clock.monotonic() - started
        for partition, run in runs.items():
            for record in run if partition == self._handover else ():
                record.timestamp = time_of(record)
            buffer = self._buffers[partition]
            buffer.add(run)
            buffer.last_heard = self._waited
            if buffer.nbytes > self._bytes_each:
                self._reader.pause(partition)
        return bool(runs)

    def _releasable(self, most: int) -> dict[Partition, int]:
        """For each buffer, how many of its records no record still to come should precede.

        Those of labels are last, so that a stable sort keeps them after the events of their time.
        """
        busy = {
            partition: buffer.records
            for partition, buffer in self._buffers.items()
            if buffer.records
        }
        if not busy:
            return {}
        quota = max(most // len(busy), _FEWEST_AT_ONCE)
        limits = {at: (self._limit(at, quota), self._has_labels(at)) for at in self._buffers}
        first = min(records[0].timestamp for records in busy.values())
        # A time, and whether the labels at that time may go too.
        horizon = min(*limits.values(), (first + self._span, True))
        counts = {}
        for partition in sorted(busy, key=lambda at: (self._has_labels(at), at)):
            records, has_labels = busy[partition], self._has_labels(partition)
            count = min(quota, len(records))
            if limits[partition] > horizon:
                bisect = bisect_left if has_labels and not horizon[1] else bisect_right
                count = bisect(records, horizon[0], hi=count, key=_timestamp_of)
            # Where times are out of order, bisection may pass over even the earliest.
            if count := max(count, (records[0].timestamp, has_labels) <= horizon):
                counts[partition] = int(count)
        return counts

    def _has_labels(self, partition: Partition) -> bool:
        return partition[0] in self._label_topics

    def _limit(self, partition: Partition, quota: int) -> float:
        """The time up to which this partition has shown us its records."""
        buffer = self._buffers[partition]
        if len(buffer.records) > quota:
            return buffer.records[quota - 1].timestamp
        if self._reader.is_at_end(partition):
            buffer.last_heard = self._waited
            return math.inf
        if buffer.records:
            return buffer.records[-1].timestamp
        if self._waited - buffer.last_heard > _IDLE_TIMEOUT:
            return math.inf
        # Live, it is likely at its end but for a commit marker. A backlog must keep its order.
        last = max(buffer.passed, default=0)
        return last + _SLACK if last + _SLACK > self._clock.timestamp() else last

    def _take(self, partition: Partition, count: int) -> list[Record]:
        buffer = self._buffers[partition]
        run, buffer.last_heard = buffer.take(count), self._waited
        if buffer.nbytes <= self._bytes_each // 2:
            self._reader.resume(partition)
        return run

    def _advance_watermark(self) -> None:
        now, reader = self._clock.timestamp(), self._reader
        self._watermark.now = now
        remote = self._remote_offsets()
        self._poll_ends(now, self._buffers | {at: self._remote_buffers[at] for at in remote})
        if self._watermark.watermark:
            reached = {
                at: buffer.time_reached(reader.positions[at], not reader.is_at_end(at))
                for at, buffer in self._buffers.items()
            }
            for at, position in remote.items():
                reached[at] = self._remote_buffers[at].time_reached(position, has_more=True)
        else:
            reached = self._first_times(now)
        if reached:
            self._watermark.advance(now, reached)

    def _first_times(self, now: int) -> dict[Partition, int]:
        """The times that set the first watermark; none while a partition has yet to deliver."""
        buffers = self._buffers
        if any(
            not buffer.records and self._limit(at, 1) < math.inf for at, buffer in buffers.items()
        ):
            return {}
        times = {at: buffer.typical_time() for at, buffer in buffers.items() if buffer.records}
        # A hand-over record without a time has only offsets.
        return {at: each or now for at, each in times.items() if each or at != self._handover}

    def _poll_ends(self, now: int, buffers: Mapping[Partition, PartitionBuffer]) -> None:
        """Only a fresh end offset shows that a quiet partition is fully read, and not cut off."""
        if self._pending is None:
            if abs(now - self._requested_at) >= _END_OFFSETS_INTERVAL:
                self._pending, self._requested_at = self._admin.request_ends(buffers), now
        elif (ends := self._pending()) is not None:
            self._pending = None
            for partition in ends.keys() & buffers.keys():
                buffers[partition].saw_end(self._requested_at, ends[partition])

    @property
    def _bytes_each(self) -> int:
        return _BUFFER_BYTES // len(self._buffers)


def _merged(runs: list[list[Record]]) -> list[Record]:
    """As `heapq.merge` by timestamp, but faster.

    Each record is sorted by the latest time so far in its run, which keeps the run's own order.
    """
    times = [np.fromiter(map(_timestamp_of, run), np.int64, len(run)) for run in runs]
    order = np.concatenate([np.maximum.accumulate(each) for each in times]).argsort(kind="stable")
    merged: tuple[Record, ...] = itemgetter(*order.tolist())(list(chain(*runs)))
    return list(merged)
