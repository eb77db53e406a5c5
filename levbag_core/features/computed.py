"""Reads the fields that features are computed from: times, and the aggregates' keys and numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates import inputs
from levbag_core.aggregates.layout import Definition
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import as_number, quoted
from levbag_core.features.input_rules import InputRules, feature_name
from levbag_core.features.times import DAY, HOUR, read_times

_THURSDAY = 3  # 1 January 1970, where Monday is 0
_LARGEST_VALUE = 1e100  # A larger one counts as missing, as an infinite sum would never fade.


class BadValue(NamedTuple):
    """Why a row's time, or a number that an aggregate needs, can't be read."""

    is_time: bool
    detail: str


class Computed(NamedTuple):
    """A table with its times turned into features."""

    features: Table
    aggregate_inputs: Table
    bad_values: dict[int, BadValue]  # by row


def time_features(rules: InputRules) -> dict[str, list[str]]:
    """By each time field that is learned from, the names of the features that it gives."""
    fields = [feature_name(name) for name, kind in rules.declared.items() if kind == "time"]
    own = rules.time and feature_name(rules.time)
    return {
        field: [f"{field}.hour", f"{field}.weekday", *([] if field == own else [f"{field}.age"])]
        for field in dict.fromkeys([*([own] if own else []), *fields])
        if rules.is_feature(field)
    }


class ComputedFeatures:
    """Turns times into features, and gathers what the aggregates need of each row.

    It needs no model and keeps no state. A table must have `fields`, also those that the rules
    ignore. They are removed here.
    """

    def __init__(self, rules: InputRules, aggregates: Sequence[Definition] = ()) -> None:
        self._rules, self._aggregates = rules, aggregates
        self._own_time = rules.time and feature_name(rules.time)
        self._time_features = time_features(rules)
        self._keys = {inputs.key_column(one.by): one.by for one in aggregates}
        self._values = list(dict.fromkeys(field for one in aggregates for field in one.of))
        self._times = {*self._time_features, *filter(None, [self._own_time])}
        key_fields = (field for one in aggregates for field in one.by)
        self.fields = sorted({*self._times, *self._values, *key_fields})
        self._not_features = self._times | {f for f in self.fields if not rules.is_feature(f)}

    def compute(self, table: Table, times: NDArray[np.float64]) -> Computed:
        """`times` are the records' own, which count for a row that has no `input.time`."""
        bad: dict[int, BadValue] = {}
        if self._own_time:
            own = self._times_in(table, self._own_time, bad)
            times = np.where(np.isnan(own), times, own)
        derived: dict[str, NDArray[np.float64]] = {}
        for field, names in self._time_features.items():
            its = times if field == self._own_time else self._times_in(table, field, bad)
            figures = its % DAY // HOUR, (its // DAY + _THURSDAY) % 7, (times - its) / 1000
            derived |= zip(names, figures, strict=False)
        found = {inputs.TIME: times}
        found |= {column: inputs.hashed_keys(table, by) for column, by in self._keys.items()}
        found |= {inputs.value_column(f): self._numbers_in(table, f, bad) for f in self._values}
        features = table.without(self._is_replaced).with_numbers(Table.from_columns(derived))
        return Computed(features, Table.from_columns(found), bad)

    def source_of(self, name: str) -> str | None:
        """The time that a feature comes from, or its aggregate's first key. None for a raw one."""
        for field, names in self._time_features.items():
            if name in names:
                return field
        for one in self._aggregates:
            if name.startswith(f"{one.name}.") and one.gives(name):
                return one.by[0]
        return None

    def is_computed(self, name: str) -> bool:
        """Whether that is a feature of a time or of an aggregate."""
        return self.source_of(name) is not None

    def _is_replaced(self, name: str) -> bool:
        """A field that has the name of a computed feature gives way to it."""
        return name in self._not_features or self.is_computed(name)

    def _times_in(self, table: Table, field: str, bad: dict[int, BadValue]) -> NDArray[np.float64]:
        times, problems = read_times(table, field, self._rules.day_first)
        if field == self._own_time or self._rules.wrong_type == "dead-letter":
            for row, problem in problems.items():
                bad.setdefault(row, BadValue(True, f"the time in {quoted(field)} {problem}"))
        return times

    def _numbers_in(
        self, table: Table, field: str, bad: dict[int, BadValue]
    ) -> NDArray[np.float64]:
        numbers = table.matrix([field])[:, 0]
        for rows, distinct, places in table.distinct(field, texts_only=True):
            spelled = np.array(list(map(as_number, distinct)), np.object_)[places]
            numbers[rows] = spelled.astype(np.float64)  # None becomes NaN.
            if self._rules.wrong_type == "dead-letter":
                detail = (
                    f"an aggregate takes the mean of {quoted(field)}, but this value is not a "
                    "number: add it to input.missing, or set input.wrong_type to missing"
                )
                for row in rows[np.equal(spelled, np.array(None))].tolist():
                    bad.setdefault(row, BadValue(False, detail))
        return np.where(np.abs(numbers) <= _LARGEST_VALUE, numbers, np.nan)
