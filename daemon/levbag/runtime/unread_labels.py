"""Labels that were in Kafka, but not yet read, when a rollback said to drop labels."""

import math
from collections.abc import Iterable
from itertools import groupby

import msgspec

from levbag.consume.leader_inputs import LeaderInputs
from levbag.join.dropping import LabelFilter
from levbag.join.intake import Learning
from levbag.journal.state import ModelSet
from levbag.kafka.reader import Record
from levbag.runtime.desk import Desk
from levbag.runtime.leader_processor import LeaderTurn
from levbag.snapshots.checkpoint import Checkpoint, Unread


def still_unread(checkpoint: Checkpoint, topics: Iterable[str]) -> Unread | None:
    """The cursor's `unread`, less the partitions that are read to their mark or no longer input."""
    if checkpoint.unread is None:
        return None
    ends = {}
    for name in checkpoint.unread.ends.keys() & set(topics):
        read = checkpoint.inputs[name].offsets if name in checkpoint.inputs else {}
        if left := {
            n: end for n, end in checkpoint.unread.ends[name].items() if read.get(n, 0) < end
        }:
            ends[name] = left
    return msgspec.structs.replace(checkpoint.unread, ends=ends) if ends else None


class DroppingTurn(LeaderTurn):
    """A leader's turn that drops the labels of the records before the marks in `unread`."""

    def __init__(
        self,
        desk: Desk,
        champion: ModelSet,
        intake: Learning,
        checkpoint: Checkpoint,
        inputs: LeaderInputs,
    ) -> None:
        assert checkpoint.unread is not None
        self._unread = checkpoint.unread
        self._filter = LabelFilter(intake, desk.has_inline_labels)
        super().__init__(desk, champion, self._filter, checkpoint.generation, inputs)

    @property
    def dropped_labels(self) -> int:
        return self._filter.dropped

    def take(self, records: list[Record]) -> None:
        for until, run in groupby(records, self._drops_until):
            self._filter.drops_until = until
            super().take(list(run))

    def _drops_until(self, record: Record) -> float:
        if record.offset < self._unread.ends.get(record.topic, {}).get(record.partition, 0):
            return math.inf
        # What a scorer had yet to read comes later, with a timestamp but without its offset.
        return self._unread.time if record.topic == self._desk.config.handover_topic else -math.inf
