"""The lines of a CSV or ARFF file as chunks of columns.

A run of regular lines is split by one library call. A run with anything else in it is taken row by
row, by the format's own rules, which give the same cells for a regular line.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from levbag.offline.readers.cells import Cells, CodedCells
from levbag.offline.readers.lines import Lines
from levbag.offline.readers.table import BadRow, Chunk, Row, chunk_rows

_LINES_PROBED = 16
_WHITESPACE = {chr(code) for code in range(128) if chr(code).isspace()}


def read_chunks(
    lines: Lines,
    width: int,
    split_regular: Callable[[list[str]], Sequence[Cells] | None],
    rows: Iterator[Row | BadRow],
) -> Iterator[Chunk]:
    """`rows` reads from `lines`. `split_regular` gives None unless each line is one good row."""
    while texts := lines.peek(chunk_rows(width)):
        end = lines.number + len(texts)
        if (columns := split_regular(texts)) is not None:
            lines.skip(len(texts))
            yield Chunk(np.arange(end - len(texts), end), columns)
            continue
        taken = []
        while lines.number < end and (row := next(rows, None)):
            taken.append(row)
        if taken:
            yield _chunk(taken, width)


def unquoted_columns(texts: list[str], separator: str, quotes: str) -> list[Cells] | None:
    """The stripped cells of lines. None if a line has one of `quotes`, or their widths differ."""
    text = "".join(texts)
    if not all(texts) or any(mark in text for mark in f"{quotes}\0"):
        return None
    # Flags and digits fill many wide tables. They are read with no Python object for a cell, but
    # with room for a second character, which shows if the probe has misled.
    probe = (line.split(separator) for line in texts[:: len(texts) // _LINES_PROBED + 1])
    short = "S2" if text.isascii() else "<U2"
    kinds = [short if max(map(len, cells)) == 1 else "O" for cells in zip(*probe, strict=False)]
    load = partial(np.loadtxt, texts, comments=None, delimiter=separator)
    try:
        table: Any = load([("", kind) for kind in kinds], ndmin=1)
    except ValueError:
        return None
    columns = [_cells(table[f"f{at}"]) for at in range(len(kinds))]
    if longer := [at for at, cells in enumerate(columns) if not cells]:
        for at, cells in zip(longer, load(object, usecols=longer, ndmin=2).T, strict=True):
            columns[at] = cells.tolist()
    if text.isascii() and not any(space in text for space in _WHITESPACE - {separator}):
        return columns
    return [list(map(str.strip, c)) if isinstance(c, list) else c for c in columns]


def _cells(column: NDArray[Any]) -> Cells:
    """No cell at all if those of a column of single characters turn out to be longer."""
    if column.dtype == object:
        return cast(list[str], column.tolist())
    # Read as one little-endian integer, the second character is the upper half.
    characters = column.view(f"<u{column.itemsize}").astype(np.intp)
    if characters.max() >> 4 * column.itemsize:
        return []
    is_used = np.bincount(characters) > 0
    distinct = [chr(code).strip() if code else "" for code in is_used.nonzero()[0].tolist()]
    return CodedCells(distinct, (is_used.cumsum() - 1).take(characters))


def _chunk(rows: list[Row | BadRow], width: int) -> Chunk:
    cells = [row.cells if isinstance(row, Row) else [""] * width for row in rows]
    return Chunk(
        np.array([row.line for row in rows]),
        list(map(list, zip(*cells, strict=True))),
        {at: row.problem for at, row in enumerate(rows) if isinstance(row, BadRow)},
    )
