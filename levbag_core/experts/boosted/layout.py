"""The arrays of the boosted trees.

A tree is complete, and laid out as a heap: the root is node 1, and the children of node n are 2n
and 2n + 1. A node's mask has a bit for each bin, which is set if that bin goes right. So one rule
serves numbers, categories and missing values, and a node that does not split has a mask of 0.

A fit keeps the features and classes that it began with. Its flat arrays are laid out by those, so
that it can go on after the expert is widened.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import Bytes, CStruct, Int64, locator

BINS = 64
DEPTH = 6
LEAVES = 1 << DEPTH
TREES = 96
FORESTS = 3  # one that is being fitted, and the latest that answer together
COLUMNS = 32  # the most features that one tree looks at

IDLE, FINDING_EDGES, BINNING, BOOSTING = range(4)


@inline
def goes_right(mask: np.uint64, place: int) -> np.uint64:
    return (mask >> np.uint64(place & (BINS - 1))) & np.uint64(1)


class Progress(CStruct):
    """The expert's counters."""

    labels: Int64
    held: Int64  # examples in the sample
    fresh: Int64  # examples that have entered it since the last fit began
    fits: Int64  # finished
    stage: Int64
    held_at_start: Int64  # of the last fit
    debt: Int64  # work that has been done, and that later labels must pay for
    edged: Int64  # features that have their edges
    varied: Int64  # those of them with more than one value
    binned: Int64  # examples that the fit has copied


class ForestSize(CStruct):
    """How much of a forest's arrays is in use."""

    features: Int64
    width: Int64  # floats in a leaf
    trees: Int64
    planned: Int64  # trees, once it is finished


progress_at = locator(Progress)
size_at = locator(ForestSize)


class Sample(NamedTuple):
    """Examples from the past, in random order."""

    rows: NDArray[np.float32]  # NaN is missing
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]
    held: NDArray[np.int64]  # by class
    seen: NDArray[np.float64]  # by class: the labels that those stand for


class Forest(NamedTuple):
    """The result of one fit."""

    size: Bytes  # a `ForestSize`
    edges: NDArray[np.float32]  # [features, BINS]: rising, then infinite; a category's are codes
    priors: NDArray[np.float32]  # by class: its true share, or 0 if the fit had none of it
    features: NDArray[np.uint16]  # [trees, LEAVES], by node
    masks: NDArray[np.uint64]  # the same
    rates: NDArray[np.float32]  # [trees, LEAVES], by leaf: its step for each unit of error
    values: NDArray[np.float32]  # flat [trees, LEAVES, width]: what a leaf adds to each score


class Fit(NamedTuple):
    """The copy of the sample that a fit works on."""

    varied: NDArray[np.uint16]  # the features that are worth a look
    bins: NDArray[np.uint8]  # flat [examples, features]
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]
    chances: NDArray[np.float32]  # flat [examples, width]: by the trees so far


class Grower(NamedTuple):
    """Scratch for growing one tree. A column is one of the features that it looks at."""

    columns: NDArray[np.uint16]  # each one's feature
    orders: NDArray[np.uint8]  # [COLUMNS, BINS]: each one's bins, in the order that cuts divide
    keys: NDArray[np.float64]  # for sorting
    gradients: NDArray[np.float32]  # flat [examples, 2]: each with its hessian
    examples: NDArray[np.uint32]  # [2, examples]: a node's are a range of row `depth % 2`
    pending: NDArray[np.int64]  # [DEPTH, 4]: a stack of node, depth, start and end
    histograms: NDArray[np.float32]  # one for each pending node


class Scratch(NamedTuple):
    """What is needed only within one step."""

    values: NDArray[np.float64]  # [2, many]: a feature's values, and how often each occurs
    row: NDArray[np.float32]
    bins: NDArray[np.uint8]  # of `row`
    scores: NDArray[np.float32]  # by class
    nodes: NDArray[np.uint8]  # the node that each example has reached, or a row in each tree
    sums: NDArray[np.float32]  # [3, flat [LEAVES, width]]


class State(NamedTuple):
    """The expert, as kernels take it."""

    is_category: NDArray[np.bool_]
    key: np.uint64  # of its random numbers
    progress: Bytes  # a `Progress`
    sample: Sample
    forests: tuple[Forest, ...]  # fit number n is at n % FORESTS
    fit: Fit
    grower: Grower
    scratch: Scratch
