"""The network's arrays.

Each token has a row of weights: what it adds to each hidden unit, then to each class's score, and
then the sum of its squared gradients, by which AdaGrad sets its rate. Row 0 is the bias. Each
feature has the next `SLOTS` rows: one for a missing value, and one for each knot of a number or for
each of a category's first values. The rows of the categories' later values come last.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, locator
from levbag_core.compiled.simd import LANES
from levbag_core.experts.network.index import RowIndex

HIDDEN = 4 * LANES
KNOTS = 16
SLOTS = 1 + KNOTS
MOST_SQUARES = 1e4  # AdaGrad's sums stop here, so that its rates can still follow drift.


class Weights(NamedTuple):
    """All that gradients change."""

    rows: NDArray[np.float32]  # [tokens, HIDDEN + width + LANES]
    later_values: RowIndex
    outputs: NDArray[np.float32]  # [width, HIDDEN + LANES]: from the hidden units to each class
    words: NDArray[np.float32]  # [words, width + LANES]: they go straight to the classes' scores
    word_index: RowIndex


class Knots(NamedTuple):
    """For each number, the quantiles between which its values are shared."""

    places: NDArray[np.float64]  # [features, KNOTS], rising; infinite after the last
    seen: NDArray[np.int64]  # by feature: values learned
    due: NDArray[np.int64]  # how many, when its knots are next to move


class Counts(CStruct):
    """How far the network and its sample have come."""

    seen: Int64  # examples
    held: Int64  # in the sample
    replays_due: Float64
    shared_words: Int64  # how many rows of words there were when they first ran out, or 0


counts_at = locator(Counts)


class Replay(NamedTuple):
    """A uniform sample of all examples so far."""

    counts: Bytes  # one `Counts`
    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]
    word_scores: NDArray[np.float32]  # [examples, width]: what their words added at the time


class Scratch(NamedTuple):
    """One example on its way through the network."""

    offsets: NDArray[np.int64]  # of its tokens' rows, in floats
    shares: NDArray[np.float32]  # by token
    hidden: NDArray[np.float32]
    word_scores: NDArray[np.float32]
    chances: NDArray[np.float32]  # by class: the answer, and then the error
    values: NDArray[np.float64]  # for sorting
    old_rows: NDArray[np.float32]  # [KNOTS, a row]
    old_places: NDArray[np.float64]


class State(NamedTuple):
    """The network, as kernels take it."""

    is_category: NDArray[np.bool_]
    key: np.uint64  # of its random numbers
    weights: Weights
    knots: Knots
    replay: Replay
    scratch: Scratch
