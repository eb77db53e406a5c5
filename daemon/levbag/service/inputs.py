"""What the leader reads: labels, the hand-over, and its share of the events."""

import time
from collections import Counter
from collections.abc import Iterable

from levbag.kafka.reader import Partition, Reader, Record
from levbag.kafka.topics import Topic
from levbag.kafka.writer import Progress
from levbag.late.clock import Clock
from levbag.service.allotment import Allotment
from levbag.service.context import Context
from levbag.service.facts import Cursor, TopicCursor
from levbag.service.handover import Reach
from levbag.service.merge import TimeMerge
from levbag.service.share import (
    Share,
    check_is_same,
    check_is_within,
    group_offsets,
    lag_of,
    partitions_of,
)

_JOINING_PAUSE = 0.01  # seconds


class Inputs:
    def __init__(self, context: Context, reader: Reader, share: Share, cursor: Cursor) -> None:
        self._context = context
        self._config = config = context.config
        self._reader = reader
        self._merge: TimeMerge | None = None
        self._cursor = cursor
        self._share = share
        self._allotment = Allotment(context, self._share, reader, cursor)
        self._unshared = [*config.topics.labels, config.handover_topic]
        self._names = [*config.topics.events, *self._unshared]
        self._topics: dict[str, Topic] = {}
        self._offered: dict[Partition, int] = {}
        self._has_begun = False

    def open(self, topics: dict[str, Topic]) -> None:
        """Follows new partitions and rebalances, between transactions. Stops rather than skip."""
        if topics is not self._topics:
            self._note_partitions(topics)
            self._open_unshared(topics)
            self._topics = topics
        for partition in self._allotment.update(topics):
            self._offered.pop(partition, None)
            if self._merge is not None:
                self._merge.drop(partition)
        self._has_begun |= self._share.is_known

    def _note_partitions(self, topics: dict[str, Topic]) -> None:
        for name in self._names:
            is_new = name not in self._cursor.inputs
            known = self._cursor.inputs.setdefault(name, TopicCursor(topics[name].id, {}))
            check_is_same(name, known.id, topics)
            skips_past = self._config.topics.start == "latest" and name in self._config.input_topics
            for number in range(topics[name].partitions):
                if number not in known.offsets:
                    first, end = self._reader.bounds((name, number))
                    known.offsets[number] = end if is_new and skips_past else first
                    self._allotment.fresh.add((name, number))

    def _open_unshared(self, topics: dict[str, Topic]) -> None:
        unopened = set(partitions_of(self._unshared, topics)) - self._reader.positions.keys()
        offsets = {(name, n): self._cursor.inputs[name].offsets[n] for name, n in unopened}
        for partition, offset in offsets.items():
            check_is_within(partition, offset, self._reader.bounds(partition))
        if offsets:
            self._reader.add(offsets)

    def skip_lost(self, topics: dict[str, Topic]) -> list[str]:
        """Moves the journal and the group past whatever is lost, and says what that was."""
        skipped = []
        group = group_offsets(self._share.group, self._config.topics.events, topics)
        for name in self._names:
            if (known := self._cursor.inputs.get(name)) is None:
                continue
            if known.id != topics[name].id:
                self._cursor.inputs[name] = TopicCursor(topics[name].id, {})
                skipped.append(f"the rest of the old topic {name}")
                continue
            for number, journaled in known.offsets.items():
                offset = max(journaled, group.get(partition := (name, number)) or 0)
                first, end = self._share.idle_reader.bounds(partition)
                if not first <= offset <= end and partition not in self._reader.positions:
                    known.offsets[number] = to = first if offset < first else end
                    if group.get(partition) is not None:
                        self._allotment.seeds[partition] = to
                    skipped.append(f"{name}[{number}] from {offset} to {to}")
        self._share.ask_again()
        return skipped

    def resume_from_group(self, topics: dict[str, Topic]) -> None:
        """Before `open`, if the journal is gone: the group has the offsets of the same commits."""
        found = group_offsets(self._share.group, self._names, topics)
        for (name, number), offset in found.items():
            if offset is not None:
                known = self._cursor.inputs.setdefault(name, TopicCursor(topics[name].id, {}))
                known.offsets[number] = max(offset, known.offsets.get(number, 0))

    def merge_by_time(self, clock: Clock, span: int) -> None:
        """Before the first `read`."""
        self._merge = TimeMerge(self._context, self._reader, self._allotment.elsewhere, clock, span)

    def read(self, most: int, timeout: float) -> list[Record]:
        if not self._has_begun:  # A backlog of labels must not run ahead of its events.
            time.sleep(min(timeout, _JOINING_PAUSE))
            return []
        return (self._merge or self._reader).read(most, timeout)

    def note_handed_over(self, reached: Iterable[Reach]) -> None:
        """Call it once all that scorers handed over before these offsets is taken."""
        for reach in reached:
            known = self._cursor.inputs.get(reach.topic)
            if known is not None and known.id == reach.topic_id:
                offset = max(reach.offset, known.offsets.get(reach.partition, 0))
                known.offsets[reach.partition] = offset
                if self._merge is not None:
                    self._merge.note_elsewhere((reach.topic, reach.partition), reach.times)

    @property
    def has_moved(self) -> bool:
        return self._positions != self._offered or bool(self._allotment.seeds)

    @property
    def reads_events(self) -> bool:
        return bool(self._share.membership.owned)

    def advance(self) -> Progress:
        """Brings the cursor up to all that was read. Returns the offsets that changed."""
        moved = dict(self._positions.items() - self._offered.items())
        for (name, number), offset in moved.items():
            self._cursor.inputs[name].offsets[number] = offset
        self._offered.update(moved)
        seeds, self._allotment.seeds = self._allotment.seeds, {}
        membership = self._share.membership
        proof = None if membership.owned.isdisjoint(moved) else membership.proof
        topic_ids = {name: known.id for name, known in self._cursor.inputs.items()}
        return Progress(seeds | moved, topic_ids, proof)

    def lag(self) -> Counter[str]:
        names = self._unshared if self._config.role == "learner" else self._names
        return lag_of(self._reader, self._positions, names)

    @property
    def _positions(self) -> dict[Partition, int]:
        return (self._merge or self._reader).positions
