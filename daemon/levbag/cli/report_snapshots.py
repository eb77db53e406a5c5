"""The stored model that `levbag report` is given: a file, or an id in a config's store."""

from pathlib import Path

from levbag.config.loading import load_config
from levbag.errors import BadUsage
from levbag.models.artifact import Trained, open_trained
from levbag.offline.records import amended, for_json, naming
from levbag.offline.report.computed import meanings
from levbag.offline.report.findings import StoredModel
from levbag.snapshots.snapshot import SnapshotId
from levbag.snapshots.store import SnapshotStore


def is_snapshot(name: str) -> bool:
    return name.endswith(".levbag") or SnapshotId.parse(name) is not None


def open_snapshot(name: str, config: Path | None) -> StoredModel:
    snapshot_id = SnapshotId.parse(name)
    if snapshot_id is None or Path(name).exists():
        try:
            data = Path(name).read_bytes()
        except OSError as error:
            raise BadUsage(f"Cannot read the snapshot {name}: {error.strerror}.") from error
        with naming(name):
            return _for_files(Path(name).name, open_trained(data))
    if config is None:
        raise BadUsage(f"To find the snapshot {name} by its id, give the service's --config.")
    snapshot = SnapshotStore.of(load_config(config)).load(snapshot_id)
    return _for_files(
        name, Trained(snapshot.learner, snapshot.header.spec.input_config, snapshot.aggregates)
    )


def _for_files(name: str, trained: Trained) -> StoredModel:
    """Its own input, so that a file's cells get the types and missing markers that it knows.

    Weights only matter to learning, so the file need not have them.
    """
    learner, input = trained.restore(), for_json(trained.input)
    model = StoredModel(name, learner, input, trained.aggregates)
    computed = meanings(learner.feature_types, input, model.definitions)
    given = {name: kind for name, kind in learner.feature_types.items() if name not in computed}
    types = {} if input.features else given | input.types
    return model._replace(input=amended(input, weight=None, types=types))
