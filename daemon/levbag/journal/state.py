"""What a replica knows: the journal, applied up to a position."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from levbag.config.schema import CHAMPION
from levbag.join.store import WaitingStore
from levbag.journal.framing import Stored
from levbag.journal.records import Barrier, Batch, Counted, Flagged, Learned
from levbag.models.challengers import empty_challengers
from levbag.models.model_set import DeployedModels
from levbag.models.segment_window import SegmentWindow
from levbag.models.spec import ModelSpec, new_learner
from levbag.snapshots.checkpoint import Checkpoint
from levbag.snapshots.snapshot import Header, Snapshot, digest, digests, format_for
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import State
from levbag_core.learning.learner import Learner

_log = logging.getLogger(__name__)


def models_after(
    barrier: Barrier,
    learned: State | None,
    challengers: Mapping[str, State] | None = None,
    aggregates: State | None = None,
) -> DeployedModels:
    """A new generation starts with empty windows, and so does a new challenger."""
    spec = barrier.spec
    if learned is None:
        recipe = barrier.recipe_of(CHAMPION, spec.settings)
        learner = new_learner(spec.settings, spec.input_config, recipe=recipe)
        recipes = {k: barrier.recipe_of(k, one) for k, one in spec.challenger_settings.items()}
        challengers = empty_challengers(spec, barrier.since, recipes)
    else:
        learner = Learner.restore(learned, spec.input_config.declared)
    models = DeployedModels.restore(spec, learner, challengers or {}, aggregates)
    if not barrier.keeps_champion:
        learner.start_window(spec.window)
    for challenger in models.challengers.values():
        if not barrier.keeps_champion or challenger.standing.since == barrier.since:
            challenger.start_window(spec.window)
    return models


@dataclass
class ReplicaState:
    """A replica's models and checkpoint, as of one position in the journal."""

    journal_id: str
    position: int = 0  # the journal's offset, after the last entry applied
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    models: DeployedModels | None = None  # None before the first barrier, or after a gap
    segments: SegmentWindow | None = None  # by this replica's own `metrics.by`

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "ReplicaState":
        header = snapshot.header
        learner = Learner.restore(snapshot.learner, header.spec.input_config.declared)
        learner.earlier = header.checkpoint.earlier
        models = DeployedModels.restore(
            header.spec, learner, snapshot.challengers, snapshot.aggregates
        )
        return cls(header.journal_id, header.position, header.checkpoint, models)

    def header(self, spec: ModelSpec, champion: State, challengers: Mapping[str, State]) -> Header:
        checkpoint, format = copy.deepcopy(self.checkpoint), format_for(spec, champion, challengers)
        return Header(format, self.journal_id, self.position, checkpoint, spec)

    def snapshot(self) -> Snapshot:
        models = self.models
        assert models is not None
        learner, challengers = models.champion.export(), models.export_challengers()
        header = self.header(models.spec, learner, challengers)
        if self.segments is not None:
            header.segments = self.segments.export()
        return Snapshot(header, learner, challengers, models.export_aggregates())

    def apply(self, stored: Stored, snapshots: SnapshotStore) -> None:
        if stored.end <= self.position:
            return
        if isinstance(stored.entry, Batch):
            self._apply_batch(stored.entry, snapshots)
        self.position = stored.end

    def _apply_batch(self, batch: Batch, snapshots: SnapshotStore) -> None:
        if batch.checkpoint.sequence != self.checkpoint.sequence + 1 and self.models is not None:
            _log.error("The journal has a gap", extra={"after_batch": self.checkpoint.sequence})
            self.models = None
        for change in batch.changes:
            if isinstance(change, Barrier):
                self._cross(change, snapshots)
            elif isinstance(change, Learned) and self.models is not None:
                for examples in change.batches():
                    with self.models.lock:
                        self.models.relearn(examples, change.is_exact)
                    if self.segments is not None:
                        self.segments.add(examples)
            elif isinstance(change, Counted) and self.models and self.models.aggregates:
                with self.models.lock:
                    self.models.aggregates.count(change.occurrences())
            elif isinstance(change, Flagged) and self.models is not None:
                with self.models.lock:
                    self.models.flaggers[change.model].count(change.answers())
        self.checkpoint = batch.checkpoint
        if (models := self.models) is not None:
            models.champion.earlier = self.checkpoint.earlier
            if batch.digest is not None and batch.digest != models.digest():
                models.diverged_at = models.diverged_at or self.checkpoint.sequence

    def _cross(self, barrier: Barrier, snapshots: SnapshotStore) -> None:
        if self.models is not None:
            self.models.retire()
        elif self.segments is not None:  # The champion to come may have labels that we missed.
            self.segments.names.clear()
        self.models = None
        if barrier.snapshot is None:
            self.models = models_after(barrier, None)
            return
        try:
            _, learned, challengers, aggregates = snapshots.load(barrier.snapshot)
            found = digest(learned), digests(challengers), aggregates and digest(aggregates)
            if found != (barrier.checksum, barrier.challengers, barrier.aggregates):
                raise Unusable(f"The snapshot {barrier.snapshot} is not the one that was journaled")
        except Unusable as error:
            _log.error("Cannot follow a model swap", extra={"cause": str(error)})
            return
        self.models = models_after(barrier, learned, challengers, aggregates)


def has_lost_waiting(checkpoint: Checkpoint, waiting: WaitingStore) -> bool:
    """Whether the store was rebuilt from a journal that began too late."""
    return checkpoint.waiting_from is not None and checkpoint.waiting_from < waiting.mark.since
