"""The service's progress, as kept in each snapshot and each batch of the journal.

These shapes are a stored format: add fields with defaults, only.
"""

import msgspec

from levbag.join.entries import Sweep, WaitingCounts
from levbag.kafka.reader import NO_EPOCH, Position


class TopicOffsets(msgspec.Struct):
    """How far one input topic is read."""

    id: str
    offsets: dict[int, int]  # by partition, the offset to read next
    epochs: dict[int, int] = {}  # by partition, the leader epoch that goes with it, if known

    def position(self, partition: int) -> Position:
        return Position(self.offsets[partition], self.epochs.get(partition, NO_EPOCH))

    def move(self, partition: int, to: Position) -> None:
        self.offsets[partition], self.epochs[partition] = to


class Unread(msgspec.Struct):
    """Where the input ended when a rollback dropped labels. Those before there are dropped too."""

    time: int  # of the rollback, in milliseconds since 1970
    ends: dict[str, dict[int, int]]  # by topic and partition


class WaitingImport(msgspec.Struct):
    """How far the waiting events of an imported model file have been brought into the join."""

    upload: str  # their copy in the snapshot store
    time: int  # on the join's clock, that stands for the end of the file's history
    earlier: int  # `Checkpoint.earlier` after the import
    blocks_done: int = 0


class Checkpoint(msgspec.Struct):
    """The input offsets, counters and watermark after a commit. Each batch has a whole copy."""

    sequence: int = 0  # of the latest batch
    generation: int = 0  # of the model
    earlier: int = 0  # labels learned by all generations in turn, less the champion's own count
    inputs: dict[str, TopicOffsets] = {}
    control: int = 0  # the offset to read next in the control topic
    watermark: int = 0  # the label join's, in milliseconds since 1970
    waiting: WaitingCounts = msgspec.field(default_factory=WaitingCounts)
    waiting_from: int | None = None  # the journal's offset from which all that waits is recorded
    sweep: Sweep = msgspec.field(default_factory=Sweep)
    unread: Unread | None = None
    waiting_import: WaitingImport | None = None
