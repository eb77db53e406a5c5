"""The stored model that `levbag report` is given: a file, or an id in a config's store."""

from pathlib import Path

from levbag.config.loading import load_config
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.events.learner import Learner
from levbag.models.artifact import open_learner
from levbag.offline.records import amended, for_json, naming
from levbag.snapshots.snapshot import SnapshotId
from levbag.snapshots.store import SnapshotStore


def is_snapshot(name: str) -> bool:
    return name.endswith(".levbag") or SnapshotId.parse(name) is not None


def open_snapshot(name: str, config: Path | None) -> tuple[str, Learner]:
    """What to call it, and its champion."""
    snapshot_id = SnapshotId.parse(name)
    if snapshot_id is None or Path(name).exists():
        try:
            data = Path(name).read_bytes()
        except OSError as error:
            raise BadUsage(f"Cannot read the snapshot {name}: {error.strerror}.") from error
        with naming(name):
            return Path(name).name, open_learner(data)
    if config is None:
        raise BadUsage(f"To find the snapshot {name} by its id, give the service's --config.")
    snapshot = SnapshotStore.of(load_config(config)).load(snapshot_id)
    return name, Learner.restore(snapshot.learner, snapshot.header.spec.input_config)


def input_for_files(learner: Learner) -> InputConfig:
    """The model's own, so that a file's cells get the types and missing markers that it knows.

    Weights only matter to learning, so the file need not have them.
    """
    input = for_json(learner.input)
    types = {} if input.features else learner.feature_types | input.types
    return amended(input, weight=None, types=types)
