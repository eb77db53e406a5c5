"""Stacking: a logistic model on how far each expert moves a class from its prior.

    score = log prior + bias + the sum over experts of weight * log(probability / prior)

An expert with no view adds nothing. The weights follow the log loss by Newton's steps, taken
together because the experts' answers are much alike. They learn from the answers that were served,
so an expert that fits only the order in which labels arrive loses its weight.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp, log
from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.simd import (
    LANES,
    broadcast,
    is_present,
    load,
    maximum,
    maximum_lane,
    store,
    sum_lanes,
    where,
)
from levbag_core.engines.postprocess import add_class_weight, choose
from levbag_core.engines.preprocess import bounded, weight_of
from levbag_core.engines.shared import RowBatch, SharedState, class_of, counters_at
from levbag_core.experts.served import Served
from levbag_core.tokens import Tokens

TUNE = np.array([1e-4, 5.0, 300.0, 50.0, 1000.0, 8.0, 0.0, 0.0])
_HEAVIEST = 10.0  # times the mean weight


class Stacker(NamedTuple):
    """What stacking has learned, and its scratch. Each class's bias is in its `ClassTotals`."""

    weights: NDArray[np.float64]  # by expert
    curvature: NDArray[np.float64]  # [experts, experts]: of the recent loss, by the weights
    totals: NDArray[np.float64]  # the labels with a positive weight, and the sum of those
    lifts: NDArray[np.float32]  # [experts, width]: log(probability / prior)
    priors: NDArray[np.float32]  # by class; 0 beyond the last
    chances: NDArray[np.float32]  # by class: the stack's answer
    system: NDArray[np.float64]  # [experts, experts + 1]: the equations of Newton's step
    means: NDArray[np.float64]  # by expert: its mean lift, under `chances`
    tune: NDArray[np.float64]


def new_stacker(experts: int) -> Stacker:
    """It trusts each expert alike. Use `with_width` before it runs."""
    return Stacker(
        weights=np.full(experts, 1 / experts),
        curvature=np.zeros((experts, experts)),
        totals=np.zeros(2),
        lifts=np.zeros((experts, 0), np.float32),
        priors=np.zeros(0, np.float32),
        chances=np.zeros(0, np.float32),
        system=np.zeros((experts, experts + 1)),
        means=np.zeros(experts),
        tune=TUNE,
    )


def with_width(stacker: Stacker, width: int) -> Stacker:
    """The same, with scratch for so many classes."""
    priors, chances, *_ = scratch = np.zeros((2 + len(stacker.weights), width), np.float32)
    return stacker._replace(lifts=scratch[2:], priors=priors, chances=chances)


@entry_point
def weigh_labels(
    stacker: Stacker, shared: SharedState, batch: RowBatch, weights: NDArray[np.float32]
) -> None:
    """Each label's weight as a multiple of the mean so far, or 0 if experts are not to learn it."""
    totals = stacker.totals
    for row in range(len(weights)):
        weight = weight_of(shared, batch, row)
        weights[row] = 0.0
        if weight > 0.0:
            totals[0] += 1.0
            totals[1] += bounded(weight)
            weights[row] = min(max(bounded(weight) * totals[0] / totals[1], 1e-6), _HEAVIEST)


@entry_point
def combine(
    stacker: Stacker,
    shared: SharedState,
    batch: RowBatch,
    tokens: Tokens,
    answers: NDArray[np.float32],
    served: Served,
) -> None:
    """Answer each row from the experts' float32[experts, rows, width], and then learn from it."""
    classes = batch.probabilities.shape[1]
    for row in range(len(batch.labels)):
        if len(served.slots):
            _exchange(served, answers, row, classes)
        probabilities = batch.probabilities[row]
        _find_priors(shared, probabilities, stacker.priors)
        has_view = False
        if tokens.ends[row] > tokens.starts[row] or _has_value(batch.rows[row]):
            has_view = _find_lifts(stacker, answers, row)
        if has_view:
            _answer(stacker, shared, probabilities)
        batch.choices[row] = choose(shared, probabilities, True)
        if weight_of(shared, batch, row) != 0.0:
            label, counters = batch.labels[row], counters_at(shared.counters, 0)
            weight = add_class_weight(shared, label, bounded(batch.weights[row]), classes)
            if has_view and counters.total_weight > 0.0:
                weight *= counters.weighed / counters.total_weight
                weight = min(max(weight, -_HEAVIEST), _HEAVIEST)
                _learn_biases(stacker, shared, probabilities, label, weight, batch.ages[row])
                _learn_weights(stacker, probabilities, label, weight, batch.ages[row])


@inline
def _exchange(served: Served, answers: NDArray[np.float32], row: int, classes: int) -> None:
    """Keep an event's answers for its label, or give a late label those of its event."""
    kept = served.answers[served.slots[row]]
    for expert in range(len(answers)):
        for label in range(classes):
            if served.is_late[row]:
                answers[expert, row, label] = kept[expert, label]
            else:
                kept[expert, label] = answers[expert, row, label]


@inline
def _has_value(row: NDArray[np.float64]) -> bool:
    at = 0
    while at < len(row) and not abs(row[at]) < math.inf:
        at += 1
    return at < len(row)


@inline
def _find_priors(
    shared: SharedState, probabilities: NDArray[np.float64], priors: NDArray[np.float32]
) -> None:
    """The classes' shares, as if each had had a little more."""
    counters = counters_at(shared.counters, 0)
    extra = 0.01 * counters.total_weight / counters.weighed if counters.weighed else 1.0
    scale = 1.0 / (counters.total_weight + len(probabilities) * extra)
    for label in range(len(probabilities)):
        probabilities[label] = (class_of(shared.classes, label).weight + extra) * scale
        priors[label] = probabilities[label]


@inline
def _find_lifts(stacker: Stacker, answers: NDArray[np.float32], row: int) -> bool:
    """Returns whether any expert has a view."""
    views = broadcast(0.0)
    for expert in range(len(answers)):
        answer, lifts = answers[expert, row], stacker.lifts[expert]
        for first in range(0, len(lifts), LANES):
            chance, prior = load(answer, first), load(stacker.priors, first)
            has_view = is_present(chance) & (prior > 0.0)
            store(lifts, first, where(has_view, log(chance / prior + stacker.tune[0]), 0.0))
            views += where(has_view, 1.0, 0.0)
    return sum_lanes(views) > 0.0


@inline
def _answer(stacker: Stacker, shared: SharedState, probabilities: NDArray[np.float64]) -> None:
    chances, highest = stacker.chances, broadcast(-math.inf)
    for label in range(len(probabilities)):
        chances[label] = class_of(shared.classes, label).bias
    for first in range(0, len(chances), LANES):
        prior = load(stacker.priors, first)
        score = log(prior) + load(chances, first)
        for expert in range(len(stacker.weights)):
            score += stacker.weights[expert] * load(stacker.lifts[expert], first)
        score = where(prior > 0.0, score, -math.inf)
        store(chances, first, score)
        highest = maximum(score, highest)
    best, total = maximum_lane(highest), 0.0
    for first in range(0, len(chances), LANES):
        score = load(chances, first)
        store(chances, first, where(score > -math.inf, exp(score - best), 0.0))
    for label in range(len(probabilities)):
        total += chances[label]
    for label in range(len(probabilities)):
        probabilities[label] = chances[label] / total
    for first in range(0, len(chances), LANES):
        store(chances, first, load(chances, first) / total)


@inline
def _learn_biases(
    stacker: Stacker,
    shared: SharedState,
    probabilities: NDArray[np.float64],
    truth: int,
    weight: float,
    age: int,
) -> None:
    tune = stacker.tune
    for label in range(len(probabilities)):
        known, chance = class_of(shared.classes, label), probabilities[label]
        curvature = abs(weight) * chance * (1.0 - chance)
        known.bias_evidence = min(known.bias_evidence + curvature, tune[4])
        prior = stacker.priors[label]
        evidence = tune[3] + known.bias_evidence + tune[5] * age * prior * (1.0 - prior)
        known.bias += weight * (int(label == truth) - chance) / evidence


@inline
def _learn_weights(
    stacker: Stacker, probabilities: NDArray[np.float64], truth: int, weight: float, age: int
) -> None:
    tune = stacker.tune
    experts, lifts, means, system = (
        len(stacker.weights),
        stacker.lifts,
        stacker.means,
        stacker.system,
    )
    doubt = 1.0
    for label in range(len(probabilities)):
        doubt -= probabilities[label] * probabilities[label]
    kept = 1.0 - abs(weight) * doubt / (tune[2] + tune[6] * age)
    for one in range(experts):
        mean = broadcast(0.0)
        for first in range(0, lifts.shape[1], LANES):
            mean += load(stacker.chances, first) * load(lifts[one], first)
        means[one] = sum_lanes(mean)
        system[one, experts] = weight * (lifts[one, truth] - means[one])
        for other in range(one + 1):
            product = broadcast(0.0)
            for first in range(0, lifts.shape[1], LANES):
                ours, theirs = load(lifts[one], first), load(lifts[other], first)
                product += (
                    load(stacker.chances, first) * (ours - means[one]) * (theirs - means[other])
                )
            curvature = kept * stacker.curvature[one, other] + abs(weight) * sum_lanes(product)
            stacker.curvature[one, other] = system[one, other] = system[other, one] = curvature
        system[one, one] += tune[1] + tune[7] * system[one, experts] ** 2
    _solve(system)
    for one in range(experts):
        stacker.weights[one] = min(max(stacker.weights[one] + system[one, experts], 0.0), 3.0)


@inline
def _solve(system: NDArray[np.float64]) -> None:
    """Gauss-Jordan elimination, which leaves the solution in the last column."""
    size = len(system)
    for pivot in range(size):
        scale = 1.0 / system[pivot, pivot]
        for column in range(pivot + 1, size + 1):
            system[pivot, column] *= scale
            for other in range(size):
                if other != pivot:
                    system[other, column] -= system[other, pivot] * system[pivot, column]
