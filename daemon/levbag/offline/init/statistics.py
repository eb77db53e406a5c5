"""The few measures that the rules rest on."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]  # -1 where there is no value

# Narrow at both ends, where a rare class often sits.
_BIN_EDGES = (0.001, 0.01, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.98, 0.99, 0.995, 0.999)
_PRIOR_ROWS = (0.1, 1, 10, 100, 1000)
_MOST_CELLS = 1 << 22


def binned(numbers: Floats) -> Codes:
    """Each number's bin by rank. A value that is a bin's edge, as 0 often is, has its own."""
    is_known = np.isfinite(numbers)
    if not is_known.any():
        return np.full(len(numbers), -1)
    edges = np.unique(np.quantile(numbers[is_known], _BIN_EDGES, method="lower"))
    bins = np.searchsorted(edges, numbers, "left") + np.searchsorted(edges, numbers, "right")
    return np.where(is_known, bins, -1)


def explained(groups: Codes, classes: Codes) -> float:
    """The share of the labels' entropy that goes when each row's group is known, from 0 to 1.

    Each row is predicted from the others of its group, so many small groups gain nothing by chance.
    """
    groups, classes = groups[classes >= 0] + 1, classes[classes >= 0]
    if (whole := entropy(classes)) == 0:
        return 0.0
    cells = groups * (classes.max() + 1) + classes
    if cells.max() > _MOST_CELLS:
        cells = np.unique(cells, return_inverse=True)[1]
    alike, peers = np.bincount(cells)[cells] - 1, np.bincount(groups)[groups] - 1
    prior = np.bincount(classes)[classes] / len(classes)
    left = min(-np.log((alike + rows * prior) / (peers + rows)).sum() for rows in _PRIOR_ROWS)
    return max(0.0, 1 - float(left) / whole)


def entropy(classes: Codes) -> float:
    """Of all the labels together, in nats."""
    counts = np.bincount(classes[classes >= 0])
    counts = counts[counts > 0]
    return float((counts * np.log(counts.sum() / counts)).sum())


def ranks(numbers: Floats | Codes) -> Floats:
    """From 0 to 1. Equal numbers share a rank."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(numbers))


def correlation(one: Floats | Codes, other: Floats | Codes) -> float:
    """Spearman's, over the rows that have both. It is 0 where either is constant."""
    has_both = np.isfinite(one) & np.isfinite(other)
    if has_both.sum() < 3:
        return 0.0
    first, second = ranks(one[has_both]) - 0.5, ranks(other[has_both]) - 0.5
    spread = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / spread) if spread else 0.0


def orderliness(numbers: Floats) -> float:
    """1 if they only rise or only fall from row to row, and about 0 in a random order."""
    steps = np.sign(np.diff(numbers[np.isfinite(numbers)]))
    return abs(float(steps.sum())) / max(int(np.count_nonzero(steps)), 1)
