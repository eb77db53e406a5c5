"""The latest examples, in a ring, with each number scaled by its spread among them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.simd import LANES
from levbag_core.compiled.sorting import sort
from levbag_core.inputs.numbers import LARGEST_NUMBER

BLOCK = 4 * LANES  # examples that are measured at once. The ring's size is a multiple of it.
SORTED_VALUES = 32
CATEGORY_SCALE = 1.0  # Any two codes are then as far apart as can be.
_FIRST_BLOCKS = 4  # Each of these scales every number anew. Later ones take turns.
_TURNS = 16
_WIDEST = 100.0  # times the spread of the middle half of the values


class Window(NamedTuple):
    """Example n is at place n % size."""

    seen: NDArray[np.int64]  # one: the examples so far
    is_category: NDArray[np.bool_]
    values: NDArray[np.float64]  # [size, features]; NaN is missing
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]  # 0 for an empty place
    changed: NDArray[np.int64]  # by feature: the last example whose value was not the one before
    centres: NDArray[np.float64]
    scales: NDArray[np.float64]  # one over the spread, or 0 while a number has been constant
    points: NDArray[np.float32]  # [blocks, features, BLOCK]: (values - centres) * scales
    sample: NDArray[np.float64]  # scratch


@inline
def remember(window: Window, row: NDArray[np.float64], label: int, weight: float) -> None:
    """Put an example in the place of the oldest."""
    seen, size = window.seen[0], len(window.labels)
    at = seen % size
    values, before, points = window.values[at], window.values[at - 1], window.points[at // BLOCK]
    window.labels[at], window.weights[at] = label, weight
    for feature in range(len(row)):
        value = values[feature] = row[feature]
        window.changed[feature] = window.changed[feature] if value == before[feature] else seen
        points[feature, at % BLOCK] = (value - window.centres[feature]) * window.scales[feature]
    window.seen[0] += 1
    if window.seen[0] % BLOCK == 0:
        blocks = window.seen[0] // BLOCK
        for feature in range(len(row)):
            is_due = blocks <= _FIRST_BLOCKS or (blocks + feature) % _TURNS == 0
            if is_due and not window.is_category[feature]:
                _rescale(window, feature)


@inline
def varies(window: Window, feature: int) -> bool:
    """Whether a feature can tell the examples apart."""
    has_changed = window.changed[feature] > window.seen[0] - len(window.labels)
    return bool(has_changed & (window.scales[feature] > 0.0))


@kernel
def _rescale(window: Window, feature: int) -> None:
    """By a sample of the values less its extremes, so that an outlier doesn't flatten the rest."""
    values, sample, count = window.values[:, feature], window.sample, 0
    held = min(window.seen[0], len(values))
    for at in range(0, held, -(-held // len(sample))):
        sample[count] = values[at]
        count += not math.isnan(values[at])
    sort(sample[:count])
    if count < 2 or sample[0] == sample[count - 1]:
        return
    spread = sample[count - 2] - sample[1]
    spread = spread if spread > 0.0 else sample[count - 1] - sample[0]
    middle_half = sample[count - 1 - count // 4] - sample[count // 4]
    spread = min(spread, _WIDEST * middle_half) if middle_half > 0.0 else spread
    if window.scales[feature] > 0.0:  # One sample is noisy, so it counts for half.
        spread = math.sqrt(spread / window.scales[feature])
    centre, scale = sample[count // 2], 1.0 / max(spread, 1.0 / LARGEST_NUMBER)
    window.centres[feature], window.scales[feature] = centre, scale
    for block in range(len(window.points)):
        for at in range(BLOCK):
            window.points[block, feature, at] = (values[block * BLOCK + at] - centre) * scale
