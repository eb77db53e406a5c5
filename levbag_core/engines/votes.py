"""The members' answers, and their plain average, for eight examples at a time.

Scores and answers are float32[classes, RUN_LENGTH]. A score is a log probability but for a
constant, or -inf for a class that the member's leaf has not seen.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.simd import LANES, broadcast, load, maximum, store, where

RUN_LENGTH = 64  # the most examples in a run, counting those that are only predicted


@inline
def clear(table: NDArray[np.float32], examples: int, value: float) -> None:
    for label in range(len(table)):
        for first in range(0, examples, LANES):
            keep_rolled()
            store(table, label * RUN_LENGTH + first, value)


@inline
def softmax(scores: NDArray[np.float32], examples: int) -> None:
    """Turn scores into probabilities. They are all 0 where there was no score."""
    end = len(scores) * RUN_LENGTH
    for first in range(0, examples, LANES):
        best, total = broadcast(-math.inf), broadcast(TINY)
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            best = maximum(load(scores, at), best)
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            score = load(scores, at)
            share = where(score > -math.inf, exp(score - best), 0.0)
            store(scores, at, share)
            total += share
        scale = 1.0 / total
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            store(scores, at, scale * load(scores, at))


@kernel
def add_up(answers: NDArray[np.float32], votes: NDArray[np.float32], examples: int) -> None:
    """Sum the answers of all members, float32[members, classes, RUN_LENGTH], in their order."""
    stride = answers.shape[1] * RUN_LENGTH
    for label in range(len(votes)):
        for first in range(0, examples, LANES):
            at, total = label * RUN_LENGTH + first, broadcast(0.0)
            for member in range(len(answers)):
                keep_rolled()
                total += load(answers, member * stride + at)
            store(votes, at, total)


@kernel
def normalise(votes: NDArray[np.float32], examples: int) -> None:
    """Make each example's votes add up to 1, if it has any."""
    for index in range(examples):
        total = 0.0
        for label in range(len(votes)):
            total += votes[label, index]
        for label in range(len(votes)):
            votes[label, index] /= max(total, TINY)
