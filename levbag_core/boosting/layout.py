"""The records of gradient trees, which lie in the same regions and nodes as Hoeffding trees.

A leaf has a tally for each class whose score it moves: with two classes, only the second's. The
tally is followed by its `Sums`, and then, while the leaf may split, by `Bin`s for its current
window of examples: for each group of numbers one for all values and one for each cut, and for each
group of categories one for all values and one for each slot.
"""

from levbag_core.compiled.jit import inline
from levbag_core.compiled.lanes import StoredLanes
from levbag_core.compiled.records import Flag, Float64, Int32, Int64, Record, UInt64, locator
from levbag_core.inputs.example import Example
from levbag_core.tree.layout import TALLY_BYTES, Tally


class Sums(Record):
    """G and H of one class at one leaf. Each lane forgets at its own pace: see `pacing`."""

    gradient: StoredLanes
    hessian: StoredLanes
    time: Int64  # examples taught to the model when those were last brought up to date
    window_gradient: Float64
    window_hessian: Float64
    window_squares: Float64  # of the gradients, which tell how large a gain mere noise gives


class Bin(Record):
    """G and H of the values above eight cuts, or equal to a slot."""

    cut: StoredLanes
    gradient: StoredLanes
    hessian: StoredLanes


class Stage(Record):
    """One tree's place in the sum. With v for its value at each pace:"""

    slope: StoredLanes  # the recent sum of g v
    curvature: StoredLanes  # and of h v ** 2
    step: Float64  # what its value is multiplied by
    random_state: UInt64
    pace: Int32  # the lane that is served
    is_suspect: Flag  # the error after it has risen since it was planted


class Plan(Record):
    """The choices of `Recipe` that the whole sum acts on, and the labels' age."""

    rates: StoredLanes  # of forgetting, for each example taught
    learning_rate: Float64
    age: Float64  # the recent mean
    loss: Int32
    fits_steps: Flag


_sums_at, _bin_at = locator(Sums), locator(Bin)
stage_at, plan_at = locator(Stage), locator(Plan)
BARE_BYTES = TALLY_BYTES + Sums.dtype.itemsize
STAGE_BYTES = Stage.dtype.itemsize
BIN_BYTES = Bin.dtype.itemsize


@inline
def sums_of(tally: Tally) -> Sums:
    return _sums_at(tally, TALLY_BYTES)


@inline
def bin_of(tally: Tally, index: int) -> Bin:
    return _bin_at(tally, BARE_BYTES + index * BIN_BYTES)


@inline
def binned_size(shape: Example, cuts: int) -> int:
    bins = shape.number_groups * (cuts + 1) + shape.category_groups * (shape.slots + 1)
    return BARE_BYTES + bins * BIN_BYTES
