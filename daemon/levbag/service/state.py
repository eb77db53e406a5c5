"""What a replica knows: the journal, applied up to a position."""

import copy
import logging
from dataclasses import dataclass, field

from levbag.events.learner import Learner
from levbag.late.store import WaitingStore
from levbag.service.facts import Barrier, Batch, Blueprint, Cursor, Learned
from levbag.service.journal import Stored
from levbag.service.snapshots.snapshot import FORMAT, Header, Snapshot, digest
from levbag.service.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import State

_log = logging.getLogger(__name__)


@dataclass
class Champion:
    """The model that serves, and the config that was last applied."""

    learner: Learner
    blueprint: Blueprint

    @classmethod
    def after(cls, barrier: Barrier, learned: State | None) -> "Champion":
        """A new generation starts with an empty window."""
        blueprint = barrier.blueprint
        if learned is None:
            learner = Learner(blueprint.settings, blueprint.input_config)
        else:
            learner = Learner.restore(learned, blueprint.input_config)
        learner.start_window(blueprint.window)
        return cls(learner, blueprint)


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
        champion = Champion(learner, header.blueprint)
        return cls(header.journal_id, header.position, header.cursor, champion)

    def header(self, blueprint: Blueprint) -> Header:
        return Header(FORMAT, self.journal_id, self.position, copy.deepcopy(self.cursor), blueprint)

    def snapshot(self) -> Snapshot:
        assert self.champion is not None
        return Snapshot(self.header(self.champion.blueprint), self.champion.learner.export())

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
                for event in fact.events:
                    self.champion.learner.learn(event)
                self.champion.learner.flush()
        self.cursor = batch.cursor

    def _cross(self, barrier: Barrier, snapshots: SnapshotStore) -> None:
        self.champion = None  # Frees the old model before the new one is read.
        try:
            learned = snapshots.load(barrier.snapshot).learner if barrier.snapshot else None
            if learned is not None and digest(learned) != barrier.checksum:
                raise Unusable(f"The snapshot {barrier.snapshot} is not the one that was journaled")
        except Unusable as error:
            _log.error("Cannot follow a model swap", extra={"cause": str(error)})
            return
        self.champion = Champion.after(barrier, learned)


def has_lost_waiting(cursor: Cursor, waiting: WaitingStore) -> bool:
    """Whether the store was rebuilt from a journal that began too late."""
    return cursor.waiting_from is not None and cursor.waiting_from < waiting.mark.since
