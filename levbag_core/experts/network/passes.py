"""One example's way through the network: forward to its answer, and back with its error."""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp
from levbag_core.compiled.jit import inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import floats_at
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    maximum_lane,
    store,
    sum_lanes,
    where,
)
from levbag_core.experts.network.index import UNKNOWN, find_row
from levbag_core.experts.network.knots import locate
from levbag_core.experts.network.layout import HIDDEN, KNOTS, MOST_SQUARES, SLOTS, State
from levbag_core.inputs.categories import CODES

_DIRECT_RATE, _HIDDEN_RATE, _OUTPUT_RATE = 0.04, 0.25, 0.03
_LEAST_ERROR = 1e-8  # squared. A smaller one is not worth a step.
# As float32, so that no sum with them is a float64.
_ONE, _MOST_SQUARES = cast(float, np.float32(1.0)), cast(float, np.float32(MOST_SQUARES))

Units = tuple[Lanes, Lanes, Lanes, Lanes]  # a value for each hidden unit, in registers


@inline
def find_tokens(state: State, row: NDArray[np.float64], may_add: bool) -> int:
    """Put a row's tokens in the scratch, and return how many there are."""
    offsets, shares, weights = state.scratch.offsets, state.scratch.shares, state.weights
    stride, count = weights.rows.shape[1], 1
    offsets[0], shares[0] = 0, 1.0
    for feature in range(len(row)):
        value, token = row[feature], 1 + feature * SLOTS
        shares[count] = 1.0
        if not state.is_category[feature]:
            if not math.isnan(value):
                knot, share = locate(state.knots.places[feature], value)
                offsets[count], shares[count] = (token + 2 + knot) * stride, share
                count += share > 0.0
                token, shares[count] = token + 1 + knot, 1.0 - share
        elif value < KNOTS:
            token += 1 + int(value)
        elif value >= KNOTS:
            key = np.uint32(feature * CODES + int(value))
            later = find_row(weights.later_values, key, may_add)
            if later == UNKNOWN:
                continue
            token = 1 + len(row) * SLOTS + later
        offsets[count] = token * stride
        count += 1
    return count


@inline
def forward(state: State, tokens: int, word_scores: NDArray[np.float32], classes: int) -> None:
    """Put the hidden units' values and the classes' probabilities in the scratch."""
    rows, scratch, chances = state.weights.rows, state.scratch, state.scratch.chances
    hidden, direct = _zeros(), load(word_scores, 0)
    for token in range(tokens):
        keep_rolled()
        at, share = scratch.offsets[token], broadcast(scratch.shares[token])
        hidden = _plus(hidden, share, _load(rows, at))
        direct += share * load(rows, at + HIDDEN)
    store(chances, 0, direct)
    for first in range(LANES, len(chances), LANES):
        direct = load(word_scores, first)
        for token in range(tokens):
            keep_rolled()
            direct += scratch.shares[token] * load(rows, scratch.offsets[token] + HIDDEN + first)
        store(chances, first, direct)
    hidden = (
        maximum(hidden[0], 0.0),
        maximum(hidden[1], 0.0),
        maximum(hidden[2], 0.0),
        maximum(hidden[3], 0.0),
    )
    _store(scratch.hidden, 0, hidden)
    for label in range(classes):
        keep_rolled()
        chances[label] += _dot(hidden, _load(state.weights.outputs[label], 0))
    for label in range(classes, len(chances)):
        keep_rolled()
        chances[label] = -math.inf
    _softmax(chances)


@inline
def backward(
    state: State, tokens: int, label: int, weight: float, pace: float, classes: int
) -> float:
    """Take a step of AdaGrad. Leaves the classes' errors in the scratch, and returns their size."""
    rows, scratch, errors = state.weights.rows, state.scratch, state.scratch.chances
    errors[label] -= 1.0
    squares = broadcast(0.0)
    for first in range(0, len(errors), LANES):
        keep_rolled()
        error = load(errors, first) * -weight
        store(errors, first, error)
        squares += error * error
    size = sum_lanes(squares)
    if size < _LEAST_ERROR:
        return 0.0
    hidden, blame = _load(scratch.hidden, 0), _zeros()
    activity = _dot(hidden, hidden) / HIDDEN
    for other in range(classes):
        keep_rolled()
        outputs = state.weights.outputs[other]
        before = _load(outputs, 0)
        blame = _plus(blame, broadcast(errors[other]), before)
        outputs[HIDDEN] = min(outputs[HIDDEN] + errors[other] ** 2 * activity, MOST_SQUARES)
        step = pace * _OUTPUT_RATE * errors[other] / math.sqrt(outputs[HIDDEN] + 1.0)
        _store(outputs, 0, _plus(before, broadcast(step), hidden))
    scale = _HIDDEN_RATE / _DIRECT_RATE
    blame = (
        where(hidden[0] > 0.0, blame[0] * scale, 0.0),
        where(hidden[1] > 0.0, blame[1] * scale, 0.0),
        where(hidden[2] > 0.0, blame[2] * scale, 0.0),
        where(hidden[3] > 0.0, blame[3] * scale, 0.0),
    )
    rate = broadcast(pace * _DIRECT_RATE)
    flat, last = floats_at(rows, 0), HIDDEN + len(errors)
    for token in range(tokens):
        keep_rolled()
        at, share = scratch.offsets[token], scratch.shares[token]
        flat[at + last] = past = min(flat[at + last] + share * share * size, _MOST_SQUARES)
        stride = rate * share / broadcast(math.sqrt(past + _ONE))
        _store(rows, at, _plus(_load(rows, at), stride, blame))
        for first in range(0, len(errors), LANES):
            keep_rolled()
            direct = at + HIDDEN + first
            store(rows, direct, load(rows, direct) + stride * load(errors, first))
    return size


@inline
def _softmax(scores: NDArray[np.float32]) -> None:
    highest, total = broadcast(-math.inf), broadcast(0.0)
    for first in range(0, len(scores), LANES):
        keep_rolled()
        highest = maximum(load(scores, first), highest)
    best = maximum_lane(highest)
    for first in range(0, len(scores), LANES):
        keep_rolled()
        score = load(scores, first) - best
        chance = where(score > -math.inf, exp(maximum(score, -20.0)), 0.0)
        store(scores, first, chance)
        total += chance
    scale = 1.0 / broadcast(sum_lanes(total))
    for first in range(0, len(scores), LANES):
        keep_rolled()
        store(scores, first, scale * load(scores, first))


@inline
def _zeros() -> Units:
    return broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0)


@inline
def _load(floats: object, at: int) -> Units:
    return (
        load(floats, at),
        load(floats, at + LANES),
        load(floats, at + 2 * LANES),
        load(floats, at + 3 * LANES),
    )


@inline
def _store(floats: object, at: int, units: Units) -> None:
    store(floats, at, units[0])
    store(floats, at + LANES, units[1])
    store(floats, at + 2 * LANES, units[2])
    store(floats, at + 3 * LANES, units[3])


@inline
def _plus(units: Units, factor: Lanes, other: Units) -> Units:
    return (
        units[0] + factor * other[0],
        units[1] + factor * other[1],
        units[2] + factor * other[2],
        units[3] + factor * other[3],
    )


@inline
def _dot(one: Units, other: Units) -> float:
    return sum_lanes(
        one[0] * other[0] + one[1] * other[1] + (one[2] * other[2] + one[3] * other[3])
    )
