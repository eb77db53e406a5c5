"""The records of gradient trees, which lie in the same regions and nodes as Hoeffding trees.

A leaf has a `ClassStats` for each class whose score it moves: with two classes, only the second's.
That is followed by its `Sums`, and then, while the leaf may split, by `Bin`s for its current window
of examples: for each group of numbers one for all values and one for each cut, and for each group
of categories one for all values and one for each slot.
"""

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import CStruct, Flag, Float64, Int32, Int64, UInt64, locator
from levbag_core.compiled.simd import StoredLanes
from levbag_core.inputs.example import Example
from levbag_core.tree.layout import STATS_BYTES, ClassStats


class Sums(CStruct):
    """The sums of gradients and hessians of one class at one leaf, with a decay rate a lane."""

    gradient: StoredLanes
    hessian: StoredLanes
    time: Int64  # examples that the model had trained on when those were last brought up to date
    window_gradient: Float64
    window_hessian: Float64
    window_squares: Float64  # of the gradients, which tell how large a gain mere noise gives


class Bin(CStruct):
    """The sums of gradients and hessians of the values above eight cuts, or equal to a slot."""

    cut: StoredLanes
    gradient: StoredLanes
    hessian: StoredLanes


class Stage(CStruct):
    """One tree's step size and decay rate, and the sums by which they are chosen."""

    slope: StoredLanes  # the recent sum of g v, with v for the tree's value at each decay rate
    curvature: StoredLanes  # and of h v ** 2
    step: Float64  # what its value is multiplied by
    random_state: UInt64
    decay: Int32  # the lane that is served
    is_suspect: Flag  # the error after it has risen since it was reset


class ChainState(CStruct):
    """What all trees of the chain share: their options from `Recipe`, and the labels' age."""

    rates: StoredLanes  # of forgetting, for each example trained on
    learning_rate: Float64
    age: Float64  # the recent mean
    loss: Int32
    fits_steps: Flag


_sums_at, _bin_at = locator(Sums), locator(Bin)
stage_at, chain_state_at = locator(Stage), locator(ChainState)
BARE_BYTES = STATS_BYTES + Sums.dtype.itemsize
STAGE_BYTES = Stage.dtype.itemsize
BIN_BYTES = Bin.dtype.itemsize


@inline
def sums_of(stats: ClassStats) -> Sums:
    return _sums_at(stats, STATS_BYTES)


@inline
def bin_of(stats: ClassStats, index: int) -> Bin:
    return _bin_at(stats, BARE_BYTES + index * BIN_BYTES)


@inline
def binned_size(shape: Example, cuts: int) -> int:
    bins = shape.number_groups * (cuts + 1) + shape.category_groups * (shape.slots + 1)
    return BARE_BYTES + bins * BIN_BYTES
