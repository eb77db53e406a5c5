"""One model's snapshots, by id."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from levbag.config.schema import Config
from levbag.errors import Failure
from levbag.service.snapshots.shelf import FolderShelf, Shelf
from levbag.service.snapshots.snapshot import FORMAT, Snapshot, SnapshotId
from levbag_core import archive

_log = logging.getLogger(__name__)
_SUFFIX = ".levbag"


class Unusable(Failure):
    """A snapshot is missing or damaged. Another may do."""


class SnapshotStore:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    @classmethod
    def of(cls, config: Config) -> "SnapshotStore":
        return cls(FolderShelf(Path(config.snapshots_url) / config.name))

    def sizes(self) -> dict[SnapshotId, int]:
        """Every snapshot and its size in bytes, newest first."""
        found = {
            snapshot_id: size
            for name, size in self._shelf.sizes().items()
            if name.endswith(_SUFFIX) and (snapshot_id := SnapshotId.parse(name[: -len(_SUFFIX)]))
        }
        newest_first = sorted(found, key=lambda one: (one.taken, one.position), reverse=True)
        return {snapshot_id: found[snapshot_id] for snapshot_id in newest_first}

    def save(self, snapshot_id: SnapshotId, snapshot: Snapshot) -> None:
        self._shelf.write(f"{snapshot_id}{_SUFFIX}", archive.pack(snapshot.as_state()))

    def load(self, snapshot_id: SnapshotId | str) -> Snapshot:
        data = self._shelf.read(f"{snapshot_id}{_SUFFIX}")
        if data is None:
            raise Unusable(f"There is no snapshot {snapshot_id}. See `levbag snapshot list`.")
        try:
            state = archive.unpack(data)
            if "service" not in state.meta:
                raise archive.Damaged("it was not written by the service")
            if (found := state.meta["service"]["format"]) > FORMAT:
                raise archive.NewerFormat(f"its format is {found}, and we read up to {FORMAT}")
        except archive.NewerFormat as error:
            # Falling back to an older one would only meet the newer release's journal.
            raise Failure(f"The snapshot {snapshot_id} needs a newer levbag: {error}") from error
        except archive.Damaged as error:
            raise Unusable(f"The snapshot {snapshot_id} is damaged: {error}") from error
        return Snapshot.from_state(state)

    def readable(self, ids: Iterable[SnapshotId]) -> Iterator[tuple[SnapshotId, Snapshot]]:
        """Loads each in turn, passing over those that can't be used."""
        for snapshot_id in ids:
            try:
                yield snapshot_id, self.load(snapshot_id)
            except Unusable as error:
                _log.warning("Passing over a snapshot", extra={"cause": str(error)})

    def delete(self, snapshot_id: SnapshotId) -> None:
        self._shelf.delete(f"{snapshot_id}{_SUFFIX}")

    def probe(self) -> None:
        """Raises `TryLater` unless we can list, write and delete."""
        self._shelf.sizes()
        self._shelf.write("probe", [b"levbag check"])
        self._shelf.delete("probe")
