"""What a reader hands over: named columns, and rows of cells that are still text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from levbag_core.encoding.values import FeatureType

# The sample is all of a file that is ever in memory at once.
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 500_000
SAMPLE_CHARACTERS = 16 * 2**20
MOST_COLUMNS = 65_536
# What we call a first column without a name: pandas and R write the row's name there.
UNNAMED_INDEX = "id"

_Item = TypeVar("_Item")


class Row(NamedTuple):
    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class BadRow:
    """A row that is left out, and why."""

    line: int
    problem: str


@dataclass(frozen=True)
class Column:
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
class Table:
    columns: Sequence[Column]
    rows: Iterator[Row | BadRow]
    """Every `Row` has one cell for each column."""
    notes: Sequence[str] = ()
    """Guesses that the reader made about the file."""
    declares_classes: bool = False
    """Whether the format declares a label as a category, so that a number is unlikely to be one."""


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


def sample(rows: Iterator[Row | BadRow], width: int) -> tuple[list[Row], Iterator[Row | BadRow]]:
    """Return the good rows among the first ones, and an iterator over all rows."""
    head, rows = look_ahead(rows, min(SAMPLE_ROWS, SAMPLE_CELLS // width + 1), _row_length)
    return [row for row in head if isinstance(row, Row)], rows


def _row_length(row: Row | BadRow) -> int:
    return sum(map(len, row.cells)) if isinstance(row, Row) else 0
