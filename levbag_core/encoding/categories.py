"""Finds the codes of a table's categories, with one lookup for each of its texts."""

import unicodedata
from collections.abc import Mapping, Set
from itertools import cycle, repeat

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding import limits
from levbag_core.encoding.schema import Schema
from levbag_core.encoding.spellings import OTHER_BOOLEAN, Matching
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.values import as_text, composed, is_missing
from levbag_core.encoding.vocabulary import vocabulary_key
from levbag_core.inputs.categories import NO_CODE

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

    def write_codes(
        self,
        rows: NDArray[np.float64],
        schema: Schema,
        is_learned: Mask,
        may_be_text: Set[int],
        matching: Matching,
    ) -> dict[int, int]:
        """Fills the categories' columns, and tells the vocabulary of new learned values.

        Returns the columns of `may_be_text` that prove to be free text, each with the row that did.
        """
        columns, proven = self._columns.tolist(), dict[int, int]()
        known = [schema.categories_of(column) for column in columns]
        found = self._look_up([categories.codes for categories in known])
        # Row by row and then by column, so that neither the cut of a batch nor the order of an
        # event's fields decides which value gets the last room.
        at_rows, at_columns = (found == _UNKNOWN).nonzero()
        texts = self._entries[self._cells[at_rows, at_columns]].tolist()
        keys = {t: () if is_missing(t) else _keys_of(t, matching) for t in set(texts)}
        codes: list[float] = []
        for row, learns, at, text in zip(
            at_rows.tolist(), is_learned[at_rows].tolist(), at_columns.tolist(), texts, strict=True
        ):
            categories, spellings = known[at], keys[text]
            code = _find_code(categories.codes, spellings) if spellings else _MISSING
            if code is None and learns:
                key = spellings[-1]
                if not schema.is_literal:
                    schema.vocabulary.notice(columns[at], categories, key)
                    is_open = columns[at] in may_be_text and columns[at] not in proven
                    if is_open and categories.proves_text(text):
                        proven[columns[at]] = row
                elif len(categories.codes) < limits.CATEGORIES:
                    code = schema.vocabulary.admit(categories, key)
            codes.append(NO_CODE if code is None else code)
        found[at_rows, at_columns] = codes
        rows[:, self._columns] = found
        return proven

    def _look_up(self, known: list[dict[str, int]]) -> NDArray[np.float64]:
        """The code of each cell's text, as it is spelled."""
        if self._cells.size <= 2 * len(self._entries):
            texts = self._entries[self._cells].ravel().tolist()
            found = map(dict.get, cycle(known), texts, repeat(_UNKNOWN))
            codes = np.fromiter(found, np.float64, len(texts)).reshape(self._cells.shape)
            return np.where(self._cells > 0, codes, _MISSING)
        owners = np.zeros(len(self._entries), np.intp)  # The same texts come again and again.
        owners[self._cells] = np.arange(len(known))
        theirs = map(known.__getitem__, owners.tolist())
        found = map(dict.get, theirs, self._entries.tolist(), repeat(_UNKNOWN))
        codes = np.fromiter(found, np.float64, len(owners))
        codes[0] = _MISSING
        return codes[self._cells]


def _keys_of(text: str, matching: Matching) -> tuple[str, ...]:
    """The keys that a category may be known by, best first. A new one gets the last."""
    key = vocabulary_key(text)
    if matching == Matching.BOOLEANS and key in OTHER_BOOLEAN:
        return key, OTHER_BOOLEAN[key], key
    if matching == Matching.EXACT or text.isascii():
        return (key,)
    return key, vocabulary_key(unicodedata.normalize("NFD", text)), vocabulary_key(composed(text))


def _find_code(codes: Mapping[str, int], keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if key in codes:
            return codes[key]
    return None
