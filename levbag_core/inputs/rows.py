"""Whole rows: encode each from what was known before it, then learn from it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes
from levbag_core.compiled.simd import LANES, store
from levbag_core.inputs.categories import (
    CODES,
    NO_CODE,
    encode_label_mean,
    learn_category,
    slot_of,
    slots_in_use,
)
from levbag_core.inputs.example import Example, values_of
from levbag_core.inputs.feature import FEATURE_BYTES, NO_COLUMN, columns_at, feature_at
from levbag_core.inputs.missingness import class_point, learn_missingness, start_test
from levbag_core.inputs.numbers import LARGEST_NUMBER, column_width, encode_number, learn_number


class InputState(NamedTuple):
    """All that is needed to encode a row. Arrays may be longer than what is in use."""

    columns: Bytes  # one `Columns`
    features: Bytes  # a `Feature` for each
    label_means: Bytes  # `LabelMean` tables, and each `MissingnessTest`
    # By column: 1 / width ** 2 of a number's range, or the count of a category's slots.
    scales: NDArray[np.float32]


@kernel
def encode_row(inputs: InputState, row: NDArray[np.float64], example: Example) -> None:
    """Fill in all of `example` but its label and weight."""
    columns = columns_at(inputs.columns, 0)
    example.number_groups = (columns.numbers + LANES - 1) // LANES
    example.category_groups = (columns.categories + LANES - 1) // LANES
    example.numbers, example.categories = columns.numbers, columns.categories
    example.slots = columns.slots
    values = values_of(example)
    for group in range(2 * max(example.number_groups, example.category_groups)):
        store(values, group * LANES, math.nan)
    present = constants = absences = 0
    for index in range(len(row)):
        feature, value = feature_at(inputs.features, index * FEATURE_BYTES), row[index]
        if feature.is_categorical:
            if 0 <= value < feature.codes:
                code = int(value)
                values[feature.category_column] = slot_of(feature, code)
                if feature.number_column != NO_COLUMN:
                    mean = encode_label_mean(feature, inputs.label_means, code)
                    values[feature.number_column] = mean
                present += 1
            elif feature.missing_slot and _is_missing_category(value):
                values[feature.category_column] = feature.missing_slot
                absences += 1
        elif abs(value) < LARGEST_NUMBER:
            if feature.number_column != NO_COLUMN:
                values[feature.number_column] = encode_number(feature, value)
                present += 1
            else:
                constants += feature.count > 0
            if feature.missing_slot:
                values[feature.category_column] = 0.0
                present += 1
        elif feature.missing_slot:
            values[feature.category_column] = feature.missing_slot
            absences += 1
    # What is missing is evidence only in a row that has some known value, even one with no column.
    example.is_blank = present == 0 and (constants == 0 or absences == 0)


@kernel
def learn_row(
    inputs: InputState, row: NDArray[np.float64], label: int, tests_missingness: bool
) -> None:
    columns, may_be_tested = columns_at(inputs.columns, 0), False
    for index in range(len(row)):
        feature, value = feature_at(inputs.features, index * FEATURE_BYTES), row[index]
        if feature.is_categorical:
            if 0 <= value < CODES:
                learn_category(feature, columns, inputs.label_means, int(value), label)
            else:
                may_be_tested |= not feature.missing_slot
        elif abs(value) < LARGEST_NUMBER:
            learn_number(feature, columns, value)
        else:
            may_be_tested |= not feature.missing_slot
        may_be_tested |= feature.is_under_test
    if may_be_tested and tests_missingness:
        _test_missingness(inputs, row, label)


@kernel
def _test_missingness(inputs: InputState, row: NDArray[np.float64], label: int) -> None:
    columns, point = columns_at(inputs.columns, 0), class_point(label)
    for index in range(len(row)):
        feature, value = feature_at(inputs.features, index * FEATURE_BYTES), row[index]
        if feature.is_categorical:
            is_missing = _is_missing_category(value)
        else:
            is_missing = not abs(value) < LARGEST_NUMBER
        if is_missing and feature.count > 0 and not (feature.is_under_test or feature.missing_slot):
            start_test(feature, columns, inputs.label_means)
        if feature.is_under_test:
            learn_missingness(feature, columns, inputs.label_means, is_missing, point)


@inline
def _is_missing_category(value: float) -> bool:
    return value != NO_CODE and not 0 <= value < CODES


@kernel
def update_scales(inputs: InputState, features: int) -> None:
    """Bring `scales` up to date. Members read it, so it may change only at a sync point."""
    for index in range(features):
        feature = feature_at(inputs.features, index * FEATURE_BYTES)
        if feature.category_column != NO_COLUMN:
            slots = slots_in_use(feature) if feature.is_categorical else 2
            inputs.scales[feature.category_column] = slots
        if feature.number_column != NO_COLUMN and not feature.is_categorical:
            width = column_width(feature)
            inputs.scales[feature.number_column] = 1.0 / (width * width)
