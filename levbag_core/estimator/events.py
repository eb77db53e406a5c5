"""Reads the caller's rows by name, as the service would read them if they were events."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.layout import Definition
from levbag_core.encoding.encoder import Encoder
from levbag_core.encoding.spellings import FeatureNames
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import FeatureType, Markers, quoted
from levbag_core.estimator import arrays, columns
from levbag_core.estimator.columns import Columns, OneRow
from levbag_core.features.computed import Computed, ComputedFeatures
from levbag_core.features.input_rules import StoredInput

_MOST_SHOWN = 5


class NamedRows(NamedTuple):
    """The caller's rows, in the columns that the model may use."""

    columns: Columns
    size: int
    is_table: bool  # or else one dict, which says nothing of the fields that it lacks


class EventReader:
    """Applies a model file's `input` section. It never changes, and knows no model."""

    def __init__(self, section: dict[str, Any], aggregates: Sequence[Definition] = ()) -> None:
        self.section, self._aggregates = section, aggregates
        self.rules = StoredInput.of(section)
        self.computed = ComputedFeatures(self.rules, aggregates)
        self._tags, self._markers = self.rules.tags, Markers(self.rules.missing)
        rules = self.rules
        self._takes_all = not (rules.features or rules.ignore or rules.label)

    def with_types(self, types: dict[str, FeatureType]) -> "EventReader":
        section = self.section | {"types": self.rules.types | types}
        return EventReader(section, self._aggregates) if types else self

    def rows(self, x: Any, known: list[str], is_ordered: bool) -> NamedRows:
        """Columns with no names get those in `known`, if that `is_ordered` as the caller's were."""
        header = columns.header_of(x)
        if isinstance(x, OneRow):
            return NamedRows(self._wanted(columns.row_columns(x, self._tags), known), 1, False)
        if header is None or (known and header.is_default and {*header.names}.isdisjoint(known)):
            cells = _cells_in_order(x, known, is_ordered)
            return NamedRows(
                self._wanted(columns.array_columns(cells, known), known), len(cells), True
            )
        if header.repeated is not None:
            raise ValueError(f"X has two columns named {quoted(header.repeated)}: drop one")
        found = columns.frame_columns(x, header.names, self._tags, known)
        return NamedRows(self._wanted(found, known), len(x), True)

    def events(self, rows: NamedRows, encoder: Encoder) -> Computed:
        """Raises `ValueError` for the first value that the service would refuse."""
        table = columns.table_of(rows.columns, rows.size, self._tags, self._markers)
        found = Computed(table, Table.blank(rows.size), {})
        if self.computed.fields:
            found = self.computed.compute(table, np.full(rows.size, np.nan))
        if bad := found.bad_values:
            raise ValueError(f"row {min(bad)} of X: {bad[min(bad)].detail}")
        if self.rules.wrong_type != "missing":
            _check_types(found.features, encoder)
        return found

    def _wanted(self, found: Columns, known: list[str]) -> Columns:
        if respelled := FeatureNames(known).respellings(found):
            found = {respelled.get(name, name): column for name, column in found.items()}
        if self._takes_all:
            return found
        needed, is_feature = self.computed.fields, self.rules.is_feature
        return {name: one for name, one in found.items() if name in needed or is_feature(name)}


def _cells_in_order(x: Any, known: list[str], is_ordered: bool) -> NDArray[Any]:
    matrix = arrays.as_matrix(x)
    if not is_ordered:
        raise ValueError(
            "X has no names for its columns, and this model knows its features only by name: "
            "pass a DataFrame with the columns in feature_names_in_"
        )
    if known != columns.positions(len(known)) and matrix.shape[1] > len(known):
        warnings.warn(
            f"X has {matrix.shape[1]} columns and no names. Its first {len(known)} are taken for "
            "those in feature_names_in_.",
            stacklevel=5,
        )
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def warn_if_lacking(rows: NamedRows, known: list[str]) -> None:
    """A table that lacks a column is often a mistake. A dict may lack any key."""
    if rows.is_table and (absent := [name for name in known if name not in rows.columns]):
        notice = f"X lacks {_listed(absent)}. An absent column counts as missing values."
        warnings.warn(notice, stacklevel=4)


def check_overlap(rows: NamedRows, known: list[str]) -> None:
    """For rows that are to be predicted."""
    if not known or not rows.columns.keys().isdisjoint(known):
        warn_if_lacking(rows, known)
    elif rows.is_table:
        raise ValueError(f"X has none of the columns that were learned: {_listed(known)}")
    elif rows.columns:
        notice = "x has no key that was learned, so it gets the answer for an empty dict."
        warnings.warn(notice, stacklevel=4)


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_SHOWN
    return ", ".join(map(quoted, names[:_MOST_SHOWN])) + (f" and {more} more" if more > 0 else "")


def _check_types(table: Table, encoder: Encoder) -> None:
    if wrong := encoder.wrong_types(table):
        row, name = min(wrong.items())
        value = table.texts[table.codes[row, table.text_names.index(name)]]
        raise ValueError(
            f"column {quoted(name)} holds numbers, but row {row} of X has {quoted(value)}: "
            f"replace that with None, or fit again with categorical=[{name!r}]"
        )
    if bad := next(encoder.bad_tags(table), None):
        row, name, fault = bad
        raise ValueError(f"column {quoted(name)} holds tags, but row {row} of X has {fault}")
