"""Finds the codes of a table's categories, with one lookup for each distinct value."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding import limits
from levbag_core.encoding.schema import Schema
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.values import as_text, is_missing
from levbag_core.encoding.vocabulary import vocabulary_key

_MISSING, _UNKNOWN = np.nan, -1.0


class CategoryCells:
    """The cells of a table that belong to categorical features, with numbers spelled as text."""

    def __init__(
        self, table: Table, numbers: tuple[list[int], list[int]], texts: tuple[list[int], list[int]]
    ) -> None:
        """Each pair has the model's columns, and the table's columns that fill them."""
        cells = dict(zip(texts[0], table.codes[:, texts[1]].T, strict=True))
        entries, count = [table.texts], len(table.texts)
        for column, at in zip(*numbers, strict=True):
            has_number = np.isfinite(table.numbers[:, at])
            distinct, places = np.unique(table.numbers[has_number, at], return_inverse=True)
            codes = cells.setdefault(column, np.zeros(len(table), np.int32))
            codes[has_number] = places + count
            entries.append(np.array(list(map(as_text, distinct.tolist())), np.object_))
            count += len(distinct)
        self._columns = np.array(sorted(cells), np.intp)
        by_column = np.array([cells[column] for column in sorted(cells)], np.intp)
        self._cells = by_column.reshape(len(cells), len(table)).T  # places in `_entries`
        self._entries = np.concatenate(entries)

    def write_codes(self, rows: NDArray[np.float64], schema: Schema, is_learned: Mask) -> None:
        """Fills the categories' columns, and tells the vocabulary of new learned values."""
        known = [schema.categories_of(column) for column in self._columns.tolist()]
        codes, keys = self._look_up([categories.codes for categories in known])
        found = codes[self._cells]
        # Row by row and then by column, so that neither the cut of a batch nor the order of an
        # event's fields decides which value gets the last room.
        at_rows, at_columns = (found == _UNKNOWN).nonzero()
        found[at_rows, at_columns] = _MISSING
        if is_learned[at_rows].any():
            unknown = at_rows.tolist(), at_columns.tolist(), keys[self._cells[at_rows, at_columns]]
            learns, columns = is_learned.tolist(), self._columns.tolist()
            for row, at, key in zip(*unknown, strict=True):
                if (code := known[at].codes.get(key)) is not None:
                    found[row, at] = code
                elif learns[row] and not schema.is_literal:
                    schema.vocabulary.notice(columns[at], known[at], key)
                elif learns[row] and len(known[at].codes) < limits.CATEGORIES:
                    found[row, at] = schema.vocabulary.admit(known[at], key)
        rows[:, self._columns] = found

    def _look_up(
        self, known: list[dict[str, int]]
    ) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
        """For each entry its code, and the key under which it would get one."""
        owners = np.full(len(self._entries), -1)
        owners[self._cells] = np.arange(len(known))
        used = (owners[1:] >= 0).nonzero()[0] + 1
        theirs = np.array(known, np.object_)[owners[used]].tolist()
        codes, keys = np.full(len(self._entries), _MISSING), self._entries.copy()
        found = map(dict.get, theirs, keys[used].tolist(), repeat(_UNKNOWN))
        codes[used] = np.fromiter(found, np.float64, len(used))
        for entry in (codes == _UNKNOWN).nonzero()[0].tolist():  # It may be spelled another way.
            if is_missing(keys[entry]):
                codes[entry] = _MISSING
            else:
                key = keys[entry] = vocabulary_key(keys[entry])
                codes[entry] = known[owners[entry]].get(key, _UNKNOWN)
        return codes, keys
