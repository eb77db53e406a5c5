"""Probabilities that match true rates: softmax(power * log(share of votes) + the class's bias).

The power and the biases follow the log loss by Newton's steps, each by itself. A step's size is
one over the evidence so far, which is capped so that they follow drift. Evidence is the summed
curvature of the loss, so a rare class is remembered for as many of its examples as a common one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.engines.shared import SharedState, class_of, counters_at

_FLOOR = 0.01  # of its prior, for a class that gets no vote
_FIRST_EVIDENCE, _MOST_EVIDENCE = 50.0, 1000.0
_POWER_EVIDENCE = 4.0  # times as much, as the power multiplies logarithms
_LEAST_POWER, _MOST_POWER = 0.1, 3.0
_AGES_PER_MEMORY = 8.0  # A bias looks back at least this many times as far as labels are late.
_HEAVIEST = 10.0  # times the mean weight


@inline
def calibrate(shared: SharedState, probabilities: NDArray[np.float64]) -> None:
    """Replace the shares of votes, and keep their logarithms for `learn_calibration`."""
    logarithms = shared.logarithms
    counters, highest, total = counters_at(shared.counters, 0), -math.inf, 0.0
    floor = _FLOOR / (counters.total_weight + len(probabilities) * _mean_weight(shared))
    for label in range(len(probabilities)):
        known = class_of(shared.classes, label)
        share = probabilities[label] + floor * (known.weight + _mean_weight(shared))
        logarithms[label] = math.log(share)
        probabilities[label] = (1.0 + counters.extra_power) * logarithms[label] + known.bias
        highest = max(highest, probabilities[label])
    for label in range(len(probabilities)):
        probabilities[label] = math.exp(probabilities[label] - highest)
        total += probabilities[label]
    for label in range(len(probabilities)):
        probabilities[label] /= total


@inline
def learn_calibration(
    shared: SharedState,
    probabilities: NDArray[np.float64],
    truth: int,
    weight: float,
    age: int,
) -> None:
    counters, logarithms = counters_at(shared.counters, 0), shared.logarithms
    weight = min(max(weight / _mean_weight(shared), -_HEAVIEST), _HEAVIEST)
    mean = square = 0.0
    for label in range(len(probabilities)):
        known, probability = class_of(shared.classes, label), probabilities[label]
        curvature = abs(weight) * probability * (1.0 - probability)
        known.bias_evidence = min(known.bias_evidence + curvature, _MOST_EVIDENCE)
        prior = known.weight / counters.total_weight
        evidence = (
            _FIRST_EVIDENCE + known.bias_evidence + _AGES_PER_MEMORY * age * prior * (1.0 - prior)
        )
        known.bias += weight * (int(label == truth) - probability) / evidence
        mean += probability * logarithms[label]
        square += probability * logarithms[label] * logarithms[label]
    curvature = abs(weight) * max(square - mean * mean, 0.0) / _POWER_EVIDENCE
    counters.power_evidence = min(counters.power_evidence + curvature, _MOST_EVIDENCE)
    evidence = _POWER_EVIDENCE * (_FIRST_EVIDENCE + counters.power_evidence)
    power = 1.0 + counters.extra_power + weight * (logarithms[truth] - mean) / evidence
    counters.extra_power = min(max(power, _LEAST_POWER), _MOST_POWER) - 1.0


@inline
def _mean_weight(shared: SharedState) -> float:
    counters = counters_at(shared.counters, 0)
    return counters.total_weight / counters.weighed if counters.weighed else 1.0
