"""What the journal holds. These shapes are a stored format: add fields with defaults, only."""

import msgspec

from levbag.batch.event import Event
from levbag.join.entries import Held, Released
from levbag.models.spec import ModelSpec
from levbag.snapshots.checkpoint import Checkpoint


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
