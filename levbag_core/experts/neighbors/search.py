"""Finds each row's neighbors, and lets them vote.

Every eighth example of the window falls in the same SIMD lane, and each lane gives its nearest.
That needs no sorting, and votes fall off so steeply with distance that the nearest few decide.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp, log
from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    equal,
    gather,
    lane,
    load,
    maximum_lane,
    minimum,
    sum_lanes,
    where,
)
from levbag_core.experts.neighbors.metric import (
    Metric,
    apart,
    first_age,
    learn_recency,
    learn_relevance,
    settle,
    weigh_ages,
)
from levbag_core.experts.neighbors.window import BLOCK, Window, remember, varies
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.inputs.example import NO_LABEL

_STEEPNESS = 3.0  # A vote is the distance to the power of minus this, and the nearest's is 1.
_SPARE_VOTE = 0.2  # shared among all classes
_MOST_DISORDER = 0.5  # Beyond it the latest labels are no fair sample, and there is no view.
_LEAST_DISTANCE = 1e-7
_LEAST_RELEVANCE = 0.003  # Below it a feature is not worth measuring, though it is still learned.


class Query(NamedTuple):
    """Scratch for one row's search."""

    point: NDArray[np.float32]  # by feature; NaN for one that is missing or doesn't vary
    measured: NDArray[np.uint32]  # the features that count
    lanes: NDArray[np.float32]  # 0 to 7


class Found(NamedTuple):
    """A neighbor in each lane."""

    places: Lanes  # in the window
    distances: Lanes


@entry_point
def run_batch(
    window: Window, metric: Metric, query: Query, batch: ExpertBatch, answers: NDArray[np.float32]
) -> None:
    weigh_ages(metric)
    for row in range(len(batch.labels)):
        label, values = batch.labels[row], batch.rows[row]
        is_fair = window.seen[0] >= LANES and batch.disorder[row] < _MOST_DISORDER
        if batch.is_asked[row] and is_fair:
            count = _place(window, metric, query, values)
            if count > 0:
                found = _search(window, metric, query, count)
                scores = log(found.distances) * -_STEEPNESS
                votes = exp(scores - maximum_lane(scores)) * gather(window.weights, 0, found.places)
                _answer(window, found, votes, answers[row, : batch.classes])
                if label != NO_LABEL:
                    _learn(window, metric, query, found, votes, label)
        if label != NO_LABEL:
            remember(window, values, label, batch.weights[row])
            if window.seen[0] % BLOCK == 0:
                settle(metric)


@inline
def _place(window: Window, metric: Metric, query: Query, row: NDArray[np.float64]) -> int:
    """Fill in the query, and return how many features are to be measured."""
    count = 0
    for feature in range(len(row)):
        is_useful = (not math.isnan(row[feature])) & varies(window, feature)
        value = (row[feature] - window.centres[feature]) * window.scales[feature]
        query.point[feature] = value if is_useful else math.nan
        query.measured[count] = feature
        count += is_useful & (metric.relevance[feature] > _LEAST_RELEVANCE)
    return count


@inline
def _search(window: Window, metric: Metric, query: Query, count: int) -> Found:
    best, ages = Found(broadcast(0.0), broadcast(math.inf)), first_age(window)
    for block in range(len(window.points)):
        points, first = window.points[block], block * BLOCK
        one = two = three = four = broadcast(_LEAST_DISTANCE)
        for index in range(count):
            keep_rolled()
            feature = query.measured[index]
            at, value = feature * BLOCK, broadcast(query.point[feature])
            relevance = broadcast(metric.relevance[feature])
            one += relevance * apart(load(points, at) - value)
            two += relevance * apart(load(points, at + LANES) - value)
            three += relevance * apart(load(points, at + 2 * LANES) - value)
            four += relevance * apart(load(points, at + 3 * LANES) - value)
        best = _nearer(best, one, metric, ages, first)
        best = _nearer(best, two, metric, ages, first + LANES)
        best = _nearer(best, three, metric, ages, first + 2 * LANES)
        best = _nearer(best, four, metric, ages, first + 3 * LANES)
    return Found(best.places + load(query.lanes, 0), best.distances)


@inline
def _nearer(best: Found, sums: Lanes, metric: Metric, ages: int, first: int) -> Found:
    distances = sums * load(metric.by_age, ages + first)
    places = where(distances < best.distances, first, best.places)
    return Found(places, minimum(distances, best.distances))


@inline
def _answer(window: Window, found: Found, votes: Lanes, answer: NDArray[np.float32]) -> None:
    scale = 1.0 / (_SPARE_VOTE + sum_lanes(votes))
    for label in range(len(answer)):
        keep_rolled()
        answer[label] = scale * _SPARE_VOTE / len(answer)
    for at in range(LANES):
        answer[window.labels[np.uint32(lane(found.places, at))]] += scale * lane(votes, at)


@inline
def _learn(
    window: Window, metric: Metric, query: Query, found: Found, votes: Lanes, label: int
) -> None:
    right, offsets, lanes = broadcast(0.0), broadcast(0.0), load(query.lanes, 0)
    for at in range(LANES):
        place = int(np.uint32(lane(found.places, at)))
        is_own = equal(lanes, at)
        right = where(is_own, votes * int(window.labels[place] == label), right)
        offset = place // BLOCK * len(query.point) * BLOCK + place % BLOCK
        offsets = where(is_own, offset, offsets)
    total = sum_lanes(votes) + TINY
    share = sum_lanes(right) / total
    if 0.0 < share < 0.99:  # Otherwise they agree, and no distance would do better.
        slopes = (right - share * votes) / (total * (share + 0.05))
        sums = found.distances / gather(metric.by_age, first_age(window), found.places)
        learn_recency(metric, window, found.places, slopes)
        learn_relevance(metric, window, query.point, offsets, slopes / sums)
