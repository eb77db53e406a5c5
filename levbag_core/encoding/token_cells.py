"""A table's text and tags, which reach the model as tokens and not as columns."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from levbag_core.encoding.table import Mask, Rows, Table
from levbag_core.encoding.tags import hash_tags, tags_or_none
from levbag_core.encoding.text import words_of
from levbag_core.encoding.values import TokenType, as_text
from levbag_core.tokens import Tokens
from levbag_core.word_hashing import hash_words


class Term(NamedTuple):
    """One word or tag of a feature."""

    feature: str
    word: str


class TokenField(NamedTuple):
    """One feature's values in some rows: each a list of words, or a map of tags to counts."""

    name: str
    type: TokenType
    values: list[Any]
    places: Rows  # by row, in `values`

    @classmethod
    def read(cls, table: Table, name: str, kind: TokenType, first_row: int = 0) -> "TokenField":
        """The rows before `first_row` get no value."""
        split = words_of if kind == "text" else tags_or_none
        values, places = [split("")], np.zeros(len(table), np.intp)
        for rows, distinct, among in table.distinct(name):
            places[rows] = among + len(values)
            values += map(split, map(as_text, distinct))
        places[:first_row] = 0
        return cls(name, kind, values, places)

    def tokens(self) -> Tokens:
        salt = zlib.crc32(f"{self.type}:{self.name}".encode(errors="replace"))
        found = (hash_words if self.type == "text" else hash_tags)(self.values, salt)
        return found._replace(starts=found.starts[self.places], ends=found.ends[self.places])

    def without(self, rows: Rows, left_out: Mapping[int, Collection[Term]]) -> "TokenField":
        used, places = np.unique(self.places[rows], return_inverse=True)
        values = [self.values[place] for place in used.tolist()]
        for at, terms in left_out.items():
            if words := {word for feature, word in terms if feature == self.name}:
                value = values[places[at]]
                kept = [word for word in value if word not in words]
                places[at] = len(values)
                values.append(kept if self.type == "text" else {tag: value[tag] for tag in kept})
        return self._replace(values=values, places=places)


class TokenCells(NamedTuple):
    """All the text and tags features of some rows."""

    fields: list[TokenField]

    def tokens(self) -> Tokens | None:
        """None if there is no such feature."""
        parts = [field.tokens() for field in self.fields]
        return _side_by_side(parts) if len(parts) > 1 else next(iter(parts), None)

    def has_terms(self, rows: int) -> Mask:
        found = np.zeros(rows, np.bool_)
        for field in self.fields:
            found |= np.array(list(map(bool, field.values)))[field.places]
        return found

    def terms(self, row: int) -> list[Term]:
        """Each of a row's words and tags, once."""
        return [
            Term(field.name, word)
            for field in self.fields
            for word in dict.fromkeys(field.values[field.places[row]])
        ]

    def without(self, rows: Rows, left_out: Mapping[int, Collection[Term]]) -> "TokenCells":
        """Copies of these rows. `left_out` has the terms that some lack, by place in `rows`."""
        return TokenCells([field.without(rows, left_out) for field in self.fields])


def _side_by_side(parts: Sequence[Tokens]) -> Tokens:
    """Each row has its tokens of the first part, then of the second, and so on."""
    offsets = np.cumsum([0, *(len(part.keys) for part in parts[:-1])])
    starts = np.column_stack([part.starts for part in parts]) + offsets
    sizes = np.column_stack([part.ends - part.starts for part in parts])
    ends = np.cumsum(sizes).reshape(sizes.shape)
    taken = np.repeat((starts - (ends - sizes)).ravel(), sizes.ravel()) + np.arange(sizes.sum())
    return Tokens(
        (ends - sizes)[:, 0].astype(np.int32),
        ends[:, -1].astype(np.int32),
        np.concatenate([part.keys for part in parts])[taken],
        np.concatenate([part.values for part in parts])[taken],
    )
