"""Votes weighted by each member's recent loss, over a memory that is itself chosen by its loss.

Fast weights win where labels come in runs, and slow ones on noise. So eight schemes run side by
side, one in each lane, and the one whose votes have lately been best is served.

A scheme is scored when a label arrives, with weights that are then fresh. If labels come late, the
weights that it served were not, so it is served only while labels are as prompt as it needs. And if
the best scheme is ruled out that way, the stream moves faster than its labels come. Then members'
losses flatter the quickest members, so the schemes that trust those losses most are ruled out too.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, floats_at, locator
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    StoredLanes,
    broadcast,
    lane,
    load,
    maximum,
    minimum,
    store,
)
from levbag_core.engines.votes import RUN_LENGTH
from levbag_core.inputs.example import NO_LABEL, example_of

# A member's weight is exp(-sharpness * (loss - lowest) / (lowest + slack)), where its loss is the
# mean of (1 - its probability of the true class) ** 2 over about `memory` examples.
_SCHEMES = [
    # memory, sharpness, slack, the most labels that may come between a prediction and its own
    (1000, 1, 0.001, math.inf),
    (1000, 10, 0.001, math.inf),
    (1000, 50, 0.001, math.inf),
    (100, 3, 0.01, 100),
    (33, 3, 0.03, 30),
    (7, 4, 0.1, 3),
    (3, 8, 0.3, 1),
    (1.4, 5, 0.5, 0.5),
]
_SCHEME_MEMORY = 1000  # examples by which the schemes are compared
_AGE_MEMORY = 100
_PRIOR_EXAMPLES = 20  # examples without loss, so that the first few don't decide
_CLASSES_AT_ONCE = 4  # Each addition to a sum waits for the one before, so several sums take turns.


class Schemes(CStruct):
    """The parameters and recent loss of the eight ways to weight votes, one in each lane."""

    rate: StoredLanes
    sharpness: StoredLanes
    slack: StoredLanes
    greatest_age: StoredLanes
    loss: StoredLanes  # Brier's score of each one's votes
    count: Int64  # examples scored
    chosen: Int64
    age: Float64  # the recent mean of the labels' ages


class VoteWeights(NamedTuple):
    """Each member's recent loss and the weight of its vote, under each scheme."""

    schemes: Bytes  # one `Schemes`
    losses: NDArray[np.float32]  # [members, LANES]
    weights: NDArray[np.float32]  # the same shape. They follow from the losses, so aren't saved.


_schemes_at = locator(Schemes)


def new_vote_weights(members: int) -> VoteWeights:
    schemes = np.zeros(1, Schemes.dtype)
    memory, schemes["sharpness"], schemes["slack"], schemes["greatest_age"] = np.transpose(_SCHEMES)
    schemes["rate"] = 1 / memory
    losses, weights = np.zeros((2, members, LANES), np.float32)
    return VoteWeights(schemes.view(np.uint8), losses, weights)


@inline
def label_age(vote_weights: VoteWeights) -> float:
    return _schemes_at(vote_weights.schemes, 0).age


@kernel
def weigh_votes(
    vote_weights: VoteWeights,
    examples: Bytes,
    ages: NDArray[np.int32],
    answers: NDArray[np.float32],
    votes: NDArray[np.float32],
) -> None:
    """Fill in the votes on each example of a run, and learn from its label before the next."""
    schemes = _schemes_at(vote_weights.schemes, 0)
    _update_weights(vote_weights, schemes)
    for index in range(len(examples)):
        truth = example_of(examples, index).label
        total, squares, own = broadcast(TINY), broadcast(0.0), broadcast(0.0)
        for first in range(0, len(votes), _CLASSES_AT_ONCE):
            sums = _weighted_sums(vote_weights, answers, first, index)
            for label in range(first, min(first + _CLASSES_AT_ONCE, len(votes))):
                vote = sums[label - first]
                votes[label, index] = lane(vote, schemes.chosen)
                total += vote
                squares += vote * vote
                own += vote * int(label == truth)
        scale = 1.0 / total
        for label in range(len(votes)):
            keep_rolled()
            votes[label, index] *= lane(scale, schemes.chosen)
        if truth != NO_LABEL:
            brier = 1.0 + (squares * scale - 2.0 * own) * scale
            _learn_losses(vote_weights, schemes, answers[:, truth, index])
            _update_weights(vote_weights, schemes)
            loss = load(schemes.loss, 0)
            store(schemes.loss, 0, loss + (brier - loss) * (1.0 / _SCHEME_MEMORY))
            _choose_scheme(schemes, ages[index])


@inline
def _weighted_sums(
    vote_weights: VoteWeights, answers: NDArray[np.float32], first: int, index: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The votes for four classes from `first` on. Past the last class, that one is repeated."""
    flat, stride, last = floats_at(answers, 0), answers.shape[1] * RUN_LENGTH, answers.shape[1] - 1
    one = two = three = four = broadcast(0.0)
    for member in range(len(answers)):
        keep_rolled()
        weight, at = load(vote_weights.weights, member * LANES), member * stride + index
        one += weight * flat[at + first * RUN_LENGTH]
        two += weight * flat[at + min(first + 1, last) * RUN_LENGTH]
        three += weight * flat[at + min(first + 2, last) * RUN_LENGTH]
        four += weight * flat[at + min(first + 3, last) * RUN_LENGTH]
    return one, two, three, four


@inline
def _learn_losses(
    vote_weights: VoteWeights, schemes: Schemes, of_truth: NDArray[np.float32]
) -> None:
    rate = maximum(load(schemes.rate, 0), 1.0 / (schemes.count + _PRIOR_EXAMPLES))
    schemes.count += 1
    for member in range(len(of_truth)):
        keep_rolled()
        miss, loss = 1.0 - broadcast(of_truth[member]), load(vote_weights.losses, member * LANES)
        # TINY keeps a member that is never wrong from sinking to denormals, which are slow.
        store(vote_weights.losses, member * LANES, loss + rate * (miss * miss + TINY - loss))


@inline
def _update_weights(vote_weights: VoteWeights, schemes: Schemes) -> None:
    lowest, end = broadcast(math.inf), len(vote_weights.losses) * LANES
    for at in range(0, end, LANES):
        keep_rolled()
        lowest = minimum(load(vote_weights.losses, at), lowest)
    slope = load(schemes.sharpness, 0) / (lowest + load(schemes.slack, 0))
    for at in range(0, end, LANES):
        keep_rolled()
        exponent = slope * (lowest - load(vote_weights.losses, at))
        store(vote_weights.weights, at, exp(maximum(exponent, -20.0)))


@inline
def _choose_scheme(schemes: Schemes, age: int) -> None:
    schemes.age += (age - schemes.age) / min(schemes.count, _AGE_MEMORY)
    best = fallback = 0
    for scheme in range(1, LANES):
        if schemes.loss[scheme] < schemes.loss[best]:
            best = scheme
        is_safe = schemes.age <= schemes.greatest_age[scheme] < math.inf
        if is_safe and schemes.loss[scheme] < schemes.loss[fallback]:
            fallback = scheme
    schemes.chosen = best if schemes.age <= schemes.greatest_age[best] else fallback
