"""Takes the leader's periodic snapshots. The loop pauses for the copy; a thread does the rest."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from levbag.config.snapshots import SnapshotsConfig
from levbag.errors import TryLater
from levbag.journal.state import ReplicaState
from levbag.observability.metrics import Metrics
from levbag.snapshots.retention import plan_retention
from levbag.snapshots.snapshot import Snapshot, SnapshotId, journal_tag
from levbag.snapshots.store import SnapshotStore

_log = logging.getLogger(__name__)


class SnapshotSchedule:
    """Takes snapshots when they are due, uploads them, and deletes those that have expired."""

    def __init__(
        self, store: SnapshotStore, config: SnapshotsConfig, metrics: Metrics, eager: bool = False
    ) -> None:
        """`eager` is for scorers' sake: a snapshot at once, and whenever the model has doubled."""
        self._eager = eager
        self._learned = -1  # labels, in our latest snapshot
        self._store = store
        self._config = config
        self._metrics = metrics
        self._uploader = ThreadPoolExecutor(1, "snapshot")
        self._upload: Future[bool] | None = None  # Its result is whether the store worked.
        self._due = time.monotonic() + config.every
        self._stored: tuple[str, int] | None = None  # journal and position of our latest
        self._needed_from: dict[str, int] = {}  # by journal

    def needed_from(self, state: ReplicaState) -> int:
        """The oldest offset of the journal that a recent snapshot needs."""
        return self._needed_from.get(state.journal_id, 0)

    def take_if_due(self, state: ReplicaState) -> None:
        """Call it between transactions, so that the snapshot holds only committed state."""
        is_due = time.monotonic() >= self._due or (self._eager and self._has_doubled(state))
        if is_due and (self._upload is None or self._upload.done()):
            self._take(state, prune=True)

    def take(self, state: ReplicaState) -> None:
        """The last one before a stop, which must not wait twice for a store that is dead."""
        if self._upload is None or self._upload.done() or self._upload.result():
            self._take(state, prune=False)

    def hurry(self) -> None:
        self._due = time.monotonic()

    def wait(self) -> None:
        if self._upload is not None:
            upload, self._upload = self._upload, None
            upload.result()

    def _has_doubled(self, state: ReplicaState) -> bool:
        return state.models is not None and state.models.champion.learned > 2 * self._learned

    def _take(self, state: ReplicaState, prune: bool) -> None:
        self.wait()
        started = time.monotonic()
        self._due = started + self._config.every
        self._learned = state.models.champion.learned if state.models else 0
        if self._stored == (state.journal_id, state.position):
            self._metrics.snapshot_success.set_to_current_time()  # The latest is still up to date.
            return
        snapshot = state.snapshot()
        self._metrics.snapshot_pause.set(time.monotonic() - started)
        self._upload = self._uploader.submit(self._store_and_prune, snapshot, prune)

    def _store_and_prune(self, snapshot: Snapshot, prune: bool) -> bool:
        try:
            self._save(snapshot)
            if prune:
                self._prune(snapshot.header.journal_id)
        except TryLater as error:
            self._metrics.snapshot_failures.inc()
            _log.error("The snapshot store failed; serving goes on", extra={"cause": str(error)})
            return False
        return True

    def _save(self, snapshot: Snapshot) -> None:
        """Reads it back, as older snapshots and their journal are deleted once it is stored."""
        journal_id, position = snapshot.header.journal_id, snapshot.header.position
        snapshot_id = SnapshotId.now(journal_id, position)
        self._store.save(snapshot_id, snapshot)
        if not self._store.is_intact(snapshot_id):
            self._store.delete(snapshot_id)
            raise TryLater(f"The snapshot {snapshot_id} did not read back as it was written")
        self._stored = (journal_id, position)
        self._metrics.snapshot_success.set_to_current_time()
        _log.info("Stored a snapshot", extra={"snapshot": str(snapshot_id)})

    def _prune(self, journal_id: str) -> None:
        store = self._store
        ids = store.deletable()
        plan = plan_retention(ids, journal_tag(journal_id), self._config, store.is_intact)
        self._needed_from[journal_id] = plan.needed_from
        for expired in plan.expired:
            store.delete(expired)
