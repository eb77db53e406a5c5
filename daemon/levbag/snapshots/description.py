"""What operators are told about snapshots. The keys are public: `--json` prints them."""

import dataclasses
from typing import Any

from levbag.models.challenger import learner_of
from levbag.models.spec import new_aggregates
from levbag.snapshots.snapshot import Snapshot, SnapshotId, digest
from levbag_core.archive import State
from levbag_core.learning.learner import Learner
from levbag_core.learning.stored import Parts, settings_of


def listing(snapshot_id: SnapshotId, size: int, is_pinned: bool) -> dict[str, Any]:
    """What is known without a download."""
    return {
        "id": str(snapshot_id),
        "taken": snapshot_id.taken.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "kind": "barrier" if snapshot_id.is_barrier else "periodic",
        "journal": snapshot_id.journal,
        "position": snapshot_id.position,
        "bytes": size,
        "pinned": is_pinned,
    }


def contents(snapshot_id: SnapshotId, snapshot: Snapshot) -> dict[str, Any]:
    """Names and figures, but no feature's values."""
    checkpoint, spec = snapshot.header.checkpoint, snapshot.header.spec
    learner = Learner.restore(snapshot.learner, spec.input_config.declared)
    starts_generation = snapshot_id.is_barrier and not snapshot.header.keeps_champion
    return {
        # A barrier's snapshot is stored just before the generation that it starts.
        "generation": checkpoint.generation + starts_generation,
        "learned": learner.learned,
        "drifts": learner.drifts,
        "model_bytes": learner.nbytes,
        "experts": learner.model.expert_weights,
        # The learner's own settings, which after a rollback need not be the config file's.
        "config": {"model": dataclasses.asdict(learner.settings), "input": spec.input},
        "features": learner.feature_types,
        "classes": learner.classes,
        "quality": dataclasses.asdict(learner.quality.summary()),
        "digest": digest(snapshot.learner),
        "challengers": {name: _challenger(state) for name, state in snapshot.challengers.items()},
        "aggregates": _aggregates(snapshot),
    }


def _aggregates(snapshot: Snapshot) -> dict[str, Any]:
    """Each one's config, and how many keys it holds."""
    spec = snapshot.header.spec
    found = new_aggregates(spec.definitions, spec.aggregates_memory, snapshot.aggregates)
    counts = found.key_counts if found else {}
    return {name: spec.aggregates[name] | {"keys": keys} for name, keys in counts.items()}


def _challenger(state: State) -> dict[str, Any]:
    learner = learner_of(state)
    return {
        "learner": settings_of(learner).learner,
        "learned": Parts.of(learner).tally.learned,
        "digest": digest(state),
    }
