"""The log loss of one example, as every figure and comparison takes it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A class that the model has not seen yet gets probability 0. At this floor such an example costs
# 9.2, which moves the mean of 300 by 0.03: about the standard error of so few. Leaving the example
# out instead would give a model that knows only one class a perfect score.
SMALLEST_PROBABILITY = 1e-4


def log_losses(truth_probability: ArrayLike) -> NDArray[np.float64]:
    """Each example's loss, from the probability that its true class was given. NaN stays NaN."""
    floored = np.maximum(np.asarray(truth_probability, np.float64), SMALLEST_PROBABILITY)
    return 0.0 - np.log(floored)  # Negating would give a sure answer a loss of -0.0.
