"""The stored form of a model, or of any other state that is JSON values and arrays.

    magic | format version (u32) | index length (u64) | index (JSON) | arrays | CRC-32 (u32)

Numbers are little-endian. Each array starts at a multiple of 64 bytes. Every version keeps the
magic and the version at the front, and the checksum of all before it at the end.
"""

import json
import math
import mmap
import os
import secrets
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
_MAGIC = b"\x89LEVBAG\n"
_HEADER = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")
_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end in their own CRC-32
_ALIGNMENT = 64
_PLAIN_KINDS = "biuf"


class State(NamedTuple):
    """What an archive holds: JSON values, and arrays by name."""

    meta: dict[str, Any]  # JSON values
    arrays: dict[str, NDArray[Any]]  # of booleans, integers or floats


class Damaged(ValueError):
    """The bytes are not an archive, or not the ones that were written."""


class NewerFormat(ValueError):
    """The archive is sound, but only a later version can read it."""


def pack(state: State) -> Iterator[bytes | memoryview]:
    """Yield the archive in pieces that share the arrays' memory. Equal states give equal bytes."""
    checksum = 0
    for piece in _pieces(state):
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def unpack(buffer: bytes | bytearray | memoryview | mmap.mmap) -> State:
    """Check an archive and read it. The arrays are views of `buffer`."""
    data = memoryview(buffer).cast("B")
    if not _MAGIC.startswith(bytes(data[: len(_MAGIC)])):
        raise Damaged("this is not a levbag archive: it starts with other bytes")
    end = len(data) - _CHECKSUM.size
    if end < _HEADER.size or zlib.crc32(data[:end]) != _CHECKSUM.unpack(data[end:])[0]:
        raise Damaged("the archive's checksum is wrong: it was cut short or changed")
    _, version, index_size = _HEADER.unpack_from(data)
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"the archive has format {version}, and this levbag reads up to {FORMAT_VERSION}: "
            "upgrade to open it"
        )
    try:
        return _read(data[:end], index_size)
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged(f"the archive's index does not match its contents: {error}") from error


def is_intact(pieces: Iterable[bytes]) -> bool:
    """Whether an archive's checksum holds, found without holding the archive in memory."""
    checksum = size = 0
    for piece in pieces:
        checksum, size = zlib.crc32(piece, checksum), size + len(piece)
    return size > _HEADER.size and checksum == _RESIDUE


def write_file(path: Path, state: State) -> None:
    """Write an archive to `path`, which is replaced whole or not at all."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.writelines(pack(state))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _pieces(state: State) -> Iterator[bytes | memoryview]:
    arrays = {name: _storable(name, array) for name, array in sorted(state.arrays.items())}
    listing = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    index = json.dumps({"meta": state.meta, "arrays": listing}, separators=(",", ":")).encode()
    yield _HEADER.pack(_MAGIC, FORMAT_VERSION, len(index)) + index
    position = _HEADER.size + len(index)
    for array in arrays.values():
        if padding := -position % _ALIGNMENT:
            yield bytes(padding)
        if array.size:
            yield array.reshape(-1).view(np.uint8).data
        position += padding + array.nbytes


def _storable(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"array {name!r} holds {array.dtype}: an archive takes only plain numbers")
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _read(data: memoryview, index_size: int) -> State:
    position = _HEADER.size + index_size
    index = json.loads(bytes(data[_HEADER.size : position]))
    arrays = {}
    for name, dtype, shape in index["arrays"]:
        position += -position % _ALIGNMENT
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), position).reshape(shape)
        position += arrays[name].nbytes
    return State(index["meta"], arrays)
