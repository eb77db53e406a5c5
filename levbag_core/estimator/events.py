"""Reads the caller's rows by name, as the service would read them if they were events."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from levbag_core.aggregates.layout import Definition
from levbag_core.encoding.encoder import Encoder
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
        if isinstance(x, OneRow):
            return NamedRows(self._wanted(columns.row_columns(x, self._tags)), 1, False)
        names = columns.frame_names(x)
        if names is None or (known and not columns.has_names(x) and {*names}.isdisjoint(known)):
            if not is_ordered:
                raise ValueError(
                    "X has no names for its columns, and this model knows its features only by "
                    "name: pass a DataFrame with the columns in feature_names_in_"
                )
            matrix = arrays.as_matrix(x)
            cells = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            found, count = columns.array_columns(cells, known), len(cells)
        else:
            found, count = columns.frame_columns(x, names), len(x)
        return NamedRows(self._wanted(found), count, True)

    def events(self, rows: NamedRows, encoder: Encoder) -> Computed:
        """Raises `ValueError` for the first value that the service would refuse."""
        table = columns.as_table(rows.columns, rows.size, self._tags, self._markers)
        found = Computed(table, Table.blank(rows.size), {})
        if self.computed.fields:
            found = self.computed.compute(table, np.full(rows.size, np.nan))
        for row, value in sorted(found.bad_values.items()):
            raise ValueError(f"row {row} of X: {value.detail}")
        if self.rules.wrong_type != "missing":
            _check_types(found.features, encoder)
        return found

    def _wanted(self, found: Columns) -> Columns:
        if self._takes_all:
            return found
        needed, is_feature = self.computed.fields, self.rules.is_feature
        return {name: one for name, one in found.items() if name in needed or is_feature(name)}


def check_overlap(rows: NamedRows, known: list[str], must_share: bool) -> None:
    """A table that lacks a column is more often a mistake than a dict that lacks a key."""
    if not rows.is_table or not (absent := [name for name in known if name not in rows.columns]):
        return
    shown = ", ".join(map(quoted, absent[:_MOST_SHOWN]))
    shown += f" and {len(absent) - _MOST_SHOWN} more" * (len(absent) > _MOST_SHOWN)
    if must_share and len(absent) == len(known):
        raise ValueError(f"X has none of the columns that were learned: {shown}")
    warnings.warn(f"X lacks {shown}. An absent column counts as missing values.", stacklevel=5)


def _check_types(table: Table, encoder: Encoder) -> None:
    for row, name in encoder.wrong_types(table).items():
        value = table.texts[table.codes[row, table.text_names.index(name)]]
        raise ValueError(
            f"column {quoted(name)} holds numbers, but row {row} of X has {quoted(value)}: "
            f"replace that with None, or fit again with categorical=[{name!r}]"
        )
    for row, name, fault in encoder.bad_tags(table):
        raise ValueError(f"column {quoted(name)} holds tags, but row {row} of X has {fault}")
