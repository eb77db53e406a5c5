"""One partition's records on their way through the merge, and the time that it has reached."""

import statistics
from dataclasses import dataclass, field

from levbag.kafka.reader import Record, value_bytes

_RECORD_OVERHEAD = 250  # bytes of Python objects
WITNESSES = 3  # records that must confirm a time, so that one can't move the watermark.


@dataclass
class PartitionBuffer:
    """Holds one partition's fetched records, and works out its part of the watermark.

    Times are milliseconds since 1970.
    """

    records: list[Record] = field(default_factory=list)
    nbytes: int = 0
    last_heard: float = 0.0  # when it last gave or got a record, in the merge's seconds of fetching
    passed: list[int] = field(default_factory=list)  # the times of the last records taken
    _read_until: int = 0  # All that had been written by this wall time is taken.
    _end: tuple[int, int] | None = None  # a wall time, and the offset at which it then ended

    def add(self, records: list[Record]) -> None:
        self.records += records
        self.nbytes += _size(records)

    def take(self, count: int) -> list[Record]:
        run = self.records[:count]
        del self.records[:count]
        self.nbytes = self.nbytes - _size(run) if self.records else 0
        self.note_passed([record.timestamp for record in run[-WITNESSES:]])
        return run

    def note_passed(self, times: list[int]) -> None:
        self.passed = [*self.passed, *(each for each in times if each > 0)][-WITNESSES:]

    def saw_end(self, when: int, offset: int) -> None:
        """`offset` counts open transactions too, as labels may be stuck behind one."""
        self._end = self._end or (when, offset)

    def time_reached(self, position: int, has_more: bool) -> int:
        """The time before which no more records are expected from this partition.

        `position` is the reader's, and `has_more` whether it has more to fetch.
        """
        if self._end and (self.records[0].offset if self.records else position) >= self._end[1]:
            self._read_until, self._end = self._end[0], None
        ahead = _times(self.records[:WITNESSES])
        if len(ahead) < WITNESSES and (has_more or not ahead):
            ahead = [*self.passed, *ahead][-WITNESSES:]
            if len(ahead) < WITNESSES:
                return self._read_until
        return max(min(ahead), self._read_until)

    def typical_time(self) -> int:
        return statistics.median_high(_times(self.records[:WITNESSES]) or [0])


def _times(records: list[Record]) -> list[int]:
    return [record.timestamp for record in records if record.timestamp > 0]


def _size(records: list[Record]) -> int:
    return value_bytes(records) + _RECORD_OVERHEAD * len(records)
