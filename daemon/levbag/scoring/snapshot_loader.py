"""The scorer's model: the learner's newest snapshot."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from levbag.config.input import InputConfig
from levbag.config.schema import Config
from levbag.errors import Failure, TryLater
from levbag.kafka.topics import Topics
from levbag.models.challenger import Challenger, learner_of
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_aggregates
from levbag.observability.logs import Throttle
from levbag.observability.monitor import ModelView, Monitor
from levbag.snapshots.retention import recovery_order
from levbag.snapshots.snapshot import Snapshot, SnapshotId, journal_tag
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import Damaged
from levbag_core.learning.learner import Learner
from levbag_core.learning.stored import recipe_of
from levbag_core.model import warm_up

_log = logging.getLogger(__name__)
_POLL_INTERVAL = 5.0  # seconds, at most: a bucket charges for each listing
_EAGER_INTERVAL = 0.5  # seconds, while there is nothing to predict with
_COMMIT_MARKER = 1  # the offset that a commit takes in the journal, after its batch


class Serving(NamedTuple):
    """The model that a scorer predicts with, and the snapshot that it came from."""

    id: SnapshotId
    generation: int
    models: ModelSet


def scoring_models(snapshot: Snapshot, input: InputConfig) -> ModelSet:
    """The champion and the challengers of one snapshot, so that all are equally stale."""
    champion = Learner.restore(snapshot.learner, input.declared)
    champion.earlier = snapshot.header.checkpoint.earlier
    challengers = {
        name: Challenger(name, state, input.declared, window=1)
        for name, state in snapshot.challengers.items()
    }
    champion.start_window(1)  # Quality is the learner's to report.
    for challenger in challengers.values():
        challenger.start_window(1)
    spec = snapshot.header.spec
    aggregates = new_aggregates(spec.definitions, spec.aggregates_memory, snapshot.aggregates)
    return ModelSet(champion, input, challengers, aggregates)


class SnapshotLoader:
    """Keeps a scorer supplied with the learner's newest snapshot.

    A thread downloads and checks it, so the loop pauses only to copy it into a model. The old
    model is freed before that copy, so that no more than two are in memory.
    """

    def __init__(
        self,
        config: Config,
        snapshots: SnapshotStore,
        admin: Topics,
        monitor: Monitor,
        view_of: Callable[[ModelSet, int, list[str]], ModelView],
    ) -> None:
        self._config = config
        self._snapshots = snapshots
        self._admin = admin
        self._monitor = monitor
        self._view_of = view_of
        self.journal_id = ""  # Only this journal's snapshots count.
        self.serving: Serving | None = None
        self._fetched: tuple[SnapshotId, Snapshot] | None = None  # downloaded, not yet in use
        self._newest: SnapshotId | None = None
        self._unusable: set[SnapshotId] = set()
        self._is_empty = True
        self._current_at = 0.0  # the latest wall time at which the learner had our model
        self._problem: str | None = None
        self._crash: Exception | None = None
        self._throttle = Throttle(30)
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="snapshot-loader", daemon=True).start()

    def refresh(self) -> None:
        """Call it between transactions, holding no reference to the old model."""
        if self._crash is not None:
            raise self._crash
        if self._fetched is not None:
            try:
                self._swap(*self._fetched)
            finally:
                self._fetched = None

    @property
    def why_none(self) -> str:
        return self._problem or (
            f"Waiting for a first snapshot in {self._config.snapshots_url}. A learner must "
            "be running, with the same snapshots.url"
        )

    def close(self) -> None:
        self._closed.set()

    def _swap(self, snapshot_id: SnapshotId, snapshot: Snapshot) -> None:
        monitor, started = self._monitor, time.monotonic()
        generation = snapshot.header.checkpoint.generation
        is_new = self.serving is None or self.serving.generation != generation
        if self.serving is not None:
            self.serving.models.retire()
        self.serving = None
        try:
            models = scoring_models(snapshot, self._config.input)
        except Damaged as error:
            self._unusable.add(snapshot_id)
            self._newest = None
            raise TryLater(f"The snapshot {snapshot_id} is damaged: {error}") from None
        learner, aggregates = models.champion, models.aggregates
        self.serving = Serving(snapshot_id, generation, models)
        monitor.show_aggregates(aggregates.key_counts if aggregates else {})
        self._is_empty = not learner.learned
        self._current_at = max(self._current_at, snapshot_id.taken.timestamp())
        monitor.show_model(self._view_of(models, generation, []))
        monitor.show_ranking(learner.ranking())
        monitor.show_model_age(lambda: max(time.time() - self._current_at, 0))
        monitor.metrics.snapshot_success.set(snapshot_id.taken.timestamp())
        monitor.metrics.snapshot_pause.set(time.monotonic() - started)
        level = logging.INFO if is_new else logging.DEBUG
        _log.log(level, "Serving a snapshot", extra={"snapshot": str(snapshot_id)})

    def _watch(self) -> None:
        while not self._closed.wait(self._interval):
            try:
                if self.journal_id and self._fetched is None:
                    self._poll()
            except Failure as error:
                self._problem = str(error)
                if self._throttle.allows("store"):
                    _log.error("Cannot get a newer model", extra={"cause": str(error)})
            except Exception as error:
                self._crash = error
                return

    @property
    def _interval(self) -> float:
        every = self._config.snapshots.every
        return min(every / 2, _EAGER_INTERVAL if self._is_empty else _POLL_INTERVAL)

    def _poll(self) -> None:
        try:
            self._fetch_newer()
            self._problem = None
        finally:
            self._note_if_current()

    def _fetch_newer(self) -> None:
        store, ours = self._snapshots, self._newest
        for one in recovery_order(store.sizes(), journal_tag(self.journal_id)):
            if ours is not None and one.journal == ours.journal and one.position <= ours.position:
                return
            if one in self._unusable:
                continue
            try:
                snapshot = store.load(one)
            except Unusable as error:
                _log.warning("Passing over a snapshot", extra={"cause": str(error)})
                self._unusable.add(one)
                continue
            learners = snapshot.learner, *map(learner_of, snapshot.challengers.values())
            warm_up(*map(recipe_of, learners))  # They may have other experts than the config's.
            self._newest, self._fetched = one, (one, snapshot)
            return

    def _note_if_current(self) -> None:
        """An idle learner takes no snapshots. Its journal then ends where our model does."""
        ours, asked = self._newest, time.time()
        if ours is None or ours.journal != journal_tag(self.journal_id):
            return
        journal = (self._config.journal_topic, 0)
        with suppress(TryLater):
            if self._admin.end_offsets([journal])[journal] <= ours.position + _COMMIT_MARKER:
                self._current_at = asked
