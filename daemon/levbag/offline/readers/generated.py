"""A synthetic stream as a table."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from levbag.offline.readers.cells import Cells, CodedCells, NumberCells
from levbag.offline.readers.table import Chunk, SourceColumn, SourceTable, chunk_rows
from levbag_core.generators import Stream


class GeneratedTable:
    """A stream's features, and its class in a last column. Numbers survive exactly."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._rows_read = 0

    def fraction_read(self) -> float:
        return self._rows_read / self._stream.length

    def table(self) -> SourceTable:
        columns = [
            SourceColumn(name, "category" if categorical else "number")
            for name, categorical in (*self._stream.features.items(), ("label", True))
        ]
        return SourceTable(columns, self._chunks(chunk_rows(len(columns))))

    def _chunks(self, size: int) -> Iterator[Chunk]:
        stream = self._stream
        for rows, labels in stream.batches():
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                columns = list(map(_cells, rows[part].T, stream.features.values()))
                first, self._rows_read = self._rows_read, self._rows_read + len(rows[part])
                lines = np.arange(first, self._rows_read) + 1
                yield Chunk(lines, [*columns, CodedCells(stream.classes, labels[part])])


def _cells(values: NDArray[np.float64], categorical: bool) -> Cells:
    if categorical:
        return CodedCells(["0", "1", ""], np.nan_to_num(values, nan=2).astype(np.intp))
    return NumberCells(values, lambda: ["" if math.isnan(x) else repr(x) for x in values.tolist()])
