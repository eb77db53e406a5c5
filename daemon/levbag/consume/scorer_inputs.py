"""A scorer's share of the events, read from where the group says."""

from collections import Counter, defaultdict
from itertools import groupby
from operator import attrgetter

from levbag.consume.assignment import Assignment, lag_of
from levbag.consume.lost_input import check_is_same
from levbag.consume.partition_buffer import WITNESSES
from levbag.kafka.reader import Partition, Position, Reader, Record
from levbag.kafka.topics import Topic
from levbag.kafka.writer import Progress
from levbag.scoring.handover import SourceOffset


class ScorerInputs:
    def __init__(
        self, events: list[str], reader: Reader, assignment: Assignment, topics: dict[str, Topic]
    ) -> None:
        self._reader = reader
        self._assignment = assignment
        self._topic_ids = {name: topics[name].id for name in events}
        self._offered: dict[Partition, int] = {}
        self._times: defaultdict[Partition, list[int]] = defaultdict(list)
        self._unseeded: set[Partition] = set()

    def open(self, topics: dict[str, Topic]) -> None:
        """Follows rebalances, between transactions. Stops rather than skip input."""
        for name, topic_id in self._topic_ids.items():
            check_is_same(name, topic_id, topics)
        for partition in self._assignment.update(topics):
            self._offered.pop(partition, None)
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
        with self._assignment.losses.reading():
            records = self._reader.read(most, timeout)
        for partition, run in groupby(records, attrgetter("topic", "partition")):
            self._times[partition] += [record.timestamp for record in list(run)[-WITNESSES:]]
        return records

    @property
    def has_moved(self) -> bool:
        return self._reader.positions != self._offered

    @property
    def reads_events(self) -> bool:
        return bool(self._reader.positions)

    def advance(self) -> tuple[Progress, list[SourceOffset]]:
        """The offsets that changed: for the group, and for the learner."""
        offsets = dict(self._reader.positions.items() - self._offered.items())
        self._offered.update(offsets)
        moved = {at: Position(offset, self._reader.epoch(at)) for at, offset in offsets.items()}
        reached = [
            SourceOffset(
                name, self._topic_ids[name], n, offset, self._times[name, n][-WITNESSES:], epoch
            )
            for (name, n), (offset, epoch) in moved.items()
        ]
        self._times.clear()
        return Progress(moved, self._topic_ids, self._assignment.membership.proof), reached

    def lag(self) -> Counter[str]:
        return lag_of(self._reader, self._reader.positions, list(self._topic_ids))
