"""What a replica knows: the journal, applied up to a position."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from levbag.events.learner import Learner
from levbag.join.store import WaitingStore
from levbag.journal.framing import Stored
from levbag.journal.records import Barrier, Batch, Learned
from levbag.models.challenger import Challenger
from levbag.models.challengers import newcomers
from levbag.models.contest import Contest, Pupil
from levbag.models.decisions import decisions_of, inherited
from levbag.models.spec import ModelSpec
from levbag.snapshots.checkpoint import Checkpoint
from levbag.snapshots.snapshot import FORMAT, Header, Snapshot, digest, digests
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import State
from levbag_core.encoding import limits

_log = logging.getLogger(__name__)


@dataclass
class ModelSet:
    """The model that serves, those in its shadow, and the config that was last applied."""

    learner: Learner
    spec: ModelSpec
    challengers: dict[str, Challenger] = field(default_factory=dict)

    @classmethod
    def restore(
        cls, spec: ModelSpec, learner: Learner, challengers: Mapping[str, State]
    ) -> "ModelSet":
        input, window = spec.input_config, spec.window
        shadows = {name: Challenger(name, one, input, window) for name, one in challengers.items()}
        return cls(learner, spec, shadows)

    @classmethod
    def after(
        cls, barrier: Barrier, learned: State | None, challengers: Mapping[str, State] | None = None
    ) -> "ModelSet":
        """A new generation starts with empty windows, and so does a new challenger."""
        spec = barrier.spec
        if learned is None:
            learner = Learner(spec.settings, spec.input_config)
            challengers = newcomers(spec, barrier.since)
        else:
            learner = Learner.restore(learned, spec.input_config)
        champion = cls.restore(spec, learner, challengers or {})
        if not barrier.keeps_champion:
            learner.start_window(spec.window)
        for challenger in champion.challengers.values():
            if not barrier.keeps_champion or challenger.standing.since == barrier.since:
                challenger.start_window(spec.window)
        return champion

    @property
    def pupil(self) -> Pupil:
        """What to feed the events to. Without challengers, nothing stands in the way."""
        return (
            Contest(self.learner, self.challengers.values()) if self.challengers else self.learner
        )

    def warnings(self) -> list[str]:
        """Those about the line-up. Each learner has its own."""
        found = [
            f"The challenger {name} has had no room for some class: "
            + (
                f"it has reached the limit of {limits.CLASSES} classes"
                if len(challenger.learner.classes) >= limits.CLASSES
                else "raise its max_memory"
            )
            for name, challenger in self.challengers.items()
            if challenger.standing.unlearned
        ]
        learners = [self.learner, *(one.learner for one in self.challengers.values())]
        if sum(one.settings.memory_bytes for one in learners) > self._configured_bytes:
            found.append(
                "The models may take more memory than the config shows, as the champion has kept "
                f"a max_memory of {self.learner.settings.max_memory}: give `model` its settings"
            )
        return found

    @cached_property
    def _configured_bytes(self) -> int:
        configured = [self.spec.settings, *self.spec.challenger_settings.values()]
        return sum(settings.memory_bytes for settings in configured)

    @property
    def is_aligned(self) -> bool:
        """Whether each challenger has the champion's decisions, where its entry names none."""
        return all(
            decisions_of(self.challengers[name].learner.settings)
            == decisions_of(inherited(entry, self.learner.settings))
            for name, entry in self.spec.challenger_settings.items()
            if name in self.challengers
        )

    def export_challengers(self) -> dict[str, State]:
        return {name: challenger.export() for name, challenger in self.challengers.items()}


@dataclass
class ReplicaState:
    journal_id: str
    position: int = 0  # the journal's offset, after the last entry applied
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    champion: ModelSet | None = None  # None before the first barrier, or after a gap

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "ReplicaState":
        header = snapshot.header
        learner = Learner.restore(snapshot.learner, header.spec.input_config)
        learner.earlier = header.checkpoint.earlier
        champion = ModelSet.restore(header.spec, learner, snapshot.challengers)
        return cls(header.journal_id, header.position, header.checkpoint, champion)

    def header(self, spec: ModelSpec) -> Header:
        return Header(FORMAT, self.journal_id, self.position, copy.deepcopy(self.checkpoint), spec)

    def snapshot(self) -> Snapshot:
        champion = self.champion
        assert champion is not None
        header = self.header(champion.spec)
        return Snapshot(header, champion.learner.export(), champion.export_challengers())

    def apply(self, stored: Stored, snapshots: SnapshotStore) -> None:
        if stored.end <= self.position:
            return
        if isinstance(stored.entry, Batch):
            self._apply_batch(stored.entry, snapshots)
        self.position = stored.end

    def _apply_batch(self, batch: Batch, snapshots: SnapshotStore) -> None:
        if batch.checkpoint.sequence != self.checkpoint.sequence + 1 and self.champion is not None:
            _log.error("The journal has a gap", extra={"after_batch": self.checkpoint.sequence})
            self.champion = None
        for fact in batch.changes:
            if isinstance(fact, Barrier):
                self._cross(fact, snapshots)
            elif isinstance(fact, Learned) and self.champion is not None:
                pupil = self.champion.pupil
                for event in fact.events:
                    pupil.learn(event)
                pupil.flush()
        self.checkpoint = batch.checkpoint
        if self.champion is not None:
            self.champion.learner.earlier = self.checkpoint.earlier

    def _cross(self, barrier: Barrier, snapshots: SnapshotStore) -> None:
        self.champion = None  # Frees the old model before the new one is read.
        if barrier.snapshot is None:
            self.champion = ModelSet.after(barrier, None)
            return
        try:
            _, learned, challengers = snapshots.load(barrier.snapshot)
            if (digest(learned), digests(challengers)) != (barrier.checksum, barrier.challengers):
                raise Unusable(f"The snapshot {barrier.snapshot} is not the one that was journaled")
        except Unusable as error:
            _log.error("Cannot follow a model swap", extra={"cause": str(error)})
            return
        self.champion = ModelSet.after(barrier, learned, challengers)


def has_lost_waiting(checkpoint: Checkpoint, waiting: WaitingStore) -> bool:
    """Whether the store was rebuilt from a journal that began too late."""
    return checkpoint.waiting_from is not None and checkpoint.waiting_from < waiting.mark.since
