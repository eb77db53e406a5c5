"""What a reader hands over: named columns, and their cells in chunks of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from levbag.offline.readers.cells import Cells
from levbag_core.encoding.table import MOST_CELLS
from levbag_core.encoding.values import FeatureType

CHUNK_ROWS = 4096
# The sample is all of a file that is ever in memory at once.
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 500_000
SAMPLE_CHARACTERS = 16 * 2**20
MOST_COLUMNS = 65_536
# What we call a first column without a name: pandas and R write the row's name there.
UNNAMED_INDEX = "id"

_Item = TypeVar("_Item")


class Row(NamedTuple):
    """One row of a text file, split into cells."""

    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class BadRow:
    """A row that is left out, and why."""

    line: int
    problem: str


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table, column by column. A bad row keeps its place, with any cells."""

    lines: NDArray[np.int64]
    columns: Sequence[Cells]
    problems: dict[int, str] = field(default_factory=dict)  # of the bad rows, by position


@dataclass(frozen=True)
class SourceColumn:
    """What a file's header or its first rows say about one column."""

    name: str
    kind: FeatureType | None
    """None if the sample has no value to tell from."""
    to_number: Callable[[str], float] = float
    """Reads a cell as this column spells its numbers, or raises ValueError."""
    remark: str | None = None
    """What the user should hear before this column is used as a feature of this kind."""
    is_json: bool = False
    """Whether each cell is a JSON document, with features nested in it."""


@dataclass(frozen=True)
class SourceTable:
    """An open CSV, ARFF or Parquet file, or a generator, before its columns have roles."""

    columns: Sequence[SourceColumn]
    chunks: Iterator[Chunk]
    notes: Sequence[str] = ()
    """Guesses that the reader made about the file."""
    declares_classes: bool = False
    """Whether the format declares a label as a category, so that a number is unlikely to be one."""
    label: str | None = None
    """The column that the file itself marks as its label."""


def chunk_rows(width: int) -> int:
    """As many as fit in a batch, even if every column has both numbers and text."""
    return max(1, min(CHUNK_ROWS, MOST_CELLS // (2 * max(width, 1))))


def sample_rows(width: int) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // width + 1)


def look_ahead(
    items: Iterator[_Item], count: int, length: Callable[[_Item], int]
) -> tuple[list[_Item], Iterator[_Item]]:
    """Return the first `count` items, or fewer long ones, and an iterator that starts with them."""
    head = []
    room = SAMPLE_CHARACTERS
    for item in islice(items, count):
        head.append(item)
        if (room := room - length(item)) <= 0:
            break
    return head, chain(head, items)
