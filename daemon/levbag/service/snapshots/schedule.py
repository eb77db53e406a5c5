"""Takes the leader's periodic snapshots. The loop pauses for the copy; a thread does the rest."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from levbag.config.schema import SnapshotsConfig
from levbag.errors import TryLater
from levbag.monitoring.metrics import Metrics
from levbag.service.snapshots.retention import plan_retention
from levbag.service.snapshots.snapshot import Snapshot, SnapshotId
from levbag.service.snapshots.store import SnapshotStore
from levbag.service.state import ReplicaState

_log = logging.getLogger(__name__)


class SnapshotSchedule:
    def __init__(self, store: SnapshotStore, config: SnapshotsConfig, metrics: Metrics) -> None:
        self._store = store
        self._config = config
        self._metrics = metrics
        self._uploader = ThreadPoolExecutor(1, "snapshot")
        self._upload: Future[None] | None = None
        self._due = time.monotonic() + config.every
        self._stored: tuple[str, int] | None = None  # journal and position of our latest
        self._needed_from: dict[str, int] = {}  # by journal

    def needed_from(self, state: ReplicaState) -> int:
        """The oldest offset of the journal that a recent snapshot needs."""
        return self._needed_from.get(state.journal_id, 0)

    def take_if_due(self, state: ReplicaState) -> None:
        if time.monotonic() >= self._due and (self._upload is None or self._upload.done()):
            self.take(state)

    def take(self, state: ReplicaState) -> None:
        """Call it between transactions, so that the snapshot holds only committed state."""
        self.wait()
        started = time.monotonic()
        self._due = started + self._config.every
        if self._stored == (state.journal_id, state.position):
            self._metrics.snapshot_success.set_to_current_time()  # The latest is still up to date.
            return
        snapshot = state.snapshot()
        self._metrics.snapshot_pause.set(time.monotonic() - started)
        self._upload = self._uploader.submit(self._store_and_prune, snapshot)

    def hurry(self) -> None:
        self._due = time.monotonic()

    def wait(self) -> None:
        if self._upload is not None:
            upload, self._upload = self._upload, None
            upload.result()

    def _store_and_prune(self, snapshot: Snapshot) -> None:
        journal_id, position = snapshot.header.journal_id, snapshot.header.position
        snapshot_id = SnapshotId.now(journal_id, position)
        try:
            self._store.save(snapshot_id, snapshot)
            self._stored = (journal_id, position)
            self._metrics.snapshot_success.set_to_current_time()
            _log.info("Stored a snapshot", extra={"snapshot": str(snapshot_id)})
            retention = plan_retention(self._store.sizes(), snapshot_id.journal, self._config)
            self._needed_from[journal_id] = retention.needed_from
            for expired in retention.expired:
                self._store.delete(expired)
        except TryLater as error:
            self._metrics.snapshot_failures.inc()
            _log.error("The snapshot store failed; serving goes on", extra={"cause": str(error)})
