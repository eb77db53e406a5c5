"""Where each events partition is read from when it gets a new owner.

A scorer starts only from an offset of the group. Where the group has none, as at a first start,
in a new partition or after Kafka has expired them, the leader commits the journal's: a seed.
"""

from collections.abc import Mapping

from levbag.clock import Clock
from levbag.config.schema import Config
from levbag.consume.assignment import Assignment, OffsetLookup
from levbag.kafka.reader import Partition, Position, Reader
from levbag.kafka.topics import Topic
from levbag.snapshots.checkpoint import Checkpoint

_GAP_CHECK_INTERVAL = 2.0  # seconds


class StartOffsets:
    """Opens the leader's own events partitions, and seeds the group's offsets for the scorers'."""

    def __init__(
        self,
        config: Config,
        assignment: Assignment,
        reader: Reader,
        checkpoint: Checkpoint,
        clock: Clock,
    ) -> None:
        self._assignment = assignment
        self._reader = reader
        self._checkpoint = checkpoint
        self._events = config.topics.events
        self._handover = (config.handover_topic, 0)
        self._gaps = OffsetLookup(assignment.group, clock, _GAP_CHECK_INTERVAL)
        # The journal has all that scorers did in a partition once the hand-over is read to here.
        self._to_open: dict[Partition, int] = {}
        self._to_seed: dict[Partition, int] = {}
        self.fresh: set[Partition] = set()  # new to the journal, so no scorer has ever had them
        self.seeds: dict[Partition, Position] = {}  # for the next commit

    def update(self, topics: Mapping[str, Topic]) -> set[Partition]:
        """Call it between transactions. Returns the partitions that are no longer ours."""
        revoked = self._assignment.update(topics)
        self._open_own()
        self._seed_remote(topics)
        return revoked

    def remote_offsets(self) -> dict[Partition, int]:
        """The journal's offsets in the events partitions that we don't read."""
        inputs, ours = self._checkpoint.inputs, self._reader.positions
        return {
            (name, number): offset
            for name in self._events
            for number, offset in inputs[name].offsets.items()
            if (name, number) not in ours
        }

    def _open_own(self) -> None:
        """Opens each only after what scorers handed over from it, so that its order is kept."""
        starts = self._assignment.starts
        self._to_open = {at: end for at, end in self._to_open.items() if at in starts}
        if not starts:
            return
        journaled = self.remote_offsets()
        known = {at: offset for at, offset in starts.items() if at in journaled}
        behind = {at for at, one in known.items() if one is None or one.offset > journaled[at]}
        self._to_open |= self._handover_ends(behind - self._to_open.keys())
        ready = (known.keys() - behind) | self._reached(self._to_open)
        self._assignment.open(
            {at: max(known[at] or Position(0), self._position(at)) for at in ready}
        )
        if ready:  # An earlier answer that the group has no offset there is now stale.
            self._gaps.reset()
            self._to_seed = {}
            self.seeds = {at: to for at, to in self.seeds.items() if at not in ready}
            self.fresh -= ready

    def _seed_remote(self, topics: Mapping[str, Topic]) -> None:
        """Never asks while a seed is on its way, as a stale answer would rewind a scorer."""
        journaled = self.remote_offsets()
        if not (self._to_seed or self.seeds):
            found = self._gaps.answers(journaled.keys(), topics)
            self._to_seed = self._handover_ends(
                {at for at, offset in found.items() if offset is None}
            )
            self.fresh -= found.keys()
        for partition in self._reached(self._to_seed):
            self.seeds[partition] = self._position(partition)
            del self._to_seed[partition]

    def _position(self, partition: Partition) -> Position:
        return self._checkpoint.inputs[partition[0]].position(partition[1])

    def _handover_ends(self, partitions: set[Partition]) -> dict[Partition, int]:
        end = 0
        if partitions - self.fresh:
            _, end = self._assignment.idle_reader.bounds(self._handover)
            end = max(end, self._reader.last_known_end(self._handover) or 0)
        return {at: 0 if at in self.fresh else end for at in partitions}

    def _reached(self, ends: Mapping[Partition, int]) -> set[Partition]:
        position = self._checkpoint.inputs[self._handover[0]].offsets[0]
        return {partition for partition, end in ends.items() if end <= position}
