"""Tables of named values to the model's rows, and labels to its class numbers.

To add a type of feature, name it in `values.FeatureType`. Here, `new_features` says which values
call for it, and `encode` fills its columns.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.categories import CategoryCells
from levbag_core.encoding.schema import Column, Schema
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.values import FeatureType, as_number, class_key, infer_type, is_missing
from levbag_core.encoding.vocabulary import Categories

_TYPES: tuple[FeatureType | None, ...] = (None, "number", "category")


class NewFeatures(NamedTuple):
    """The values of a table whose names the schema lacks, and the type that each calls for."""

    names: list[str]
    types: NDArray[np.int8]  # [rows, names]: places in `_TYPES`

    @property
    def rows(self) -> Mask:
        """Which rows have any."""
        return np.asarray(self.types.any(axis=1))

    def in_row(self, row: int) -> dict[str, FeatureType]:
        types = self.types[row]
        return {self.names[at]: kind for at in types.nonzero()[0] if (kind := _TYPES[types[at]])}


class Encoder:
    """Reads tables by a schema. Only `encode` and the `add_` methods change that schema."""

    def __init__(self, declared: Mapping[str, FeatureType], schema: Schema) -> None:
        """A stored column that `declared` gives another type is retired, and a new one starts."""
        self.schema = schema
        self._declared = declared
        self._numbers: dict[str, int] = {}  # the model's column, by name
        self._categories: dict[str, int] = {}
        self._classes = {class_key(name): index for index, name in enumerate(schema.classes)}
        for index, column in enumerate(schema.columns):
            if column.name and declared.get(column.name, column.type) != column.type:
                column.name = None
            self._index(index, column)

    def encode(self, table: Table, is_learned: Mask) -> NDArray[np.float64]:
        """[rows, the model's columns]. What is missing, unknown or of the wrong type is NaN.

        A new category in a learned row may get a code, which counts only in the rows after it.
        """
        width = len(self.schema.columns)
        if table.width == len(self._numbers) == width and table.number_names == (*self._numbers,):
            return table.numbers  # The table has just the model's columns, in their order.
        rows = np.full((len(table), width), np.nan)
        ours, theirs = _matched(table.number_names, self._numbers)
        rows[:, ours] = table.numbers[:, theirs]
        ours, theirs = _matched(table.text_names, self._numbers)
        if ours:
            spelled = _of_texts(table, theirs, _number_or_nan, math.nan)
            rows[:, ours] = np.where(np.isnan(spelled), rows[:, ours], spelled)
        if self._categories:
            cells = CategoryCells(
                table,
                _matched(table.number_names, self._categories),
                _matched(table.text_names, self._categories),
            )
            cells.write_codes(rows, self.schema, is_learned)
        return rows

    def wrong_types(self, table: Table) -> dict[int, str]:
        """The rows that have text in a number's place, each with the name of such a feature."""
        names = table.text_names
        numbers = [
            at
            for at, name in enumerate(names)
            if name in self._numbers or self._declared.get(name) == "number"
        ]
        if not numbers:
            return {}
        is_wrong = _of_texts(table, numbers, lambda text: as_number(text) is None, False)
        rows = np.flatnonzero(is_wrong.any(axis=1)).tolist()
        return {row: names[numbers[is_wrong[row].argmax()]] for row in rows}

    def new_features(self, table: Table) -> NewFeatures:
        """A feature's type is the declared one, or else that of the value. It changes nothing."""
        names, types = [], []
        if self._unknown(table.number_names + table.text_names):
            table = table.trimmed()
        for at, name in self._unknown(table.number_names):
            kind = _TYPES.index(self._declared.get(name, "number"))
            names.append(name)
            types.append(np.isfinite(table.numbers[:, at]) * kind)
        for at, name in self._unknown(table.text_names):
            names.append(name)
            types.append(_of_texts(table, [at], _type_finder(self._declared.get(name)), 0)[:, 0])
        return NewFeatures(names, np.array(types, np.int8).reshape(len(names), len(table)).T)

    def class_of(self, label: str) -> int | None:
        """The class that a label names, however it is spelled."""
        return self._classes.get(class_key(label))

    def add_class(self, label: str) -> None:
        self._classes[class_key(label)] = len(self.schema.classes)
        self.schema.classes.append(label)

    def add_feature(self, name: str, kind: FeatureType) -> None:
        column = Column(name, Categories() if kind == "category" else None)
        self._index(len(self.schema.columns), column)
        self.schema.columns.append(column)

    def _index(self, index: int, column: Column) -> None:
        if column.name is not None:
            (self._numbers if column.categories is None else self._categories)[column.name] = index

    def _unknown(self, names: tuple[str, ...]) -> list[tuple[int, str]]:
        numbers, categories = self._numbers, self._categories
        new = [(at, n) for at, n in enumerate(names) if n not in numbers and n not in categories]
        # An event may still hold a time as it came, if it has waited since an earlier config.
        return [(at, name) for at, name in new if self._declared.get(name) != "time"]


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


def _number_or_nan(text: str) -> float:
    number = as_number(text)
    return math.nan if number is None else number


def _type_finder(declared: FeatureType | None) -> Callable[[str], int]:
    def place_of_type(text: str) -> int:
        if is_missing(text):
            return 0
        kind = "category" if declared == "category" else infer_type(text)
        return _TYPES.index(kind) if declared in (None, kind) else 0

    return place_of_type
