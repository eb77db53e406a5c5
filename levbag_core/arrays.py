"""The memory behind a model: reserving, growing and copying its arrays."""

import math
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.compiled.records import Bytes, CStruct

# Named views of all that has been learned, and of nothing else. A part comes after those that give
# its length, so a restore can fill each as it is yielded. Records are viewed as bytes, because
# NumPy does not copy their padding.
Parts = Iterator[tuple[str, NDArray[Any]]]


def records(record: type[CStruct], count: int = 1) -> Bytes:
    """Records of zeros, as bytes."""
    return np.zeros(count * record.dtype.itemsize, np.uint8)


def record_from(record: type[CStruct], source: object, **given: ArrayLike) -> Bytes:
    """One record, as bytes. Each field is given, or else is the attribute of that name in `source`.

    A field with no value is an error, so that renaming one side can't leave a setting at zero.
    """
    memory = records(record)
    copied = {name: getattr(source, name) for name in record.dtype.names or () if name not in given}
    for name, value in (copied | given).items():
        if value is None:
            raise TypeError(f"{record.__name__}.{name} needs a value, not None")
        memory.view(record.dtype)[name] = value
    return memory


def reserve(*shape: int) -> Bytes:
    """Zeros that take memory only as they are written, so that nothing is ever copied to grow."""
    size = math.prod(shape)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise ValueError(
            f"max_memory: this machine cannot set aside {size} bytes ({error.strerror}): lower it"
        ) from error
    return np.frombuffer(pages, np.uint8).reshape(shape)


def grown(array: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    if len(array) >= length:
        return array
    longer = np.full(max(length, 2 * len(array)), fill, array.dtype)
    longer[: len(array)] = array
    return longer


def copies(parts: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Copy arrays into one block, mapped up front: page faults would cost more than the copy."""
    sizes = [-(-part.nbytes // 8) * 8 for part in parts.values()]
    if hasattr(mmap, "MAP_POPULATE"):  # Linux
        pages = mmap.mmap(-1, sum(sizes), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    else:
        pages = mmap.mmap(-1, sum(sizes), access=mmap.ACCESS_COPY)
    copied, start = {}, 0
    for (name, part), size in zip(parts.items(), sizes, strict=True):
        copied[name] = np.frombuffer(pages, part.dtype, part.size, start).reshape(part.shape)
        copied[name][:] = part
        start += size
    return copied
