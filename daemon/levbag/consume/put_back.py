"""Records that were read, but that the transaction had no room for."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from levbag.kafka.reader import READ_BYTES, Partition, Record, value_bytes


class PutBack:
    """Keeps the unprocessed tail of a read out of the commit, and gives it before anything else.

    The watermark stands still meanwhile, so its records are joined as they would have been.
    """

    def __init__(self) -> None:
        self._records: list[Record] = []

    def add(self, records: list[Record]) -> None:
        self._records = records + self._records

    def drop(self, partition: Partition) -> None:
        """For a partition that is no longer ours."""
        self._records = [r for r in self._records if (r.topic, r.partition) != partition]

    def read(self, most: int, fetch: Callable[[], list[Record]]) -> list[Record]:
        """About `most` records. The one that takes their values past `READ_BYTES` is the last."""
        records, self._records = self._records[:most] or fetch(), self._records[most:]
        if value_bytes(records) > READ_BYTES:
            sizes = accumulate(len(record.value or b"") for record in records)
            count = bisect_right(list(sizes), READ_BYTES) + 1
            self.add(records[count:])
            del records[count:]
        return records

    @property
    def positions(self) -> dict[Partition, int]:
        """The first offset of each partition that has any."""
        return {(each.topic, each.partition): each.offset for each in reversed(self._records)}
