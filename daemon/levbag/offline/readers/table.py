"""What a reader hands over: named columns, and rows of cells that are still text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from levbag.config.schema import FeatureType

# The sample is all of a file that is ever in memory at once.
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 500_000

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


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Iterator[Row | BadRow]
    """Every `Row` has one cell for each column."""
    notes: Sequence[str] = ()
    """Guesses that the reader made about the file."""


def look_ahead(items: Iterator[_Item], count: int) -> tuple[list[_Item], Iterator[_Item]]:
    """Return the first `count` items, and an iterator that still starts with them."""
    head = list(islice(items, count))
    return head, chain(head, items)


def sample(rows: Iterator[Row | BadRow], width: int) -> tuple[list[Row], Iterator[Row | BadRow]]:
    """Return the good rows among the first ones, and an iterator over all rows."""
    head, rows = look_ahead(rows, min(SAMPLE_ROWS, SAMPLE_CELLS // width + 1))
    return [row for row in head if isinstance(row, Row)], rows
