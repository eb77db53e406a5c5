"""The experts' answers, between an event's prediction and its label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Served(NamedTuple):
    """A table of the experts' answers, and the slot in it of each row of a batch.

    A row that is answered writes to its slot. A late label reads its event's, which an earlier row
    or the caller has filled. So the rows may be cut into batches anywhere.
    """

    answers: NDArray[np.float32]  # [slots, experts, the classes or more]; NaN for no view
    slots: NDArray[np.intp]  # by row
    is_late: NDArray[np.bool_]  # by row

    @classmethod
    def promptly(cls) -> "Served":
        """For any rows, each of which is learned straight after it is answered. It has no slots."""
        return cls(np.empty((0, 0, 0), np.float32), np.empty(0, np.intp), np.empty(0, np.bool_))

    def take(self, rows: NDArray[np.intp] | slice) -> "Served":
        """These rows, with the same table."""
        return Served(self.answers, self.slots[rows], self.is_late[rows])
