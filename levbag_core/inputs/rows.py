"""Whole rows: encode each from what was known before it, then learn from it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import kernel
from levbag_core.compiled.records import Bytes
from levbag_core.compiled.simd import LANES, store
from levbag_core.inputs.categories import CODES, encode_label_mean, learn_category
from levbag_core.inputs.example import MAX_SLOTS, Example, values_of
from levbag_core.inputs.feature import FEATURE_BYTES, NO_COLUMN, columns_at, feature_at
from levbag_core.inputs.numbers import LARGEST_NUMBER, column_width, encode_number, learn_number


class InputState(NamedTuple):
    """All that is needed to encode a row. Arrays may be longer than what is in use."""

    columns: Bytes  # one `Columns`
    features: Bytes  # a `Feature` for each
    label_means: Bytes  # `LabelMean` tables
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
    present = 0
    for index in range(len(row)):
        feature, value = feature_at(inputs.features, index * FEATURE_BYTES), row[index]
        if feature.is_categorical:
            if 0 <= value < feature.codes:
                code = int(value)
                values[feature.category_column] = min(code, MAX_SLOTS - 1)
                if feature.number_column != NO_COLUMN:
                    mean = encode_label_mean(feature, inputs.label_means, code)
                    values[feature.number_column] = mean
                present += 1
        elif abs(value) < LARGEST_NUMBER and feature.number_column != NO_COLUMN:
            values[feature.number_column] = encode_number(feature, value)
            present += 1
    example.is_blank = present == 0


@kernel
def learn_row(inputs: InputState, row: NDArray[np.float64], label: int) -> None:
    columns = columns_at(inputs.columns, 0)
    for index in range(len(row)):
        feature, value = feature_at(inputs.features, index * FEATURE_BYTES), row[index]
        if feature.is_categorical:
            if 0 <= value < CODES:
                learn_category(feature, columns, inputs.label_means, int(value), label)
        elif abs(value) < LARGEST_NUMBER:
            learn_number(feature, columns, value)


@kernel
def update_scales(inputs: InputState, features: int) -> None:
    """Bring `scales` up to date. Members read it, so it may change only at a sync point."""
    for index in range(features):
        feature = feature_at(inputs.features, index * FEATURE_BYTES)
        if feature.category_column != NO_COLUMN:
            inputs.scales[feature.category_column] = min(feature.codes, MAX_SLOTS)
        elif feature.number_column != NO_COLUMN:
            width = column_width(feature)
            inputs.scales[feature.number_column] = 1.0 / (width * width)
