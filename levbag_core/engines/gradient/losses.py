"""Scores, probabilities and gradients, all float32[classes, RUN_LENGTH]."""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.simd import LANES, absolute, load, maximum, minimum, store, where
from levbag_core.engines.shared import SharedState, class_of
from levbag_core.engines.votes import RUN_LENGTH, softmax
from levbag_core.presets import Loss

_SOFTMAX, _SQUARED = int(Loss.SOFTMAX), int(Loss.SQUARED)
_LEAST_HESSIAN = 1e-6


@inline
def first_output(classes: int) -> int:
    """With two classes the first one's score stays as it starts, and the second's does it all."""
    return 1 if classes <= 2 else 0


@kernel
def start_scores(
    shared: SharedState, loss: int, scores: NDArray[np.float32], examples: int
) -> None:
    """The best guess without trees: the classes' shares as of the latest sync point."""
    classes, total = len(scores), 0.0
    for label in range(classes):
        total += class_of(shared.classes, label).synced_weight
    for label in range(classes):
        weight = class_of(shared.classes, label).synced_weight
        share = 0.9999 * weight / total + 0.0001 / classes if total > 0.0 else 1.0 / classes
        if loss == _SQUARED:
            score = share
        elif loss == _SOFTMAX or classes <= 2:
            score = math.log(share)
        else:
            score = math.log(share / (1.0 - share))
        for first in range(0, examples, LANES):
            keep_rolled()
            store(scores, label * RUN_LENGTH + first, score)


@kernel
def to_probabilities(
    loss: int, scores: NDArray[np.float32], probabilities: NDArray[np.float32], examples: int
) -> None:
    """Each class's probability. Only softmax, or two classes, make them add up to 1."""
    classes = len(scores)
    is_softmax = loss == _SOFTMAX or (loss != _SQUARED and classes <= 2)
    for first in range(0, examples, LANES):
        for at in range(first, classes * RUN_LENGTH, RUN_LENGTH):
            keep_rolled()
            score = load(scores, at)
            if loss == _SQUARED:
                score = minimum(maximum(score, TINY), 1.0)
            elif not is_softmax:
                odds = exp(0.0 - absolute(score))
                score = where(score < 0.0, odds, 1.0) / (1.0 + odds)
            store(probabilities, at, score)
        if loss == _SQUARED and classes == 2:
            store(probabilities, first, 1.0 - load(probabilities, RUN_LENGTH + first))
    if is_softmax:
        softmax(probabilities, examples)


@inline
def derivatives(loss: int, score: float, probability: float, is_true: bool) -> tuple[float, float]:
    """g and h of one class's score. Squared loss is (score - truth) ** 2 / 2."""
    if loss == _SQUARED:
        return score - is_true, 1.0
    return probability - is_true, max(probability * (1.0 - probability), _LEAST_HESSIAN)
