"""Sorting in place, as kernels can't call NumPy's, which allocates."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import kernel

_GAPS = (701, 301, 132, 57, 23, 10, 4, 1)  # Ciura's


@kernel
def sort(values: NDArray[np.float64]) -> None:
    """Shell's sort, for up to a few thousand values, none of which is NaN."""
    for gap in _GAPS:
        for end in range(gap, len(values)):
            value, at = values[end], end
            while at >= gap and values[at - gap] > value:
                values[at] = values[at - gap]
                at -= gap
            values[at] = value
