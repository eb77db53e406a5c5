"""What a replica knows: the journal, applied up to a position."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from levbag.events import limits
from levbag.events.challenger import Challenger
from levbag.events.contest import Contest, Pupil
from levbag.events.learner import Learner
from levbag.late.store import WaitingStore
from levbag.service.decisions import decisions_of, inherited
from levbag.service.facts import Barrier, Batch, Blueprint, Cursor, Learned
from levbag.service.journal import Stored
from levbag.service.lineup import newcomers
from levbag.service.snapshots.snapshot import FORMAT, Header, Snapshot, digest, digests
from levbag.service.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import State

_log = logging.getLogger(__name__)


@dataclass
class Champion:
    """The model that serves, those in its shadow, and the config that was last applied."""

    learner: Learner
    blueprint: Blueprint
    challengers: dict[str, Challenger] = field(default_factory=dict)

    @classmethod
    def restore(
        cls, blueprint: Blueprint, learner: Learner, challengers: Mapping[str, State]
    ) -> "Champion":
        input, window = blueprint.input_config, blueprint.window
        shadows = {name: Challenger(name, one, input, window) for name, one in challengers.items()}
        return cls(learner, blueprint, shadows)

    @classmethod
    def after(
        cls, barrier: Barrier, learned: State | None, challengers: Mapping[str, State] | None = None
    ) -> "Champion":
        """A new generation starts with empty windows, and so does a new challenger."""
        blueprint = barrier.blueprint
        if learned is None:
            learner = Learner(blueprint.settings, blueprint.input_config)
            challengers = newcomers(blueprint, barrier.since)
        else:
            learner = Learner.restore(learned, blueprint.input_config)
        champion = cls.restore(blueprint, learner, challengers or {})
        if not barrier.keeps_champion:
            learner.start_window(blueprint.window)
        for challenger in champion.challengers.values():
            if not barrier.keeps_champion or challenger.standing.since == barrier.since:
                challenger.start_window(blueprint.window)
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
        configured = [self.blueprint.settings, *self.blueprint.challenger_settings.values()]
        return sum(settings.memory_bytes for settings in configured)

    @property
    def is_aligned(self) -> bool:
        """Whether each challenger has the champion's decisions, where its entry names none."""
        return all(
            decisions_of(self.challengers[name].learner.settings)
            == decisions_of(inherited(entry, self.learner.settings))
            for name, entry in self.blueprint.challenger_settings.items()
            if name in self.challengers
        )

    def export_challengers(self) -> dict[str, State]:
        return {name: challenger.export() for name, challenger in self.challengers.items()}


@dataclass
class ReplicaState:
    journal_id: str
    position: int = 0  # the journal's offset, after the last entry applied
    cursor: Cursor = field(default_factory=Cursor)
    champion: Champion | None = None  # None before the first barrier, or after a gap

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "ReplicaState":
        header = snapshot.header
        learner = Learner.restore(snapshot.learner, header.blueprint.input_config)
        learner.earlier = header.cursor.earlier
        champion = Champion.restore(header.blueprint, learner, snapshot.challengers)
        return cls(header.journal_id, header.position, header.cursor, champion)

    def header(self, blueprint: Blueprint) -> Header:
        return Header(FORMAT, self.journal_id, self.position, copy.deepcopy(self.cursor), blueprint)

    def snapshot(self) -> Snapshot:
        champion = self.champion
        assert champion is not None
        header = self.header(champion.blueprint)
        return Snapshot(header, champion.learner.export(), champion.export_challengers())

    def apply(self, stored: Stored, snapshots: SnapshotStore) -> None:
        if stored.end <= self.position:
            return
        if isinstance(stored.entry, Batch):
            self._apply_batch(stored.entry, snapshots)
        self.position = stored.end

    def _apply_batch(self, batch: Batch, snapshots: SnapshotStore) -> None:
        if batch.cursor.sequence != self.cursor.sequence + 1 and self.champion is not None:
            _log.error("The journal has a gap", extra={"after_batch": self.cursor.sequence})
            self.champion = None
        for fact in batch.facts:
            if isinstance(fact, Barrier):
                self._cross(fact, snapshots)
            elif isinstance(fact, Learned) and self.champion is not None:
                pupil = self.champion.pupil
                for event in fact.events:
                    pupil.learn(event)
                pupil.flush()
        self.cursor = batch.cursor
        if self.champion is not None:
            self.champion.learner.earlier = self.cursor.earlier

    def _cross(self, barrier: Barrier, snapshots: SnapshotStore) -> None:
        self.champion = None  # Frees the old model before the new one is read.
        if barrier.snapshot is None:
            self.champion = Champion.after(barrier, None)
            return
        try:
            _, learned, challengers = snapshots.load(barrier.snapshot)
            if (digest(learned), digests(challengers)) != (barrier.checksum, barrier.challengers):
                raise Unusable(f"The snapshot {barrier.snapshot} is not the one that was journaled")
        except Unusable as error:
            _log.error("Cannot follow a model swap", extra={"cause": str(error)})
            return
        self.champion = Champion.after(barrier, learned, challengers)


def has_lost_waiting(cursor: Cursor, waiting: WaitingStore) -> bool:
    """Whether the store was rebuilt from a journal that began too late."""
    return cursor.waiting_from is not None and cursor.waiting_from < waiting.mark.since
