"""The input topics, read from where the journal says that we stopped."""

import logging
from collections import Counter

from levbag.config.schema import Config
from levbag.errors import Failure
from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import Topic, Topics
from levbag.late.clock import Clock
from levbag.service.facts import Cursor, TopicCursor
from levbag.service.merge import TimeMerge

_log = logging.getLogger(__name__)


class Inputs:
    def __init__(self, config: Config, reader: Reader, cursor: Cursor) -> None:
        self.reader = reader
        self._source: Reader | TimeMerge = reader
        self._config = config
        self._cursor = cursor
        self._topics: dict[str, Topic] = {}
        self._offered: dict[Partition, int] = {}

    def open(self, topics: dict[str, Topic]) -> None:
        """Starts on the partitions that we aren't reading yet. Stops rather than skip input."""
        if topics is self._topics:
            return
        offsets = {}
        for name in self._config.input_topics:
            known = self._cursor.inputs.get(name)
            if known is not None and known.id != topics[name].id:
                raise _lost(f"The topic {name} was deleted and created again")
            for number in range(topics[name].partitions):
                if (name, number) not in self.reader.positions:
                    offsets[name, number] = self._start_of((name, number), known)
            self._cursor.inputs.setdefault(name, TopicCursor(topics[name].id, {}))
        if offsets:
            self.reader.add(offsets)
            _log.info("Reading partitions", extra={"added": len(offsets)})
        self._topics = topics

    def skip_lost(self, topics: dict[str, Topic]) -> list[str]:
        """Before `open`: moves past whatever is lost, and says what that was."""
        skipped = []
        for name in self._config.input_topics:
            if (known := self._cursor.inputs.get(name)) is None:
                continue
            if known.id != topics[name].id:
                self._cursor.inputs[name] = TopicCursor(topics[name].id, {})
                skipped.append(f"the rest of the old topic {name}")
                continue
            for number, offset in known.offsets.items():
                first, end = self.reader.bounds((name, number))
                if not first <= offset <= end:
                    known.offsets[number] = first if offset < first else end
                    skipped.append(f"{name}[{number}] from {offset} to {known.offsets[number]}")
        return skipped

    def resume_from_group(self, topics: dict[str, Topic]) -> None:
        """Before `open`, if the journal is gone: the group has the offsets of the same commits."""
        for name in self._config.input_topics:
            partitions = [(name, number) for number in range(topics[name].partitions)]
            for (_, number), offset in self.reader.committed(partitions).items():
                known = self._cursor.inputs.setdefault(name, TopicCursor(topics[name].id, {}))
                known.offsets[number] = max(offset, known.offsets.get(number, 0))

    def merge_by_time(self, topics: Topics, clock: Clock, span: int) -> None:
        """Before the first `read`."""
        self._source = TimeMerge(self.reader, topics, clock, span)

    def read(self, most: int, timeout: float) -> list[Record]:
        return self._source.read(most, timeout)

    @property
    def has_moved(self) -> bool:
        return self._source.positions != self._offered

    def advance(self) -> dict[Partition, int]:
        """Brings the cursor up to all that was read. Returns the offsets that changed."""
        moved = dict(self._source.positions.items() - self._offered.items())
        for (name, number), offset in moved.items():
            self._cursor.inputs[name].offsets[number] = offset
        self._offered.update(moved)
        return moved

    def lag(self) -> Counter[str]:
        lag = Counter(dict.fromkeys(self._config.input_topics, 0))
        for partition, position in self._source.positions.items():
            lag[partition[0]] += max((self.reader.last_known_end(partition) or 0) - position, 0)
        return lag

    def _start_of(self, partition: Partition, known: TopicCursor | None) -> int:
        name, number = partition
        first, end = self.reader.bounds(partition)
        if known is None:
            return end if self._config.topics.start == "latest" else first
        offset = known.offsets.get(number, first)
        if offset < first:
            raise _lost(f"Offsets {offset} to {first - 1} of {name}[{number}] were deleted unread")
        if offset > end:
            raise _lost(f"{name}[{number}] ends at offset {end}, but we had read it to {offset}")
        return offset


def _lost(what: str) -> Failure:
    return Failure(f"{what}. To accept the loss and go on, run `levbag reset --skip-lost-input`.")
