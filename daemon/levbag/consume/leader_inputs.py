"""What the leader reads: labels, the hand-over topic, and the events partitions that it owns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from levbag.clock import Clock
from levbag.config.schema import Config
from levbag.consume.assignment import Assignment, partitions_of
from levbag.consume.lost_input import check_is_same
from levbag.consume.put_back import PutBack
from levbag.consume.start_offsets import StartOffsets
from levbag.consume.time_merge import TimeMerge
from levbag.join.watermark import Watermark
from levbag.kafka.reader import Partition, Position, Reader, Record
from levbag.kafka.topics import Topic, Topics
from levbag.kafka.writer import GroupOffsets
from levbag.scoring.handover import SourceOffset
from levbag.snapshots.checkpoint import Checkpoint, TopicOffsets

_JOINING_PAUSE = 0.01  # seconds


class LeaderInputs:
    """Reads the leader's input, and keeps its offsets in the journal's checkpoint.

    For each transaction, call `open`, then `read` any number of times, then `advance`.
    """

    def __init__(
        self,
        config: Config,
        reader: Reader,
        assignment: Assignment,
        checkpoint: Checkpoint,
        admin: Topics,
        clock: Clock,
    ) -> None:
        self._config = config
        self._admin = admin
        self._clock = clock
        self._reader = reader
        self._merge: TimeMerge | None = None
        self._checkpoint = checkpoint
        self._assignment = assignment
        self._start_offsets = StartOffsets(config, assignment, reader, checkpoint, clock)
        self._leader_only = [*config.topics.labels, config.handover_topic]
        self._names = [*config.topics.events, *self._leader_only]
        self._topics: dict[str, Topic] = {}
        self._put_back = PutBack()
        self._has_joined = False

    def open(self, topics: dict[str, Topic]) -> None:
        """Follows new partitions and rebalances, between transactions. Raises at lost input."""
        if topics is not self._topics:
            self._note_partitions(topics)
            self._open_leader_topics(topics)
            self._topics = topics
        for partition in self._start_offsets.update(topics):
            self._put_back.drop(partition)
            if self._merge is not None:
                self._merge.drop(partition)
        self._has_joined |= self._assignment.is_known

    def _note_partitions(self, topics: dict[str, Topic]) -> None:
        for name in self._names:
            is_new = name not in self._checkpoint.inputs
            known = self._checkpoint.inputs.setdefault(name, TopicOffsets(topics[name].id, {}))
            check_is_same(name, known.id, topics)
            skips_past = self._config.topics.start == "latest" and name in self._config.input_topics
            for number in range(topics[name].partitions):
                if number not in known.offsets:
                    first, end = self._reader.bounds((name, number))
                    known.offsets[number] = end if is_new and skips_past else first
                    self._start_offsets.fresh.add((name, number))

    def _open_leader_topics(self, topics: dict[str, Topic]) -> None:
        unopened = set(partitions_of(self._leader_only, topics)) - self._reader.positions.keys()
        if unopened:
            inputs = self._checkpoint.inputs
            self._assignment.losses.open(
                {(name, n): inputs[name].position(n) for name, n in unopened}
            )

    def skip_lost(self, topics: dict[str, Topic]) -> list[str]:
        """Moves the journal and the group past whatever is lost, and says what that was."""
        inputs = self._checkpoint.inputs
        names = [name for name in self._names if name in inputs]
        recreated = [name for name in names if inputs[name].id != topics[name].id]
        group = self._assignment.group_offsets(self._config.topics.events, topics)
        positions = {
            (name, n): max(inputs[name].position(n), group.get((name, n)) or Position(0))
            for name in names
            for n in inputs[name].offsets
            if name not in recreated and (name, n) not in self._reader.positions
        }
        moves = self._assignment.losses.offsets_after_loss(positions)

        skipped = [f"the rest of the old topic {name}" for name in recreated]
        inputs |= {name: TopicOffsets(topics[name].id, {}) for name in recreated}
        for (name, n), to in moves.items():
            inputs[name].move(n, Position(to))
            if group.get((name, n)) is not None:
                self._start_offsets.seeds[name, n] = Position(to)
            offset = positions[name, n].offset
            lost = "" if to > offset else "what was truncated, moving "
            skipped.append(f"{lost}{name}[{n}] from {offset} to {to}")
        self._assignment.ask_again()
        return skipped

    def resume_from_group(self, topics: dict[str, Topic]) -> None:
        """Before `open`, if the journal is gone: the group has the offsets of the same commits."""
        found = self._assignment.group_offsets(self._names, topics)
        for (name, number), position in found.items():
            if position is not None:
                known = self._checkpoint.inputs.setdefault(name, TopicOffsets(topics[name].id, {}))
                if position.offset >= known.offsets.get(number, 0):
                    known.move(number, position)

    def merge_by_time(self, watermark: Watermark, span: int) -> None:
        """From now on, reads in timestamp order and moves the watermark. See `TimeMerge`."""
        self._merge = TimeMerge(
            self._reader,
            self._admin,
            (self._config.handover_topic, 0),
            self._config.topics.labels,
            self._start_offsets.remote_offsets,
            watermark,
            span,
            self._clock,
        )

    def read(self, most: int, timeout: float) -> list[Record]:
        if not self._has_joined:  # A backlog of labels must not run ahead of its events.
            self._clock.sleep(min(timeout, _JOINING_PAUSE))
            return []
        with self._assignment.losses.reading():
            return self._put_back.read(
                most, lambda: (self._merge or self._reader).read(most, timeout)
            )

    def put_back(self, records: list[Record]) -> None:
        """Takes back the unprocessed tail of the latest read. Call it before `advance`."""
        self._put_back.add(records)

    def note_handed_over(self, reached: Iterable[SourceOffset]) -> None:
        """Call it once all that scorers handed over before these offsets is taken."""
        for source in reached:
            known = self._checkpoint.inputs.get(source.topic)
            if known is not None and known.id == source.topic_id:
                if source.offset >= known.offsets.get(source.partition, 0):
                    known.move(source.partition, Position(source.offset, source.epoch))
                if self._merge is not None:
                    self._merge.note_remote((source.topic, source.partition), source.times)

    @property
    def has_moved(self) -> bool:
        return self._assignment.has_moved(self._positions) or bool(self._start_offsets.seeds)

    @property
    def reads_events(self) -> bool:
        return bool(self._assignment.membership.owned)

    def advance(self) -> GroupOffsets:
        """Brings the checkpoint up to all that was read. Returns the offsets that changed."""
        topic_ids = {name: known.id for name, known in self._checkpoint.inputs.items()}
        offsets = self._assignment.advance(self._positions, topic_ids)
        for (name, number), position in offsets.positions.items():
            self._checkpoint.inputs[name].move(number, position)
        seeds, self._start_offsets.seeds = self._start_offsets.seeds, {}
        return replace(offsets, positions={**seeds, **offsets.positions})

    def lag(self) -> Counter[str]:
        names = self._leader_only if self._config.role == "learner" else self._names
        return self._assignment.lag(self._positions, names)

    @property
    def _positions(self) -> dict[Partition, int]:
        return (self._merge or self._reader).positions | self._put_back.positions
