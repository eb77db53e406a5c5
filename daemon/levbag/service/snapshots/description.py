"""What operators are told about snapshots. The keys are public: `--json` prints them."""

import dataclasses
from typing import Any

from levbag.events.learner import Learner
from levbag.service.snapshots.snapshot import Snapshot, SnapshotId, digest


def listing(snapshot_id: SnapshotId, size: int) -> dict[str, Any]:
    """What is known without a download."""
    return {
        "id": str(snapshot_id),
        "taken": snapshot_id.taken.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "kind": "barrier" if snapshot_id.is_barrier else "periodic",
        "journal": snapshot_id.journal,
        "position": snapshot_id.position,
        "bytes": size,
    }


def contents(snapshot_id: SnapshotId, snapshot: Snapshot) -> dict[str, Any]:
    """Names and figures, but no feature's values."""
    cursor, blueprint = snapshot.header.cursor, snapshot.header.blueprint
    learner = Learner.restore(snapshot.learner, blueprint.input_config)
    return {
        # A barrier's snapshot is stored just before the generation that it starts.
        "generation": cursor.generation + snapshot_id.is_barrier,
        "learned": learner.learned,
        "drifts": learner.drifts,
        "model_bytes": learner.nbytes,
        # The learner's own settings, which after a rollback need not be the config file's.
        "config": {"model": dataclasses.asdict(learner.settings), "input": blueprint.input},
        "features": learner.feature_types,
        "classes": learner.classes,
        "quality": dataclasses.asdict(learner.quality.summary()),
        "digest": digest(snapshot.learner),
    }
