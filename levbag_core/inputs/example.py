"""An example as the members see it: a header, then float32 columns in groups of eight.

Groups of numbers alternate with groups of categories, so that a column keeps its place however
many of either kind come later. NaN is a missing value, or a column that is not in use.
"""

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import (
    Bytes,
    CStruct,
    Flag,
    Float64,
    Floats,
    Int32,
    floats_at,
    locator,
)
from levbag_core.compiled.simd import LANES

NO_LABEL = -1
MAX_SLOTS = 8  # A leaf counts this many values of a category. All later ones share the last slot.


class Example(CStruct):
    """The header of one encoded row. Its float32 columns follow it in memory."""

    label: Int32  # NO_LABEL if the members are not to learn it
    number_groups: Int32
    category_groups: Int32
    slots: Int32  # every category's value is below this
    numbers: Int32  # columns in use, of each kind
    categories: Int32
    weight: Float64
    is_blank: Flag  # the row has no value that the members can use


_example_at = locator(Example)
EXAMPLE_BYTES = Example.dtype.itemsize


def column_count(features: int) -> int:
    """Columns enough for any `features` features: each takes at most one of either kind."""
    return 2 * LANES * -(-features // LANES)


@inline
def example_of(examples: Bytes, index: int) -> Example:
    """The example in one row of uint8[examples, bytes]."""
    return _example_at(examples, index * examples.shape[1])


@inline
def values_of(example: Example) -> Floats:
    return floats_at(example, EXAMPLE_BYTES)


@inline
def number_column(group: int) -> int:
    """The first column of a group of numbers."""
    return 2 * LANES * group


@inline
def category_column(group: int) -> int:
    """The first column of a group of categories."""
    return 2 * LANES * group + LANES


@inline
def nth_number(index: int) -> int:
    return number_column(index // LANES) + index % LANES


@inline
def nth_category(index: int) -> int:
    return category_column(index // LANES) + index % LANES


@inline
def is_category(column: int) -> bool:
    return column & LANES != 0
