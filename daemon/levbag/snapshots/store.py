"""One model's snapshots, by id."""

import logging
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from levbag.config.schema import Config
from levbag.config.storage import folder_of
from levbag.errors import Failure, TryLater
from levbag.snapshots.blob_store import BlobStore, FolderBlobStore
from levbag.snapshots.snapshot import FORMAT, Snapshot, SnapshotId
from levbag_core import archive
from levbag_core.learning import stored
from levbag_core.learning.artifact import CHALLENGERS

_log = logging.getLogger(__name__)
_SUFFIX = ".levbag"
_PINNED = ".pinned"
_UPLOAD = re.compile(r"import-(\d{1,12})-[0-9a-f]{32}")
_UPLOAD_ABANDONED_AFTER = 86_400  # seconds


class Unusable(Failure):
    """A snapshot is missing or damaged. Another may do."""


def location_of(config: Config) -> str:
    """The absolute folder, or the URL, that holds the model's snapshots. It has no credentials."""
    if (folder := folder_of(config.snapshots_url)) is not None:
        return str(folder.absolute() / config.name)
    return f"{config.snapshots_url.rstrip('/')}/{config.name}"


class SnapshotStore:
    """Saves, lists, loads and pins snapshots.

    A pin is a copy under a name that retention leaves alone. A mere mark would not do: a leader
    that had already chosen what to delete would miss it, and so would one of an earlier release.
    """

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._intact: dict[str, bool] = {}  # by id, whether its checksum held when last read

    @classmethod
    def of(cls, config: Config) -> "SnapshotStore":
        if (folder := folder_of(config.snapshots_url)) is not None:
            return cls(FolderBlobStore(folder / config.name))
        from levbag.snapshots.bucket import BucketBlobStore

        return cls(BucketBlobStore(location_of(config), config.snapshots.options))

    def sizes(self) -> dict[SnapshotId, int]:
        """Every snapshot and its size in bytes, newest first."""
        return self._listed(_SUFFIX, _PINNED)

    def pinned(self) -> set[SnapshotId]:
        return set(self._listed(_PINNED))

    def deletable(self) -> set[SnapshotId]:
        """The snapshots that retention sees. Deleting one leaves its pinned copy."""
        return set(self._listed(_SUFFIX))

    def _listed(self, *suffixes: str) -> dict[SnapshotId, int]:
        found = {
            snapshot_id: size
            for name, size in self._blobs.sizes().items()
            if name.endswith(suffixes)
            and (snapshot_id := SnapshotId.parse(name.rpartition(".")[0]))
        }
        newest_first = sorted(found, key=lambda one: (one.taken, one.position), reverse=True)
        return {snapshot_id: found[snapshot_id] for snapshot_id in newest_first}

    def pin(self, snapshot_id: SnapshotId) -> None:
        """Once this returns, the snapshot is safe, whatever retention is doing meanwhile."""
        name = f"{snapshot_id}{_PINNED}"
        if archive.is_intact(self._blobs.stream(name)):
            return
        data = self._read(snapshot_id, _SUFFIX)
        _unpacked(snapshot_id, data)
        self._blobs.write(name, [data])
        if not archive.is_intact(self._blobs.stream(name)):
            self._blobs.delete(name)
            raise TryLater(f"The pinned copy of {snapshot_id} did not read back as it was written")

    def unpin(self, snapshot_id: SnapshotId) -> None:
        """Hands the snapshot back to retention. Until that next runs, it can be pinned again."""
        name = f"{snapshot_id}{_PINNED}"
        if snapshot_id not in self.deletable() and (data := self._blobs.read(name)) is not None:
            self._blobs.write(f"{snapshot_id}{_SUFFIX}", [data])
        self._blobs.delete(name)

    def _read(self, snapshot_id: SnapshotId | str, suffix: str) -> bytes | memoryview:
        if (data := self._blobs.read(f"{snapshot_id}{suffix}")) is None:
            raise Unusable(f"There is no snapshot {snapshot_id}. See `levbag snapshot list`.")
        return data

    def save(self, snapshot_id: SnapshotId, snapshot: Snapshot) -> None:
        self._intact.pop(str(snapshot_id), None)
        self._blobs.write(f"{snapshot_id}{_SUFFIX}", archive.pack(snapshot.as_state()))

    def load(self, snapshot_id: SnapshotId | str) -> Snapshot:
        try:
            snapshot = _unpacked(snapshot_id, self._read(snapshot_id, _SUFFIX))
        except Unusable as error:
            if isinstance(error.__cause__, archive.Damaged):
                self._intact[str(snapshot_id)] = False
            if (copy := self._blobs.read(f"{snapshot_id}{_PINNED}")) is None:
                raise
            return _unpacked(snapshot_id, copy)
        self._intact[str(snapshot_id)] = True
        return snapshot

    def is_intact(self, snapshot_id: SnapshotId) -> bool:
        """Whether its checksum holds. It is read for this only if it never has been."""
        name = str(snapshot_id)
        if (is_intact := self._intact.get(name)) is None:
            is_intact = archive.is_intact(self._blobs.stream(f"{name}{_SUFFIX}"))
            self._intact[name] = is_intact
            if not is_intact:
                _log.warning("A snapshot is damaged", extra={"snapshot": name})
        return is_intact

    def readable(self, ids: Iterable[SnapshotId]) -> Iterator[tuple[SnapshotId, Snapshot]]:
        """Loads each in turn, passing over those that can't be used."""
        for snapshot_id in ids:
            try:
                yield snapshot_id, self.load(snapshot_id)
            except Unusable as error:
                _log.warning("Passing over a snapshot", extra={"cause": str(error)})

    def delete(self, snapshot_id: SnapshotId) -> None:
        self._blobs.delete(f"{snapshot_id}{_SUFFIX}")
        self._intact.pop(str(snapshot_id), None)

    def upload(self, pieces: Iterable[bytes | memoryview]) -> str:
        """Stores a file for the leader to read, and returns its name, which is no snapshot's."""
        now = int(time.time())
        for name in self._blobs.sizes():
            if (match := _UPLOAD.fullmatch(name)) and int(match[1]) < now - _UPLOAD_ABANDONED_AFTER:
                self._blobs.delete(name)
        self._blobs.write(name := f"import-{now}-{uuid.uuid4().hex}", pieces)
        return name

    def delete_upload(self, name: str) -> None:
        with suppress(TryLater):  # A later import deletes it.
            self._blobs.delete(name)

    @contextmanager
    def uploaded(self, data: bytes) -> Iterator[str]:
        name = self.upload([data])
        try:
            yield name
        finally:
            self.delete_upload(name)

    def read_upload(self, name: str) -> bytes | memoryview:
        if not _UPLOAD.fullmatch(name) or (data := self._blobs.read(name)) is None:
            raise Unusable(
                "The leader can't find the file in its snapshot store. Run the command where "
                "snapshots.url is the same store as the leader's."
            )
        return data

    def probe(self) -> None:
        """Raises `TryLater` unless we can list, write, read and delete."""
        self._blobs.sizes()
        self._blobs.write("probe", [b"levbag check"])
        self._blobs.read("probe")
        self._blobs.delete("probe")


def _unpacked(snapshot_id: SnapshotId | str, data: bytes | memoryview) -> Snapshot:
    try:
        state = archive.unpack(data)
        _check_readable(state)
        return Snapshot.from_state(state)
    except archive.NewerFormat as error:
        # Falling back to an older one would only meet the newer release's journal.
        raise Failure(f"The snapshot {snapshot_id} needs a newer levbag: {error}") from error
    except archive.Damaged as error:
        raise Unusable(f"The snapshot {snapshot_id} is damaged: {error}") from error


def _check_readable(state: archive.State) -> None:
    """Checks every part's version now, while refusing it can still leave everything as it was."""
    if "service" not in state.meta:
        raise archive.Damaged("it was not written by the service")
    if (found := state.meta["service"]["format"]) > FORMAT:
        raise archive.NewerFormat(f"its format is {found}, and we read up to {FORMAT}")
    for holder in (state.meta, *state.meta.get(CHALLENGERS, {}).values()):
        stored.check_readable(holder["learner"])
