"""A number's knots, which follow the quantiles of the replay sample.

A value is shared between the two knots around it, so each number's effect is a broken line. When
the knots move, their weights are read off the old line, so that the network's answers stay put.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.compiled.sorting import sort
from levbag_core.experts.network.layout import KNOTS, SLOTS, State, counts_at

SORTED_VALUES = 1024
_LONGEST_WAIT = 32_768  # values between two moves


@inline
def locate(places: NDArray[np.float64], value: float) -> tuple[int, float]:
    """The knot at or below a value, and the share of the value that goes to the next."""
    knot = 0
    for step in (8, 4, 2, 1):
        knot += step * (places[knot + step] <= value)
    knot = min(knot, KNOTS - 2)
    share = (value - places[knot]) / (places[knot + 1] - places[knot])
    return knot, min(share, 1.0) if share > 0.0 else 0.0


@inline
def follow_values(state: State, row: NDArray[np.float64]) -> None:
    """Count a learned row's numbers, and move the knots of those that are due."""
    seen, due = state.knots.seen, state.knots.due
    for feature in range(len(row)):
        if not state.is_category[feature] and not math.isnan(row[feature]):
            seen[feature] += 1
            if seen[feature] >= due[feature]:
                # Features take turns, so that no one label pays for them all.
                wait = min(seen[feature], _LONGEST_WAIT)
                due[feature] = seen[feature] + wait + feature % (wait // 4 + 1)
                _move_knots(state, feature)


@kernel
def _move_knots(state: State, feature: int) -> None:
    values = state.scratch.values[: _sort_values(state, feature)]
    if len(values) == 0:
        return
    places, rows, scratch = state.knots.places[feature], state.weights.rows, state.scratch
    first_row, is_first = 2 + feature * SLOTS, places[1] == math.inf
    for knot in range(KNOTS):
        scratch.old_places[knot], places[knot] = places[knot], math.inf
        for at in range(0, rows.shape[1], LANES):
            store(scratch.old_rows[knot], at, load(rows[first_row + knot], at))
    count = 0
    for step in range(KNOTS):
        even = step / (KNOTS - 1)
        quantile = even * even * (3.0 - 2.0 * even)  # closer together in the tails
        value = values[int(quantile * (len(values) - 1) + 0.5)]
        if count == 0 or value > places[count - 1]:
            places[count] = value
            count += 1
    for knot in range(count):
        below, share = locate(scratch.old_places, places[knot])
        if is_first:  # The rows start as a random straight line.
            below, share = 0, knot / max(count - 1, 1)
        for at in range(0, rows.shape[1], LANES):
            low, high = load(scratch.old_rows[below], at), load(scratch.old_rows[below + 1], at)
            if count > 1:
                store(rows[first_row + knot], at, low + share * (high - low))


@inline
def _sort_values(state: State, feature: int) -> int:
    """Put some of the sample's in the scratch, with few repeats, so that none takes many knots."""
    values, held, count = state.scratch.values, counts_at(state.replay.counts, 0).held, 0
    for example in range(0, held, max(-(-held // SORTED_VALUES), 1)):
        values[count] = state.replay.rows[example, feature]
        count += not math.isnan(values[count])
    sort(values[:count])
    most_repeats, kept = count // (2 * KNOTS) + 1, 0
    for at in range(count):
        if kept < most_repeats or values[kept - most_repeats] < values[at]:
            values[kept] = values[at]
            kept += 1
    return kept
