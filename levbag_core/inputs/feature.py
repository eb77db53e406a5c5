"""What a model knows of its features, apart from any tree."""

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import (
    CStruct,
    Flag,
    Float32,
    Float64,
    Int8,
    Int32,
    Int64,
    locator,
)
from levbag_core.inputs.example import nth_category, nth_number

NO_COLUMN = -1


class Feature(CStruct):
    """The running statistics by which one feature is encoded, and the columns that it fills.

    A feature gets its columns once it has values, so an absent one costs nothing. Nor does a
    constant number, which would also waste the draws of a random forest.

    While it `is_under_test`, a number keeps the test's place in `table_start`, and a category
    keeps it in `suspect_count`. Neither uses that field otherwise, so the record needs no more.
    """

    is_categorical: Flag
    is_under_test: Flag  # see `missingness`
    missing_slot: Int8  # in `category_column`; 0 while a missing value is left out
    number_column: Int32  # a number's value, or the label mean of a category with many values
    category_column: Int32  # a category's slot, or whether a number is missing
    codes: Int32  # a category's highest code so far, plus one
    table_start: Int32  # of a category's label means, in `LabelMean` records
    table_size: Int32
    count: Int64  # values learned
    label_mean: Float64  # over all of a category's values
    origin: Float64  # a number's column holds (value - origin) / unit
    unit: Float64  # 0 while the number has been constant
    low: Float64  # the range that is trusted
    high: Float64
    recent_low: Float64  # the range in this epoch
    recent_high: Float64
    suspect: Float64  # the last value that lay far outside the range
    suspect_count: Int64  # `count` at that time, or 0 if there is no suspect


class Columns(CStruct):
    """How many columns, category slots and label means the features use so far."""

    numbers: Int32
    categories: Int32
    slots: Int32
    table_used: Int32  # in `LabelMean` records


class LabelMean(CStruct):
    """The mean class index of the examples that had one value of a category."""

    count: Float32
    mean: Float32


feature_at = locator(Feature)
columns_at = locator(Columns)
label_mean_at = locator(LabelMean)
FEATURE_BYTES = Feature.dtype.itemsize
LABEL_MEAN_BYTES = LabelMean.dtype.itemsize


@inline
def claim_number_column(columns: Columns) -> int:
    index = columns.numbers
    columns.numbers += 1
    return nth_number(index)


@inline
def claim_category_column(columns: Columns) -> int:
    index = columns.categories
    columns.categories += 1
    return nth_category(index)
