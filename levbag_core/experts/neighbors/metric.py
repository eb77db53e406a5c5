"""How far apart two examples are, which is itself learned.

    distance = (1 + age) ** recency * the sum over features of relevance * min(gap ** 2, 1)

Each label that comes with its row moves the relevances and the recency down the log loss of the
neighbors' vote, as in neighbourhood components analysis.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp
from levbag_core.compiled.jit import inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.simd import LANES, Lanes, gather, load, minimum, store, sum_lanes
from levbag_core.experts.neighbors.window import BLOCK, Window

_RELEVANCE_RATE, _RECENCY_RATE = 0.7, 0.007
_MOST_RECENCY = 2.0
_RECOVERY = 5e-5  # of each relevance toward 1, for each block, so that none is lost for good


class Metric(NamedTuple):
    """What has been learned of distance."""

    relevance: NDArray[np.float32]  # by feature; 1 on average
    recency: NDArray[np.float64]  # [2]: as it is learned, and as `by_age` has it
    # Twice round the ring, from the latest example's place: the logarithm of 1 + age, less the
    # highest, and the factor for that age.
    log_ages: NDArray[np.float32]
    by_age: NDArray[np.float32]


@inline
def apart(gap: Lanes) -> Lanes:
    """A missing value is as far off as can be."""
    return minimum(gap * gap, 1.0)


@inline
def first_age(window: Window) -> int:
    """Where the window's first place is in `log_ages` and `by_age`."""
    return int(len(window.labels) - (window.seen[0] - 1) % len(window.labels))


@inline
def weigh_ages(metric: Metric) -> None:
    for at in range(0, len(metric.by_age), LANES):
        store(metric.by_age, at, exp(metric.recency[1] * load(metric.log_ages, at)))


@inline
def settle(metric: Metric) -> None:
    """After each block: put the recency to use, and bring the relevances' mean back to 1."""
    if metric.recency[1] != metric.recency[0]:
        metric.recency[1] = metric.recency[0]
        weigh_ages(metric)
    total = 0.0
    for feature in range(len(metric.relevance)):
        total += metric.relevance[feature]
    for feature in range(len(metric.relevance)):
        relevance = metric.relevance[feature] * len(metric.relevance) / total
        metric.relevance[feature] = relevance + _RECOVERY * (1.0 - relevance)


@inline
def learn_recency(metric: Metric, window: Window, places: Lanes, slopes: Lanes) -> None:
    """`slopes` is that of the loss by the logarithm of each neighbor's distance."""
    slope = sum_lanes(slopes * gather(metric.log_ages, first_age(window), places))
    metric.recency[0] = min(max(metric.recency[0] - _RECENCY_RATE * slope, 0.0), _MOST_RECENCY)


@inline
def learn_relevance(
    metric: Metric, window: Window, row: NDArray[np.float32], offsets: Lanes, slopes: Lanes
) -> None:
    """`slopes` is by each neighbor's sum over features, and `offsets` finds it in the points."""
    for feature in range(len(row)):
        keep_rolled()
        if row[feature] == row[feature]:
            gaps = gather(window.points, feature * BLOCK, offsets) - row[feature]
            slope = sum_lanes(slopes * apart(gaps)) * metric.relevance[feature]
            metric.relevance[feature] *= min(max(1.0 - _RELEVANCE_RATE * slope, 0.5), 2.0)
