"""What the journal holds. These shapes are a stored format: add fields with defaults, only."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from levbag.batch.event import EventId
from levbag.batch.events import EventBatch, objects
from levbag.batch.packing import PackedRows, pack, unpack
from levbag.join.entries import Held, Released
from levbag.models.spec import ModelSpec
from levbag.snapshots.checkpoint import Checkpoint
from levbag_core.aggregates.aggregates import Corrections, CountedLabel, Occurrences
from levbag_core.encoding.table import Table
from levbag_core.learning.predictions import Predictions
from levbag_core.presets import Recipe
from levbag_core.settings import Settings


class Examples(msgspec.Struct, gc=False):
    """Labeled events, each with what was served for it."""

    ids: list[EventId]
    labels: list[str | None]
    rows: PackedRows

    @classmethod
    def of(cls, batch: EventBatch) -> "Examples":
        return cls(batch.ids.tolist(), batch.labels.tolist(), pack(batch))


class Learned(msgspec.Struct, tag="learned", omit_defaults=True):
    """What the models learned, in order."""

    examples: list[Examples]
    is_exact: bool = False  # The writers of format 1 learned each spelling of a value apart.

    @classmethod
    def of(cls, batches: Iterable[EventBatch]) -> "Learned":
        return cls([Examples.of(batch) for batch in batches if len(batch)])

    def batches(self) -> Iterator[EventBatch]:
        for one in self.examples:
            yield replace(unpack([one.rows]), ids=objects(one.ids), labels=objects(one.labels))


class Counted(msgspec.Struct, tag="counted", omit_defaults=True):
    """Events and labels that the aggregates counted, in order."""

    names: tuple[str, ...]
    inputs: bytes  # [rows, names], as little-endian float64s
    labels: list[str | None]  # None for an event
    taken_back: dict[int, CountedLabel] = {}  # by row, the label that it corrects

    @classmethod
    def of(cls, occurrences: Occurrences) -> "Counted":
        table, labels, corrections = occurrences
        numbers = table.numbers.astype("<f8").tobytes()
        return cls(table.number_names, numbers, labels.tolist(), corrections.taken_back)

    def occurrences(self) -> Occurrences:
        numbers = np.frombuffer(self.inputs, "<f8").reshape(len(self.labels), len(self.names))
        table = Table.from_matrices(self.names, numbers, (), [])
        return Occurrences(table, objects(self.labels), Corrections({}, self.taken_back))


class Flagged(msgspec.Struct, tag="flagged"):
    """Answers that one model gave and that counted toward its `flag_rate`, in order."""

    model: str  # its key in `ModelSet.flaggers`
    classes: tuple[str, ...]
    probabilities: bytes  # [rows, classes], as little-endian float64s
    choices: list[int]
    counted: list[int] | None  # see `Predictions`. None for the leader's own answers.

    @classmethod
    def of(cls, model: str, answers: Predictions) -> "Flagged":
        probabilities = answers.probabilities.astype("<f8").tobytes()
        counted = None if answers.counted is None else answers.counted.tolist()
        return cls(model, answers.classes, probabilities, answers.choices.tolist(), counted)

    def answers(self) -> Predictions:
        shape = len(self.choices), len(self.classes)
        return replace(
            Predictions.blank(len(self.choices)),
            classes=self.classes,
            probabilities=np.frombuffer(self.probabilities, "<f8").reshape(shape),
            choices=np.array(self.choices, np.int32),
            counted=None if self.counted is None else np.array(self.counted, np.int64),
        )


class Barrier(msgspec.Struct, tag="barrier"):
    """The models are replaced: by the named snapshot's, or without one by empty models."""

    cause: str
    spec: ModelSpec = msgspec.field(name="blueprint")
    snapshot: str | None = None
    checksum: str | None = None  # of the champion
    challengers: dict[str, str] = {}  # by name, the checksums of those in the snapshot
    since: int = 0  # the mark of the challengers that start here
    keeps_champion: bool = False  # Only challengers change, so the generation goes on.
    aggregates: str | None = None  # the checksum of those in the snapshot
    # Without a snapshot, the writer's `ModelSpec.new_experts`, as ours may have other defaults.
    experts: dict[str, tuple[str, ...]] = {}

    def recipe_of(self, name: str, settings: Settings) -> Recipe:
        """That of the empty champion, or of an empty challenger."""
        return replace(settings.recipe, experts=self.experts.get(name))


JournalRecord = Learned | Counted | Flagged | Barrier | Held | Released


class Batch(msgspec.Struct, tag="batch"):
    """A journal entry: one transaction's checkpoint and changes. It is not an `EventBatch`."""

    checkpoint: Checkpoint = msgspec.field(name="cursor")
    needed_from: int  # the journal before this offset may be deleted
    changes: list[JournalRecord] = msgspec.field(name="facts")
    digest: int | None = None  # in some batches, the leader's `DeployedModels.digest` after them


class Takeover(msgspec.Struct, tag="takeover"):
    """A new leader's first entry. Having read it back, it has read all that came before."""

    token: str


Entry = Batch | Takeover
