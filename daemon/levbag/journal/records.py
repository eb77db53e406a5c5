"""What the journal holds. These shapes are a stored format: add fields with defaults, only."""

from typing import Any

import msgspec

from levbag.batch.event import Event
from levbag.config.schema import Config, InputConfig
from levbag.join.entries import Held, Released, Sweep, WaitingCounts
from levbag.kafka.reader import NO_EPOCH, Position
from levbag_core.settings import Settings


class ModelSpec(msgspec.Struct):
    """The part of the config that decides what is learned. Never `kafka`, which holds secrets."""

    model: dict[str, Any]
    input: dict[str, Any]
    window: int
    challengers: dict[str, dict[str, Any]] = {}

    @classmethod
    def of(cls, config: Config) -> "ModelSpec":
        sections = config.model_dump(mode="json", include={"model", "input", "challengers"})
        return cls(window=config.metrics.window, **sections)

    @property
    def settings(self) -> Settings:
        return Settings(**self.model)

    @property
    def challenger_settings(self) -> dict[str, Settings]:
        return {name: Settings(**section) for name, section in self.challengers.items()}

    @property
    def input_config(self) -> InputConfig:
        return InputConfig.model_validate(self.input)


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


class Checkpoint(msgspec.Struct):
    """How far the service has come. Each batch has all of it, so any one is enough to go on."""

    sequence: int = 0  # of the latest batch
    generation: int = 0  # of the model
    earlier: int = 0  # labels learned by all generations in turn, less the champion's own count
    inputs: dict[str, TopicOffsets] = {}
    control: int = 0  # the offset to read next in the control topic
    watermark: int = 0  # the label join's clock, in milliseconds since 1970
    waiting: WaitingCounts = msgspec.field(default_factory=WaitingCounts)
    waiting_from: int | None = None  # the journal's offset from which all that waits is recorded
    sweep: Sweep = msgspec.field(default_factory=Sweep)
    unread: Unread | None = None


class Learned(msgspec.Struct, tag="learned"):
    """Labeled events in the order of learning, each with what was served for it."""

    events: list[Event]


class Barrier(msgspec.Struct, tag="barrier"):
    """The models are replaced: by the named snapshot's, or without one by empty models."""

    cause: str
    spec: ModelSpec = msgspec.field(name="blueprint")
    snapshot: str | None = None
    checksum: str | None = None  # of the champion
    challengers: dict[str, str] = {}  # by name, the checksums of those in the snapshot
    since: int = 0  # the mark of the challengers that start here
    keeps_champion: bool = False  # Only challengers change, so the generation goes on.


JournalRecord = Learned | Barrier | Held | Released


class Batch(msgspec.Struct, tag="batch"):
    """One transaction's effect on the state."""

    checkpoint: Checkpoint = msgspec.field(name="cursor")
    needed_from: int  # the journal before this offset may be deleted
    changes: list[JournalRecord] = msgspec.field(name="facts")


class Takeover(msgspec.Struct, tag="takeover"):
    """A new leader's first entry. Having read it back, it has read all that came before."""

    token: str


Entry = Batch | Takeover
