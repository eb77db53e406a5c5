"""Whether a feature's being missing says something about the class, so that trees should see it.

Values that are missing at random would only give the trees noise to split on. So from a feature's
first missing value on, a score test follows the covariance of being missing with the class. Once
that is clear, a number gets a second column that says whether it is missing, and a category gets a
slot for missing values. Each class stands for a point on a circle, which keeps the test's size the
same for any number of classes, and puts none of them at their mean.

A sparse feature, such as the word in {"refund": 1}, does not wait for the test. It has too few
values to pass the test soon, and its presence usually matters more than its value.
"""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, locator
from levbag_core.inputs.categories import reserve_missing_slot
from levbag_core.inputs.feature import (
    LABEL_MEAN_BYTES,
    Columns,
    Feature,
    claim_category_column,
)

_LEAST_SCORE = 12.0  # squared standard errors
_MEMORY = 4096  # examples, for the means
_GOLDEN_ANGLE = math.pi * (3.0 - math.sqrt(5.0))  # between classes, so that no two are close
_SPARSE = 10  # examples for each value


class MissingnessTest(CStruct):
    """One feature's running test. It lies among the label means, and shares their memory."""

    examples: Int64
    missing_rate: Float64
    mean_x: Float64  # of the classes' points
    mean_y: Float64
    score_x: Float64  # the sum of (is missing - its rate) * (the class's point - their mean)
    score_y: Float64
    variance: Float64  # of those two sums together


_test_at = locator(MissingnessTest)
_TEST_SIZE = MissingnessTest.dtype.itemsize // LABEL_MEAN_BYTES  # in `LabelMean` records


@inline
def class_point(label: int) -> tuple[float, float]:
    return math.cos(_GOLDEN_ANGLE * label), math.sin(_GOLDEN_ANGLE * label)


@kernel
def start_test(feature: Feature, columns: Columns, table: Bytes) -> None:
    """With no memory left, the feature goes untested."""
    if (columns.table_used + _TEST_SIZE) * LABEL_MEAN_BYTES <= len(table):
        # Each kind keeps the test's place in a field that only the other kind uses.
        if feature.is_categorical:
            feature.suspect_count = columns.table_used
        else:
            feature.table_start = columns.table_used
        columns.table_used += _TEST_SIZE
        feature.is_under_test = True


@inline
def learn_missingness(
    feature: Feature, columns: Columns, table: Bytes, is_missing: bool, point: tuple[float, float]
) -> None:
    """Add an example to the test of a feature that has one. `point` is that of its class."""
    place = feature.suspect_count if feature.is_categorical else feature.table_start
    test = _test_at(table, place * LABEL_MEAN_BYTES)
    gap = is_missing - test.missing_rate
    gap_x, gap_y = point[0] - test.mean_x, point[1] - test.mean_y
    if test.examples > 0:
        test.score_x += gap * gap_x
        test.score_y += gap * gap_y
        # Either the seen or the expected square alone would be too small for a rare class.
        square = 0.5 * (gap * gap + test.missing_rate * (1.0 - test.missing_rate))
        test.variance += square * (gap_x * gap_x + gap_y * gap_y)
    test.examples += 1
    rate = 1.0 / min(test.examples, _MEMORY)
    test.missing_rate += rate * gap
    test.mean_x += rate * gap_x
    test.mean_y += rate * gap_y
    is_sparse = feature.count > 1 and test.examples > _SPARSE * feature.count
    if is_sparse or test.score_x**2 + test.score_y**2 > _LEAST_SCORE * test.variance:
        _encode_missing(feature, columns, table)


@kernel
def _encode_missing(feature: Feature, columns: Columns, table: Bytes) -> None:
    feature.is_under_test, feature.missing_slot = False, 1
    if feature.is_categorical:
        reserve_missing_slot(feature, columns, table)
    else:
        feature.category_column = claim_category_column(columns)
        columns.slots = max(columns.slots, 2)
