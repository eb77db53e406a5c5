"""How well scores rank two classes, from each class's count at each score, in ascending order."""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

# A stream of any length is ranked in bins of equal width in log odds, which keeps rare classes'
# small probabilities apart.
BINS = 8191
_WIDEST_LOG_ODDS = 28.0
_DIGITS = 12  # Rounding to these makes 1 - (1 - p) tie with p.


def exact_counts(truth: NDArray[np.int32], probability: NDArray[np.float64]) -> Counts:
    """int64[2, distinct scores], from the probability that each example's true class was given."""
    levels, ranks = np.unique(_scores(truth, probability), return_inverse=True)
    return _count(truth, ranks, len(levels))


def binned_counts(truth: NDArray[np.int32], probability: NDArray[np.float64]) -> Counts:
    """int64[2, BINS], from the same."""
    scores = np.clip(_scores(truth, probability), 10.0**-_DIGITS, 1 - 10.0**-_DIGITS)
    log_odds = np.log(scores / (1 - scores))
    return _count(truth, ((log_odds / _WIDEST_LOG_ODDS + 1) * (BINS / 2)).astype(np.intp), BINS)


def roc_auc(counts: Counts) -> float:
    """The chance that an example of class 1 outranks one of class 0. A tie counts half."""
    zeros, ones = counts.astype(np.float64)
    return float((ones * (np.cumsum(zeros) - zeros / 2)).sum() / (zeros.sum() * ones.sum()))


def average_precision(counts: Counts, positive: int | None) -> float:
    """The mean precision at each positive. Unless told, the rarer class is positive, or else 1."""
    zeros, ones = counts
    is_one = ones.sum() <= zeros.sum() if positive is None else positive == 1
    positives, negatives = (ones[::-1], zeros[::-1]) if is_one else (zeros, ones)
    precision = np.cumsum(positives) / np.maximum(np.cumsum(positives + negatives), 1)
    return float((positives * precision).sum() / positives.sum())


def _scores(truth: NDArray[np.int32], probability: NDArray[np.float64]) -> NDArray[np.float64]:
    of_class_1: NDArray[np.float64] = np.where(truth == 1, probability, 1 - probability)
    return of_class_1.round(_DIGITS)


def _count(truth: NDArray[np.int32], ranks: NDArray[np.intp], levels: int) -> Counts:
    return np.bincount((truth == 1) * levels + ranks, minlength=2 * levels).reshape(2, levels)
