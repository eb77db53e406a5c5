"""What stacking asks of an expert."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from levbag_core.tokens import Tokens

Arrays = Mapping[str, NDArray[Any]]


class Shape(NamedTuple):
    """What an expert is built for. Features and classes are only ever added, at the end."""

    is_category: NDArray[np.bool_]  # by feature
    width: int  # room for classes: a multiple of LANES
    max_bytes: int  # for all that it holds


class ExpertBatch(NamedTuple):
    """Rows to answer and then learn, in order."""

    rows: NDArray[np.float64]  # NaN is missing. The rest fit a float32, or are categories' codes.
    tokens: Tokens
    labels: NDArray[np.int32]  # NO_LABEL for a row that is not to be learned
    weights: NDArray[np.float32]  # above 0 where there is a label, and usually near 1
    is_asked: NDArray[np.bool_]  # False for a row that was answered some labels before its own
    classes: int
    disorder: NDArray[np.float32]  # by row: 0 while labels come in the order of their rows, to 1


class Expert(Protocol):
    """A learner whose state depends only on the labeled rows, in order.

    It never refuses a shape. With too little memory it keeps less, or has no view.
    """

    lacks_room: bool  # Its memory can't hold so many features and classes, so it answers no row.

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        """`learned` is empty, or the `arrays` of one with this shape or with an earlier one.

        This is how an expert is restored, widened and given other memory. It copies what it keeps.
        Widening in two steps must give the same as in one.
        """

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        """Write each asked row's probabilities to float32[rows, width], before learning the row.

        `answers` starts as NaN, which a row keeps if the expert has no view of it.
        """

    def arrays(self) -> Arrays:
        """Views of all that it has learned, and of nothing else. The names are stored."""
