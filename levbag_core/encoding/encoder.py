"""Tables of named values to the model's rows, and labels to its class numbers.

To add a type of feature, name it in `values.FeatureType`. Here, `new_features` says which values
call for it, and `encode` fills its columns or its tokens.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from levbag_core.encoding.categories import CategoryCells
from levbag_core.encoding.schema import Column, Schema
from levbag_core.encoding.spellings import ClassIndex, FeatureNames, Matching
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.tags import BadTags, tags_of
from levbag_core.encoding.token_cells import TokenCells, TokenField
from levbag_core.encoding.values import (
    FeatureType,
    TokenType,
    as_number,
    category_key,
    infer_type,
    is_missing,
    quoted,
)
from levbag_core.encoding.vocabulary import Categories

_TYPES: tuple[FeatureType | None, ...] = (None, "number", "category", "text", "tags")
_TOKEN_TYPES: dict[FeatureType | None, TokenType] = {"text": "text", "tags": "tags"}
_BITS = {"false": 0.0, "true": 1.0}


class Encoded(NamedTuple):
    """A table as a model takes it."""

    rows: NDArray[np.float64]  # [rows, the model's columns]; not finite if missing, new or mistyped
    cells: TokenCells


class NewFeatures(NamedTuple):
    """The values of a table whose names the schema lacks, and the type that each calls for."""

    names: list[str]
    types: NDArray[np.int8]  # [rows, names]: places in `_TYPES`

    @property
    def rows(self) -> Mask:
        """Which rows have any."""
        return np.asarray(self.types.any(axis=1))

    def in_row(self, row: int) -> dict[str, FeatureType]:
        return self._named(self.types[row])

    def in_any_row(self) -> dict[str, FeatureType]:
        return self._named(self.types.max(axis=0, initial=0))

    def _named(self, types: NDArray[np.int8]) -> dict[str, FeatureType]:
        return {self.names[at]: kind for at in types.nonzero()[0] if (kind := _TYPES[types[at]])}


class Encoder:
    """Reads tables by a schema. Only `encode` and the `add_` methods change that schema."""

    def __init__(
        self, declared: Mapping[str, FeatureType], schema: Schema, reads_tokens: bool
    ) -> None:
        """A stored feature that `declared` gives another type is retired, and a new one starts.

        For a model that reads no tokens, each whole text or list of tags is a category.
        """
        self.schema = schema
        self.matching = Matching.EXACT if schema.is_literal else Matching.ACCENTS
        stored_names = FeatureNames(schema.feature_types).respellings(declared)
        declared = {stored_names.get(name, name): kind for name, kind in declared.items()}
        self._reads_tokens = reads_tokens
        self._tags = {name for name, kind in declared.items() if kind == "tags"}
        self._unread = {n: k for n, k in declared.items() if k in _TOKEN_TYPES and not reads_tokens}
        self._declared = declared = {**declared, **dict.fromkeys(self._unread, "category")}
        self._finds_text = reads_tokens and not schema.is_literal
        self._numbers: dict[str, int] = {}  # the model's column, by name
        self._categories: dict[str, int] = {}
        self._may_be_text: set[int] = set()  # columns
        self._classes = ClassIndex(schema.classes)
        self._names = FeatureNames([*schema.feature_types, *declared])
        stored = schema.token_types.items() if reads_tokens else ()
        schema.tokenized = {n: kind for n, kind in stored if declared.get(n, kind) == kind} or UNSET
        for index, column in enumerate(schema.columns):
            if column.name and (column.type, declared.get(column.name)) == ("category", "text"):
                self.add_feature(column.name, "text")
            elif column.name and declared.get(column.name, column.type) != column.type:
                column.name = None
            self._index(index, column)

    def encode(self, table: Table, is_learned: Mask) -> Encoded:
        """A learned row may give a category a code, or show that a feature is free text.

        Either counts only in the rows after it.
        """
        table = self.respelled(table)
        rows, first_rows = self._rows(table, is_learned)
        fields = [
            TokenField.read(table, name, kind, first_rows.get(name, 0))
            for name, kind in self.schema.token_types.items()
        ]
        return Encoded(rows, TokenCells(fields))

    def respelled(self, table: Table) -> Table:
        """With its features' names as the model or the config spells them."""
        names = self._names.respellings(chain(table.number_names, table.text_names))
        return table.renamed(names) if names and self.matching != Matching.EXACT else table

    def _as_number(self, text: str) -> float | None:
        """The value of a text in a feature that is a number."""
        number = as_number(text)
        if number is None and self.matching == Matching.BOOLEANS:
            return _BITS.get(category_key(text))
        return number

    def _number_or_nan(self, text: str) -> float:
        number = self._as_number(text)
        return math.nan if number is None else number

    def _rows(self, table: Table, is_learned: Mask) -> tuple[NDArray[np.float64], dict[str, int]]:
        """With the features that have just proved to be text, and the row from which each is."""
        first_rows: dict[str, int] = {}
        width = len(self.schema.columns)
        if table.width == len(self._numbers) == width and table.number_names == (*self._numbers,):
            return table.numbers, first_rows  # It has just the model's columns, in their order.
        rows = np.full((len(table), width), np.nan)
        ours, theirs = _matched(table.number_names, self._numbers)
        rows[:, ours] = table.numbers[:, theirs]
        ours, theirs = _matched(table.text_names, self._numbers)
        if ours:
            spelled = _of_texts(table, theirs, self._number_or_nan, math.nan)
            rows[:, ours] = np.where(np.isnan(spelled), rows[:, ours], spelled)
        if self._categories:
            cells = CategoryCells(
                table,
                _matched(table.number_names, self._categories),
                _matched(table.text_names, self._categories),
            )
            proven = cells.write_codes(
                rows, self.schema, is_learned, self._may_be_text, self.matching
            )
            for column, row in proven.items():
                name = str(self.schema.columns[column].name)
                self._may_be_text.remove(column)
                self.add_feature(name, "text")
                first_rows[name] = row + 1
        return rows, first_rows

    def wrong_types(self, table: Table) -> dict[int, str]:
        """The rows that have text in a number's place, each with the name of such a feature."""
        table = self.respelled(table)
        names = table.text_names
        numbers = [
            at
            for at, name in enumerate(names)
            if name in self._numbers or self._declared.get(name) == "number"
        ]
        if not numbers:
            return {}
        is_wrong = _of_texts(table, numbers, lambda text: self._as_number(text) is None, False)
        rows = np.flatnonzero(is_wrong.any(axis=1)).tolist()
        return {row: names[numbers[is_wrong[row].argmax()]] for row in rows}

    def bad_tags(self, table: Table) -> Iterator[tuple[int, str, BadTags]]:
        """The rows whose tags can't be read, each with the feature's name and what is wrong."""
        table = self.respelled(table)
        for name in filter(self._tags.__contains__, table.text_names):
            for rows, texts, places in table.distinct(name, texts_only=True):
                for place, text in enumerate(texts):
                    try:
                        tags_of(text)
                    except BadTags as error:
                        yield from ((row, name, error) for row in rows[places == place].tolist())

    def notes(self) -> list[str]:
        """What was guessed."""
        return [
            f"Feature {quoted(name)} is taken for free text, and the model learns from its words: "
            "to settle it, declare it as text or as a category in input.types"
            for name, kind in self.schema.token_types.items()
            if kind == "text" and name not in self._declared
        ]

    def warnings(self, is_computed: Callable[[str], bool]) -> list[str]:
        """What a user should look at. A text may well be new in every event."""
        unread = self._unread | {
            column.name: "text"
            for column in (() if self._reads_tokens else self.schema.columns)
            if column.name and column.name not in self._declared and column.looks_like_text
        }
        exempt = unread.keys() | self.schema.token_types.keys()
        return [
            f"Feature {quoted(name)} holds {kind}, which this model can't split, so each whole "
            "value is a category: use the learner levbag, with network in model.experts"
            for name, kind in unread.items()
        ] + self.schema.warnings(lambda name: name in exempt or is_computed(name))

    def new_features(self, table: Table) -> NewFeatures:
        """A feature's type is the declared one, or else that of the value. It changes nothing."""
        names, types, table = [], [], self.respelled(table)
        if self._unknown(table.number_names + table.text_names):
            table = table.trimmed()
        for at, name in self._unknown(table.number_names):
            kind = _TYPES.index(self._declared.get(name, "number"))
            names.append(name)
            types.append(np.isfinite(table.numbers[:, at]) * kind)
        for at, name in self._unknown(table.text_names):
            names.append(name)
            types.append(_of_texts(table, [at], self._type_finder(name), 0)[:, 0])
        return NewFeatures(names, np.array(types, np.int8).reshape(len(names), len(table)).T)

    def _type_finder(self, name: str) -> Callable[[str], int]:
        declared = self._declared.get(name)

        def place_of_type(text: str) -> int:
            if is_missing(text) or (declared == "number" and math.isnan(self._number_or_nan(text))):
                return 0
            return _TYPES.index(declared or infer_type(text))

        return place_of_type

    def class_of(self, label: str) -> int | None:
        """The class that a label names, however it is spelled."""
        return self._classes.find(label, self.matching)

    def add_class(self, label: str) -> None:
        self._classes.add(label)
        self.schema.classes.append(label)

    def add_feature(self, name: str, kind: FeatureType) -> None:
        self._names.add(name)
        if kind in _TOKEN_TYPES:
            # By name, so that the order of the model's sums doesn't depend on which came first.
            types = self.schema.token_types | {name: _TOKEN_TYPES[kind]}
            self.schema.tokenized = dict(sorted(types.items()))
            return
        column = Column(name, Categories() if kind == "category" else None)
        self._index(len(self.schema.columns), column)
        self.schema.columns.append(column)

    def _index(self, index: int, column: Column) -> None:
        name = column.name
        if name is None:
            return
        (self._numbers if column.categories is None else self._categories)[name] = index
        is_open = name not in self._declared and name not in self.schema.token_types
        if self._finds_text and is_open and column.categories is not None:
            self._may_be_text.add(index)

    def _unknown(self, names: tuple[str, ...]) -> list[tuple[int, str]]:
        numbers, categories, tokenized = self._numbers, self._categories, self.schema.token_types
        new = [(at, n) for at, n in enumerate(names) if n not in numbers and n not in categories]
        # An event may still hold a time as it came, if it has waited since an earlier config.
        return [(at, n) for at, n in new if self._declared.get(n) != "time" and n not in tokenized]


def _matched(names: tuple[str, ...], columns: dict[str, int]) -> tuple[list[int], list[int]]:
    """The model's columns that these names fill, and the places of those names."""
    places = [at for at, name in enumerate(names) if name in columns]
    return [columns[names[at]] for at in places], places


def _of_texts(
    table: Table, columns: list[int], function: Callable[[str], float], missing: float
) -> NDArray[np.float64]:
    """[rows, columns]: the function of each text, found once for each entry of the table's."""
    codes = table.codes[:, columns]
    used = np.unique(codes[codes > 0])
    results = np.full(len(table.texts), missing, np.float64)
    results[used] = list(map(function, table.texts[used]))
    return results[codes]
