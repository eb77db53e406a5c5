"""What `Model` asks of an engine."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts
from levbag_core.engines.shared import RowBatch, SharedState


class Engine(Protocol):
    """A kind of learner: it holds what it has learned, and runs batches of rows through it.

    Its state must depend only on the labeled rows, in order, and not on where batches are cut.
    """

    def run(self, shared: SharedState, batch: RowBatch) -> int:
        """Predict and then learn each row, and write the answers to `batch`.

        Returns ALL_VALID, or, having changed nothing, the first row with a bad label or weight.
        """

    def add_class(self, classes: int) -> None:
        """Called when the model gains a class, with how many it now has."""

    def latest_answers(self) -> NDArray[np.float32]:
        """[members, classes, RUN_LENGTH]: each member's probabilities in the latest run."""

    def column_gains(self, columns: int) -> NDArray[np.float64]:
        """How much each column of an `Example` matters, in any unit."""

    def parts(self) -> Parts:
        """Views of all that it has learned, to export or to restore into. The names are stored."""
