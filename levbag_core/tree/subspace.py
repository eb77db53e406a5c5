"""Random-forest trees: each leaf draws sqrt(n) columns, and keeps statistics only for those.

The leaf is shown a view of each example that has just its own columns, packed. So all that a leaf
does is the same as in any tree, and only a split's column has to be turned back into the real one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import below, bits_at
from levbag_core.compiled.records import Bytes, CStruct, Floats, Int32, locator
from levbag_core.compiled.simd import LANES, store
from levbag_core.inputs.example import (
    EXAMPLE_BYTES,
    Example,
    column_count,
    example_of,
    nth_category,
    nth_number,
    values_of,
)
from levbag_core.tree.layout import Tree, node_at
from levbag_core.tree.memory import drop_feature_stats


class ColumnDraw(CStruct):
    """Which columns a leaf has drawn. It replaces fields of its `Node` that only a branch uses."""

    children: Int32
    numbers: Int32  # how many columns of each kind there were to draw from
    categories: Int32
    key: Int32


class SubspaceView(NamedTuple):
    """An example reduced to the columns that one leaf has drawn."""

    example: Bytes  # [1, bytes]
    scales: NDArray[np.float32]
    columns: NDArray[np.int32]  # for each of the view's columns, the real one
    picks: NDArray[np.int32]


_draw_at = locator(ColumnDraw)


def new_view(features: int) -> SubspaceView:
    size = math.isqrt(2 * features) + 1  # A feature has at most two columns.
    columns = column_count(size)
    example = np.empty((1, EXAMPLE_BYTES + 4 * columns), np.uint8)
    return SubspaceView(
        example, np.ones(columns, np.float32), np.empty(columns, np.int32), np.empty(size, np.int32)
    )


@inline
def is_current(tree: Tree, leaf: int, example: Example) -> bool:
    """False for a new leaf, and for one that drew before the latest feature came."""
    draw = _draw_at(tree, leaf)
    return draw.numbers == example.numbers and draw.categories == example.categories


@kernel
def redraw(tree: Tree, leaf: int, example: Example, bits: np.uint64) -> None:
    draw = _draw_at(tree, leaf)
    draw.numbers, draw.categories = example.numbers, example.categories
    draw.key = below(bits, 2**31)
    drop_feature_stats(tree, node_at(tree, leaf))


@kernel
def project(tree: Tree, leaf: int, example: Example, scales: Floats, view: SubspaceView) -> None:
    """Fill the view. To a leaf whose draw isn't current, every value is missing."""
    pool = example.numbers + example.categories
    size, seen = int(math.sqrt(pool) + 0.5), example_of(view.example, 0)
    for group in range(2 * -(-size // LANES)):
        store(values_of(seen), group * LANES, math.nan)
    if not is_current(tree, leaf, example):
        size = 0
    _pick(np.uint64(_draw_at(tree, leaf).key), pool, size, view.picks)
    numbers = categories = 0
    for index in range(size):
        pick = view.picks[index]
        if pick < example.numbers:
            real, own = nth_number(pick), nth_number(numbers)
            numbers += 1
        else:
            real, own = nth_category(pick - example.numbers), nth_category(categories)
            categories += 1
        values_of(seen)[own] = values_of(example)[real]
        view.scales[own], view.columns[own] = scales[real], real
    seen.number_groups, seen.category_groups = -(-numbers // LANES), -(-categories // LANES)
    seen.numbers, seen.categories, seen.slots = numbers, categories, example.slots


@inline
def _pick(key: np.uint64, pool: int, size: int, picks: NDArray[np.int32]) -> None:
    """Floyd's sampling without replacement."""
    for index in range(size):
        last = pool - size + index
        pick = below(bits_at(key, index), last + 1)
        for earlier in range(index):
            pick = last if picks[earlier] == pick else pick
        picks[index] = pick
