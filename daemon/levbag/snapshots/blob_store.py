"""Where snapshot files are kept: named blobs that appear whole or not at all."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from levbag.errors import TryLater

_ABANDONED_AFTER = 3600  # seconds
_PIECE_BYTES = 4 * 1024 * 1024


class BlobStore(Protocol):
    """A folder or a bucket. Each method raises `TryLater` if it is down, full or forbidden."""

    def sizes(self) -> dict[str, int]:
        """Every blob's name and size."""

    def write(self, name: str, chunks: Iterable[bytes | memoryview]) -> None: ...

    def read(self, name: str) -> bytes | memoryview | None:
        """None if there is no such blob."""

    def stream(self, name: str) -> Iterator[bytes]:
        """The blob in small pieces; none if there is no such blob."""

    def delete(self, name: str) -> None: ...


class FolderBlobStore:
    """The files of a local folder.

    Unlike obstore's local store it calls fsync, as the journal is trimmed once a snapshot is saved.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with self._access("list"), suppress(FileNotFoundError):
            for path in list(self._folder.iterdir()):
                with suppress(FileNotFoundError):
                    sizes[path.name] = path.stat().st_size
        return sizes

    def write(self, name: str, chunks: Iterable[bytes | memoryview]) -> None:
        partial = self._folder / f".{uuid.uuid4().hex}.partial"
        with self._access("write to"):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._remove_partial_files()
            try:
                with partial.open("wb") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(self._folder / name)
            finally:
                partial.unlink(missing_ok=True)
            self._sync_folder()

    def read(self, name: str) -> bytes | None:
        with self._access("read from"), suppress(FileNotFoundError):
            return (self._folder / name).read_bytes()
        return None

    def stream(self, name: str) -> Iterator[bytes]:
        path = self._folder / name
        with self._access("read from"), suppress(FileNotFoundError), path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                yield piece

    def delete(self, name: str) -> None:
        with self._access("delete from"):
            (self._folder / name).unlink(missing_ok=True)

    def _remove_partial_files(self) -> None:
        """Removes what a killed process left half written."""
        for path in self._folder.glob(".*.partial"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    path.unlink()

    def _sync_folder(self) -> None:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    @contextmanager
    def _access(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TryLater(
                f"Cannot {doing} the snapshot folder {self._folder}: {error.strerror}"
            ) from error
