"""Batches in a temporary file."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import zstandard

from levbag.batch.events import EventBatch
from levbag.errors import Failure


class Spool:
    """Keeps batches, compressed, in a file that has no name and that only we write."""

    def __init__(self, name: str, batches: Iterable[EventBatch]) -> None:
        """`name` is that of the source, for the error on a full disk."""
        self._name = name
        self._blocks: list[tuple[int, int]] = []  # offset and length
        with self._access():
            self._file = tempfile.TemporaryFile(prefix="levbag-")  # noqa: SIM115
        try:
            for batch in batches:
                packed = zstandard.compress(pickle.dumps(batch), level=1)
                with self._access():
                    self._blocks.append((self._file.tell(), self._file.write(packed)))
                    self._file.flush()
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, at: int) -> EventBatch:
        offset, length = self._blocks[at]
        with self._access():
            self._file.seek(offset)
            packed = self._file.read(length)
        batch: EventBatch = pickle.loads(zstandard.decompress(packed))
        return batch

    def __iter__(self) -> Iterator[EventBatch]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        with suppress(OSError):  # Closing a file on a full disk fails too.
            self._file.close()

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise no_room(self._name, str(error.strerror)) from error


def no_room(name: str, cause: str) -> Failure:
    return Failure(
        f"Cannot keep the rows of {name} in {tempfile.gettempdir()}: {cause}. "
        "Point TMPDIR at a folder with more room, or give --limit."
    )
