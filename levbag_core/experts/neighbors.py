"""The expert `neighbors`: a vote of the nearest recent examples, for classes that come in runs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline, kernel
from levbag_core.compiled.simd import (
    LANES,
    broadcast,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    store,
)
from levbag_core.compiled.sorting import sort
from levbag_core.experts.protocol import Arrays, ExpertBatch, Shape
from levbag_core.inputs.example import NO_LABEL
from levbag_core.inputs.numbers import LARGEST_NUMBER

# window, nearest, number cap, category cost, age penalty, smoothing, power, tail
TUNE = np.array([512, 5, 4.0, 1.0, 0.0, 0.5, 0.0, 0.1])
_BLOCK = 4 * LANES  # examples that are measured at once
_SCALE_PERIOD = 32  # labels between two features' new scales
_SCALE_SAMPLE = 64


class Window(NamedTuple):
    """The latest examples, in a ring, and scratch for a search among them."""

    counts: NDArray[np.int64]  # one: the examples so far
    is_category: NDArray[np.bool_]
    values: NDArray[np.float64]  # [features, size]; NaN is missing
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]
    scales: NDArray[np.float64]  # [features, 2]: each one's centre, and one over its spread
    points: NDArray[np.float32]  # `values` by `scales`
    query: NDArray[np.float32]  # [2, features]: a row's point, and the most that each may add
    columns: NDArray[np.int32]  # the features that the query has
    distances: NDArray[np.float32]
    nearest: NDArray[np.int32]
    sample: NDArray[np.float64]
    tune: NDArray[np.float64]


class Neighbors:
    """Keeps as many of the latest examples as fit, up to a fixed number."""

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        features = len(shape.is_category)
        room = (shape.max_bytes - 8 - 16 * features) // (12 * features + 8)
        size = max(min(room, int(TUNE[0])), 0) // _BLOCK * _BLOCK
        self._window = window = Window(
            counts=np.zeros(1, np.int64),
            is_category=shape.is_category,
            values=np.full((features, size), np.nan),
            labels=np.zeros(size, np.int32),
            weights=np.zeros(size, np.float32),
            scales=np.zeros((features if size else 0, 2)),
            points=np.full((features, size), np.nan, np.float32),
            query=np.empty((2, features), np.float32),
            columns=np.empty(features, np.int32),
            distances=np.empty(size, np.float32),
            nearest=np.empty(int(TUNE[1]), np.int32),
            sample=np.empty(_SCALE_SAMPLE),
            tune=TUNE,
        )
        if learned and size and (held := len(learned["labels"])):
            # Oldest first, as a smaller ring keeps the latest.
            count, known = int(learned["count"][0]), len(learned["values"])
            kept = np.arange(count - min(held, size), count)
            window.counts[0] = count
            window.values[:known, kept % size] = learned["values"][:, kept % held]
            window.labels[kept % size] = learned["labels"][kept % held]
            window.weights[kept % size] = learned["weights"][kept % held]
            window.scales[:known] = learned["scales"]
        if size:
            window.scales[shape.is_category] = 0.0, 16.0
            with np.errstate(over="ignore"):
                window.points[:] = (window.values - window.scales[:, :1]) * window.scales[:, 1:]

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        if self._window.values.size:
            _run(self._window, batch, answers)

    def arrays(self) -> Arrays:
        window = self._window
        held = min(int(window.counts[0]), len(window.labels))
        return {
            "count": window.counts,
            "values": window.values[:, :held],
            "labels": window.labels[:held],
            "weights": window.weights[:held],
            "scales": window.scales,
        }


@entry_point
def _run(window: Window, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
    for row in range(len(batch.labels)):
        if batch.is_asked[row] and window.counts[0] >= _BLOCK:
            features = _place_query(window, batch.rows[row])
            if features > 0:
                found = _find_nearest(window, _measure(window, features))
                _vote(window, found, answers[row, : batch.classes])
        if batch.labels[row] != NO_LABEL:
            _remember(window, batch.rows[row], batch.labels[row], batch.weights[row])


@inline
def _place_query(window: Window, row: NDArray[np.float64]) -> int:
    """Returns how many of the row's features can tell examples apart."""
    count = 0
    for feature in range(len(row)):
        centre, scale = window.scales[feature, 0], window.scales[feature, 1]
        window.columns[count] = feature
        window.query[0, count] = (row[feature] - centre) * scale
        window.query[1, count] = window.tune[3] if window.is_category[feature] else window.tune[2]
        count += abs(row[feature]) < LARGEST_NUMBER and scale > 0.0
    return count


@inline
def _measure(window: Window, features: int) -> float:
    """Fill in `distances`, and return one that enough examples are within."""
    size, points, least = len(window.labels), window.points, broadcast(math.inf)
    latest = (window.counts[0] - 1) % size
    for first in range(0, size, _BLOCK):
        one = two = three = four = broadcast(0.0)
        for index in range(features):
            at = window.columns[index] * size + first
            value, most = broadcast(window.query[0, index]), broadcast(window.query[1, index])
            gap = load(points, at) - value
            one += minimum(gap * gap, most)
            gap = load(points, at + LANES) - value
            two += minimum(gap * gap, most)
            gap = load(points, at + 2 * LANES) - value
            three += minimum(gap * gap, most)
            gap = load(points, at + 3 * LANES) - value
            four += minimum(gap * gap, most)
        store(window.distances, first, one)
        store(window.distances, first + LANES, two)
        store(window.distances, first + 2 * LANES, three)
        store(window.distances, first + 3 * LANES, four)
    for at in range(size):
        age = latest - at + (size if at > latest else 0)
        factor = (age + 1.0) ** window.tune[4] if window.tune[4] else 1.0
        far = (window.distances[at] + 1e-6) * factor + age * 1e-9
        window.distances[at] = far if window.weights[at] > 0.0 else math.inf
    for first in range(0, size, LANES):
        least = minimum(load(window.distances, first), least)
    return math.inf


@inline
def _find_nearest(window: Window, within: float) -> int:
    nearest, distances, found = window.nearest, window.distances, 0
    for first in range(0, len(distances), LANES):
        bits = lane_bits(load(distances, first) < within)
        while bits:
            example = first + lowest_bit(bits)
            bits &= bits - 1
            if distances[example] < within:
                found = min(found + 1, len(nearest))
                place = found - 1
                while place > 0 and distances[nearest[place - 1]] > distances[example]:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = example
                if found == len(nearest):
                    within = distances[nearest[found - 1]]
    return found


@inline
def _vote(window: Window, found: int, answer: NDArray[np.float32]) -> None:
    total = window.tune[5]
    for label in range(len(answer)):
        answer[label] = window.tune[5] / len(answer)
    for place in range(found):
        example = window.nearest[place]
        closeness = window.distances[window.nearest[0]] / window.distances[example]
        vote = window.weights[example] * closeness ** window.tune[6]
        answer[window.labels[example]] += vote
        total += vote
    for label in range(len(answer)):
        answer[label] /= total


@inline
def _remember(window: Window, row: NDArray[np.float64], label: int, weight: float) -> None:
    at = window.counts[0] % len(window.labels)
    window.counts[0] += 1
    window.labels[at], window.weights[at] = label, weight
    for feature in range(len(row)):
        value = row[feature] if abs(row[feature]) < LARGEST_NUMBER else math.nan
        window.values[feature, at] = value
        window.points[feature, at] = (value - window.scales[feature, 0]) * window.scales[feature, 1]
    count = window.counts[0]
    if count % _SCALE_PERIOD == 0:
        for feature in range(len(row)):
            is_due = count <= 4 * _SCALE_PERIOD or (count // _SCALE_PERIOD + feature) % 16 == 0
            if is_due and not window.is_category[feature]:
                _rescale(window, feature)


@kernel
def _rescale(window: Window, feature: int) -> None:
    """By quantiles of the values in the window, so that outliers don't flatten the rest."""
    values, sample, count = window.values[feature], window.sample, 0
    held = min(window.counts[0], len(values))
    for at in range(0, held, -(-held // _SCALE_SAMPLE)):
        sample[count] = values[at]
        count += not math.isnan(values[at])
    sort(sample[:count])
    if count < 2 or sample[0] == sample[count - 1]:
        return
    tail = int(window.tune[7] * count)
    spread = sample[count - 1 - tail] - sample[tail]
    spread = spread if spread > 0.0 else sample[count - 1] - sample[0]
    centre, scale = sample[count // 2], 1.0 / max(spread, 1.0 / LARGEST_NUMBER)
    window.scales[feature, 0], window.scales[feature, 1] = centre, scale
    for at in range(len(values)):
        window.points[feature, at] = (values[at] - centre) * scale
