"""The words and tags of some rows, as a model takes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tokens(NamedTuple):
    """A sparse matrix. A row's tokens are those from its start to its end, which rows may share."""

    starts: NDArray[np.int32]  # by row
    ends: NDArray[np.int32]
    keys: NDArray[np.uint32]  # by token: a hash of it, and of its feature's name
    values: NDArray[np.float32]  # finite. A row's squares add up to about 1 for each feature.

    @classmethod
    def none(cls, rows: int) -> "Tokens":
        """So many rows with no token."""
        bounds = np.zeros(rows, np.int32)
        return cls(bounds, bounds, np.empty(0, np.uint32), np.empty(0, np.float32))
