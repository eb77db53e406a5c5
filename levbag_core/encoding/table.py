"""Rows of named values, held as two matrices: one of numbers and one of text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.values import Value, as_text

Rows = NDArray[np.intp]  # positions in a table or a batch
Mask = NDArray[np.bool_]  # a yes or no for each row
MOST_CELLS = 1 << 19  # in one table, which bounds the memory of everything made from it
EXACT_INTEGERS = 2**53  # A float64 holds every integer below this.
_FEW_ROWS = 32
_TEXT_BYTES = 60  # for a string's header, and the places that refer to it


@dataclass(frozen=True, slots=True)
class Table:
    """The features of some events, as they came. It belongs to no model, and never changes.

    Whether a value is held as a number or as text says nothing of its feature's type: each model's
    encoder decides that. A name may be in both parts, but has a value in only one of them in any
    row. Booleans, and integers too large for a float, are held as text.
    """

    number_names: tuple[str, ...]
    numbers: NDArray[np.float64]  # [rows, number_names]; NaN and infinities are missing
    text_names: tuple[str, ...]
    codes: NDArray[np.int32]  # [rows, text_names]: positions in `texts`
    # The first is None, for a missing value. No other is used by two columns. A text may be
    # listed twice, but each entry costs the encoder one lookup, however many rows use it.
    texts: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return len(self.number_names) + len(self.text_names)

    @property
    def density(self) -> float:
        """The share of the cells that have a value."""
        values = np.count_nonzero(np.isfinite(self.numbers)) + np.count_nonzero(self.codes)
        return int(values) / max(len(self) * self.width, 1)

    @property
    def nbytes(self) -> int:
        """Roughly."""
        characters = sum(map(len, filter(None, self.texts.tolist())))
        return self.numbers.nbytes + self.codes.size * _TEXT_BYTES + characters

    @classmethod
    def blank(cls, rows: int) -> "Table":
        """So many rows with no value."""
        return cls.from_matrices((), np.empty((rows, 0)), (), [])

    @classmethod
    def from_matrices(
        cls,
        number_names: tuple[str, ...],
        numbers: NDArray[np.float64],
        text_names: tuple[str, ...],
        texts: Sequence[str | None],
    ) -> "Table":
        """`texts` has a value for each of `text_names`, row after row."""
        entries = np.empty(len(texts) + 1, np.object_)
        if not len(texts):  # As for every computed table. The rest would be most of its cost.
            codes = np.zeros((len(numbers), len(text_names)), np.int32)
            return cls(number_names, numbers, text_names, codes, entries)
        entries[1:] = texts
        codes = np.arange(1, len(entries), dtype=np.int32) * np.not_equal(entries[1:], entries[0])
        shape = len(numbers), len(text_names)
        return cls(number_names, numbers, text_names, codes.reshape(shape), entries)

    @classmethod
    def from_columns(cls, numbers: Mapping[str, NDArray[np.float64]]) -> "Table":
        matrix = np.column_stack(list(numbers.values())) if numbers else np.empty((0, 0))
        return cls.from_matrices(tuple(numbers), matrix, (), [])

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Value]]) -> "Table":
        """Use `runs_that_fit` first if the rows may have many different names."""
        numbers: dict[str, list[float]] = {}
        texts: dict[str, list[str | None]] = {}
        for at, row in enumerate(rows):
            for name, value in row.items():
                if type(value) is float or (type(value) is int and abs(value) < EXACT_INTEGERS):
                    if name not in numbers:
                        numbers[name] = [np.nan] * len(rows)
                    numbers[name][at] = value
                elif value is not None:
                    if name not in texts:
                        texts[name] = [None] * len(rows)
                    texts[name][at] = value if type(value) is str else as_text(value)
        matrix = np.array(list(numbers.values()), np.float64).reshape(len(numbers), len(rows)).T
        by_row = list(chain.from_iterable(zip(*texts.values(), strict=True)))
        return cls.from_matrices(tuple(numbers), np.ascontiguousarray(matrix), tuple(texts), by_row)

    @classmethod
    def concatenate(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of each in turn, under the names of all."""
        if len(tables) == 1:
            return tables[0]
        number_names = _union([table.number_names for table in tables])
        text_names = _union([table.text_names for table in tables])
        count = sum(map(len, tables))
        numbers = np.full((count, len(number_names)), np.nan)
        codes = np.zeros((count, len(text_names)), np.int32)
        texts, start, entries = [np.array([None])], 0, 0
        for table in tables:
            rows, start = slice(start, start + len(table)), start + len(table)
            numbers[rows, _places(table.number_names, number_names)] = table.numbers
            shifted = (table.codes + entries) * (table.codes > 0)
            codes[rows, _places(table.text_names, text_names)] = shifted
            texts.append(table.texts[1:])
            entries += len(table.texts) - 1
        return cls(tuple(number_names), numbers, tuple(text_names), codes, np.concatenate(texts))

    def take(self, rows: Rows | slice) -> "Table":
        """These rows, in this order."""
        numbers, codes = self.numbers[rows], self.codes[rows]
        table = Table(self.number_names, numbers, self.text_names, codes, self.texts)
        # Most entries would be carried along for nothing.
        return table._without_unused_texts() if len(self.texts) > 4 * codes.size + 1 else table

    def trimmed(self, longest_name: float = np.inf) -> "Table":
        """Without the columns that have no value, or a longer name."""
        numbers, texts = np.isfinite(self.numbers).any(axis=0), self.codes.any(axis=0)
        numbers &= np.array(list(map(len, self.number_names))) <= longest_name
        texts &= np.array(list(map(len, self.text_names))) <= longest_name
        return self._with_only(np.ravel(numbers), np.ravel(texts))

    def without(self, is_dropped: Callable[[str], bool]) -> "Table":
        """Without the columns that have these names."""
        parts = self.number_names, self.text_names
        kept = [np.array([not is_dropped(name) for name in names], np.bool_) for names in parts]
        table = self._with_only(*kept)
        return table if kept[1].all() else table._without_unused_texts()

    def renamed(self, names: Mapping[str, str]) -> "Table":
        """Columns that get one name become one. In a row, the first name in order has priority."""
        number_names, numbers = _merged(self.number_names, self.numbers, names, np.isfinite)
        text_names, codes = _merged(self.text_names, self.codes, names, lambda codes: codes > 0)
        return Table(number_names, numbers, text_names, codes, self.texts)

    def _with_only(self, numbers: Mask, texts: Mask) -> "Table":
        return Table(
            tuple(compress(self.number_names, numbers)),
            self.numbers[:, numbers],
            tuple(compress(self.text_names, texts)),
            self.codes[:, texts],
            self.texts,
        )

    def _without_unused_texts(self) -> "Table":
        used, places = np.unique(np.append(self.codes, 0), return_inverse=True)
        codes = places[:-1].reshape(self.codes.shape).astype(np.int32)
        return Table(self.number_names, self.numbers, self.text_names, codes, self.texts[used])

    def with_numbers(self, other: "Table", rows: Rows | None = None) -> "Table":
        """With the other's numbers in these rows, or in all. It adds the columns that it lacks."""
        if not other.number_names:
            return self
        names = _union([self.number_names, other.number_names])
        numbers = np.full((len(self), len(names)), np.nan)
        numbers[:, : len(self.number_names)] = self.numbers
        columns = [names[name] for name in other.number_names]
        numbers[slice(None) if rows is None else rows[:, None], columns] = other.numbers
        return Table(tuple(names), numbers, self.text_names, self.codes, self.texts)

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        """[rows, names]: a copy of the numbers that it holds under these names, or NaN."""
        numbers = np.full((len(self), len(names)), np.nan)
        for column, name in enumerate(names):
            if name in self.number_names:
                numbers[:, column] = self.numbers[:, self.number_names.index(name)]
        return numbers

    def distinct(
        self, name: str, texts_only: bool = False
    ) -> Iterator[tuple[Rows, list[Any], Rows]]:
        """A field's numbers, and then its texts, if it has any.

        Each time: the rows that have one, the values, and each such row's place among those.
        """
        if name in self.number_names and not texts_only:
            numbers = self.numbers[:, self.number_names.index(name)]
            if len(rows := np.isfinite(numbers).nonzero()[0]):
                values, places = _distinct(numbers[rows])
                yield rows, values.tolist(), places
        if name in self.text_names:
            codes = self.codes[:, self.text_names.index(name)]
            if len(rows := codes.nonzero()[0]):
                used, places = _distinct(codes[rows])
                yield rows, self.texts[used].tolist(), places

    def rows(self) -> list[dict[str, Value]]:
        """Each row as the values that it has. This is slow beside all else that a table does."""
        names = self.number_names + self.text_names
        cells, has_value = self.numbers.tolist(), np.isfinite(self.numbers).tolist()
        if self.text_names:
            cells = list(map(add, cells, self.texts[self.codes].tolist()))
            has_value = list(map(add, has_value, self.codes.tolist()))
        return list(map(dict, map(compress, map(zip, repeat(names), cells), has_value)))


def runs_that_fit(names_by_row: Sequence[Mapping[str, object]]) -> Iterator[slice]:
    """Cuts rows into runs whose tables have at most `MOST_CELLS`, or one row."""
    names: set[str] = set()
    start = 0
    for at, row in enumerate(names_by_row):
        names.update(row)
        if len(names) * (at + 1 - start) > MOST_CELLS and at > start:
            yield slice(start, at)
            names, start = set(row), at
    if start < len(names_by_row):
        yield slice(start, len(names_by_row))


def _merged(
    names: tuple[str, ...],
    cells: NDArray[Any],
    new_names: Mapping[str, str],
    has_value: Callable[[NDArray[Any]], Mask],
) -> tuple[tuple[str, ...], NDArray[Any]]:
    columns: dict[str, NDArray[Any]] = {}
    for name, column in sorted(zip(names, cells.T, strict=True), key=lambda pair: pair[0]):
        earlier = columns.get(name := new_names.get(name, name), column)
        columns[name] = np.where(has_value(earlier), earlier, column)
    return tuple(columns), np.column_stack(list(columns.values())) if columns else cells


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Rows]:
    """Sorted, with each value's place among them. `np.unique` is slow to start."""
    if len(values) > _FEW_ROWS:
        return np.unique(values, return_inverse=True)
    distinct = np.array(sorted(set(values.tolist())), values.dtype)
    return distinct, distinct.searchsorted(values)


def _union(names: list[tuple[str, ...]]) -> dict[str, int]:
    distinct = dict.fromkeys(chain.from_iterable(dict.fromkeys(names)))
    return {name: place for place, name in enumerate(distinct)}


def _places(names: tuple[str, ...], among: dict[str, int]) -> slice | list[int]:
    return slice(None) if names == tuple(among) else [among[name] for name in names]
