"""What a scorer reads: the events partitions that it owns."""

from collections import Counter, defaultdict
from itertools import chain

from levbag.consume.assignment import Assignment
from levbag.consume.lost_input import check_is_same
from levbag.consume.partition_buffer import WITNESSES
from levbag.consume.put_back import PutBack
from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import Topic
from levbag.kafka.writer import GroupOffsets
from levbag.scoring.handover import SourceOffset


class ScorerInputs:
    """Reads a scorer's partitions from the group's offsets. Where there is none, it waits."""

    def __init__(
        self, events: list[str], reader: Reader, assignment: Assignment, topics: dict[str, Topic]
    ) -> None:
        self._reader = reader
        self._assignment = assignment
        self._topic_ids = {name: topics[name].id for name in events}
        self._times: defaultdict[Partition, list[int]] = defaultdict(list)
        self._put_back = PutBack()
        self._unseeded: set[Partition] = set()

    def open(self, topics: dict[str, Topic]) -> None:
        """Follows rebalances, between transactions. Raises at lost input."""
        for name, topic_id in self._topic_ids.items():
            check_is_same(name, topic_id, topics)
        for partition in self._assignment.update(topics):
            self._put_back.drop(partition)
        starts = self._assignment.starts
        self._assignment.open({at: start for at, start in starts.items() if start is not None})
        self._unseeded |= starts.keys()
        self._unseeded &= self._assignment.membership.owned - self._reader.positions.keys()
        starts.clear()  # to be asked for again

    @property
    def problem(self) -> str | None:
        if not self._unseeded:
            return None
        name, number = min(self._unseeded)
        return f"Waiting for the learner to say where to start in {name}[{number}]"

    def read(self, most: int, timeout: float) -> list[Record]:
        return self._put_back.read(most, lambda: self._fetch(most, timeout))

    def put_back(self, records: list[Record]) -> None:
        """Takes back the unprocessed tail of the latest read. Call it before `advance`."""
        self._put_back.add(records)

    def _fetch(self, most: int, timeout: float) -> list[Record]:
        with self._assignment.losses.reading():
            runs = self._reader.read_by_partition(most, timeout)
        for partition, run in runs.items():
            self._times[partition] += [record.timestamp for record in run[-WITNESSES:]]
        return list(chain.from_iterable(runs.values()))

    @property
    def has_moved(self) -> bool:
        return self._assignment.has_moved(self._positions)

    @property
    def reads_events(self) -> bool:
        return bool(self._reader.positions)

    def advance(self) -> tuple[GroupOffsets, list[SourceOffset]]:
        """The offsets that changed: for the group, and for the learner."""
        for partition in self._put_back.positions:  # Their times are not reached yet.
            self._times.pop(partition, None)
        offsets = self._assignment.advance(self._positions, self._topic_ids)
        reached = [
            SourceOffset(
                name, self._topic_ids[name], n, offset, self._times[name, n][-WITNESSES:], epoch
            )
            for (name, n), (offset, epoch) in offsets.positions.items()
        ]
        self._times.clear()
        return offsets, reached

    def lag(self) -> Counter[str]:
        return self._assignment.lag(self._positions, self._topic_ids)

    @property
    def _positions(self) -> dict[Partition, int]:
        return self._reader.positions | self._put_back.positions
