"""The cells of one column, for a few thousand rows, in whichever form a reader has them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import objects


class CodedCells(NamedTuple):
    """A dictionary-encoded column: each different value once, and a code for each row."""

    distinct: list[Any]
    codes: NDArray[np.integer]  # positions in `distinct`

    def per_row(self) -> NDArray[np.object_]:
        return objects(self.distinct).take(self.codes)


class NumberCells(NamedTuple):
    """A column that its source holds as numbers, as Parquet and generators do. NaN is missing."""

    numbers: NDArray[np.float64]
    spell: Callable[[], "Cells"]  # for a column that is used as a label, an id or a category


Cells = list[str] | CodedCells | NumberCells


def as_coded(cells: Cells) -> CodedCells:
    if isinstance(cells, NumberCells):
        return as_coded(cells.spell())
    if isinstance(cells, CodedCells):
        return cells
    return coded(cells)


def coded(values: Sequence[object]) -> CodedCells:
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(places.__getitem__, values), np.intp, len(values))
    return CodedCells(list(places), codes)


def different_texts(cells: Cells) -> set[str]:
    return set(cells if isinstance(cells, list) else as_coded(cells).distinct)


def as_texts(cells: Cells) -> list[str]:
    return cells if isinstance(cells, list) else as_coded(cells).per_row().tolist()


def text_length(cells: Cells) -> int:
    """The characters that are held in memory."""
    if isinstance(cells, NumberCells):
        return 0
    return sum(map(len, cells if isinstance(cells, list) else cells.distinct))


def plain_numbers(cells: Cells) -> NDArray[np.float64] | CodedCells:
    """Numbers, if all the cells can be read as such at once. Otherwise their text."""
    if isinstance(cells, NumberCells):
        return cells.numbers
    if isinstance(cells, CodedCells):
        return cells
    try:
        numbers = msgspec.convert(cells, list[float], strict=False)  # faster than `float`
        return np.fromiter(numbers, np.float64, len(numbers))
    except msgspec.ValidationError:
        return coded(cells)
