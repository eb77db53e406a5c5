"""Stacking: a logistic model on how far each expert moves a class from its prior.

    score = log prior + bias + the sum over experts of weight * log(probability / prior)

An expert with no view adds nothing. The model learns from the answers that were served, so an
expert that fits only the order in which labels arrive loses its weight. Its memory is counted in
evidence, as in `calibration`, and is many times as long as labels are late.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp, log
from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, locator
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
from levbag_core.experts.mixture import STEP_PERIOD, Mixture, observe, take_step
from levbag_core.experts.preprocess import AGE_MEMORY
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.experts.served import Served

_LEAST_LIFT = 1e-3  # of its prior, for a class that an expert rules out
_PRIOR_EXAMPLES = 0.01  # the least that a class counts as having had
_FIRST_EVIDENCE, _BIAS_MEMORY, _WEIGHT_MEMORY = 50.0, 1000.0, 300.0
_AGES_PER_MEMORY = 10.0
_FIRST_LABELS = 100


class Progress(CStruct):
    """Of the labels that stacking has learned from."""

    labels: Int64
    age: Float64  # the recent mean. A label's own may tell its class, and so would bias a step.


class Stacker(NamedTuple):
    """What stacking has learned, and its scratch. Each class's bias is in its `ClassTotals`."""

    mixture: Mixture
    progress: Bytes  # one `Progress`
    priors: NDArray[np.float32]  # by class; 0 beyond the last
    chances: NDArray[np.float32]  # by class: the answer
    lifts: NDArray[np.float32]  # [experts, width]: log(probability / prior)


_progress_at = locator(Progress)


def new_stacker(mixture: Mixture, progress: Bytes, width: int) -> Stacker:
    scratch = np.zeros((2 + len(mixture.weights), width), np.float32)
    return Stacker(mixture, progress, scratch[0], scratch[1], scratch[2:])


@entry_point
def combine(
    stacker: Stacker,
    shared: SharedState,
    batch: RowBatch,
    seen: ExpertBatch,
    answers: NDArray[np.float32],
    served: Served,
) -> None:
    """Answer each row from the experts' float32[experts, rows, width], and then learn from it."""
    classes = batch.probabilities.shape[1]
    for row in range(len(batch.labels)):
        if len(served.slots):
            _exchange(served, answers, row, classes)
        probabilities, has_view = batch.probabilities[row], False
        _find_priors(shared, probabilities, stacker.priors)
        if seen.tokens.ends[row] > seen.tokens.starts[row] or _has_value(seen.rows[row]):
            has_view = _find_lifts(stacker, answers, row)
        if has_view:
            _answer(stacker, shared, probabilities)
        batch.choices[row] = choose(shared, probabilities, True)
        if weight_of(shared, batch, row) != 0.0:
            label = batch.labels[row]
            add_class_weight(shared, label, bounded(batch.weights[row]), classes)
            if has_view:
                _learn(stacker, shared, probabilities, label, seen.weights[row], batch.ages[row])


@inline
def _exchange(served: Served, answers: NDArray[np.float32], row: int, classes: int) -> None:
    """Keep an event's answers for its label, or give a late label those of its event."""
    kept = served.answers[served.slots[row]]
    for expert in range(len(answers)):
        for label in range(classes):
            keep_rolled()
            if served.is_late[row]:
                answers[expert, row, label] = kept[expert, label]
            else:
                kept[expert, label] = answers[expert, row, label]


@inline
def _has_value(row: NDArray[np.float64]) -> bool:
    at = 0
    while at < len(row) and math.isnan(row[at]):
        at += 1
    return at < len(row)


@inline
def _find_priors(
    shared: SharedState, probabilities: NDArray[np.float64], priors: NDArray[np.float32]
) -> None:
    """The classes' shares; and as `priors`, with a little for a class that has no weight yet."""
    counters = counters_at(shared.counters, 0)
    total = counters.total_weight
    least = _PRIOR_EXAMPLES / counters.weighed if counters.weighed else 0.0
    for label in range(len(probabilities)):
        keep_rolled()
        weight = class_of(shared.classes, label).weight
        probabilities[label] = weight / total if total else 1.0 / len(probabilities)
        priors[label] = max(probabilities[label], least)


@inline
def _find_lifts(stacker: Stacker, answers: NDArray[np.float32], row: int) -> bool:
    """Returns whether any expert has a view.

    An answer from before some class had come says only how the other classes share their priors.
    """
    has_any_view = False
    for expert in range(len(answers)):
        answer, lifts, known = answers[expert, row], stacker.lifts[expert], broadcast(0.0)
        for first in range(0, len(lifts), LANES):
            keep_rolled()
            known += where(is_present(load(answer, first)), load(stacker.priors, first), 0.0)
        share = sum_lanes(known)
        has_any_view |= share > 0.0
        for first in range(0, len(lifts), LANES):
            keep_rolled()
            chance, prior = share * load(answer, first), load(stacker.priors, first)
            has_view = is_present(chance) & (prior > 0.0)
            store(lifts, first, where(has_view, log(chance / prior + _LEAST_LIFT), 0.0))
    return has_any_view


@inline
def _answer(stacker: Stacker, shared: SharedState, probabilities: NDArray[np.float64]) -> None:
    chances, highest, weights = stacker.chances, broadcast(-math.inf), stacker.mixture.weights
    for label in range(len(probabilities)):
        keep_rolled()
        chances[label] = class_of(shared.classes, label).bias
    for first in range(0, len(chances), LANES):
        prior = load(stacker.priors, first)
        score = log(prior) + load(chances, first)
        for expert in range(len(weights)):
            keep_rolled()
            score += weights[expert] * load(stacker.lifts[expert], first)
        score = where(prior > 0.0, score, -math.inf)
        store(chances, first, score)
        highest = maximum(score, highest)
    best, total = maximum_lane(highest), 0.0
    for first in range(0, len(chances), LANES):
        keep_rolled()
        score = load(chances, first)
        store(chances, first, where(score > -math.inf, exp(score - best), 0.0))
    for label in range(len(probabilities)):
        keep_rolled()
        total += chances[label]
    scale = 1.0 / total
    for label in range(len(probabilities)):
        keep_rolled()
        probabilities[label] = chances[label] * scale
    for first in range(0, len(chances), LANES):
        keep_rolled()
        store(chances, first, load(chances, first) * scale)


@inline
def _learn(
    stacker: Stacker,
    shared: SharedState,
    probabilities: NDArray[np.float64],
    truth: int,
    weight: float,
    age: int,
) -> None:
    progress, doubt = _progress_at(stacker.progress, 0), 0.0
    progress.labels += 1
    progress.age += (age - progress.age) / min(progress.labels, AGE_MEMORY)
    late = _AGES_PER_MEMORY * progress.age
    for label in range(len(probabilities)):
        keep_rolled()
        known, chance = class_of(shared.classes, label), probabilities[label]
        curvature = abs(weight) * chance * (1.0 - chance)
        least = late * stacker.priors[label] * (1.0 - stacker.priors[label])
        known.bias_evidence = min(known.bias_evidence + curvature, _BIAS_MEMORY + least)
        evidence = _FIRST_EVIDENCE + known.bias_evidence + least + abs(weight)
        known.bias += weight * (int(label == truth) - chance) / evidence
        doubt += curvature
    # Experts get better as they learn, so a label also counts in step with how many came before.
    kept = (1.0 - doubt / (_WEIGHT_MEMORY + late)) * (1.0 - 1.0 / (progress.labels + _FIRST_LABELS))
    observe(stacker.mixture, stacker.lifts, stacker.chances, truth, weight, kept)
    if progress.labels % STEP_PERIOD == 0:
        take_step(stacker.mixture)
