"""Random output codes: each member learns only which half of the classes an example is in.

A member pairs up the classes, and puts one of each pair on either side by a toss that its key
decides. So the halves are even. Those that it knew when it started are paired at random: if all
members parted the same two, doubt between those would hand the vote to a third. Later classes are
paired as they come, so that a late class changes no code.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import below, bits_at


def code_keys(seed: int, members: int) -> NDArray[np.uint64]:
    keys = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(members, np.uint64)
    return np.asarray(keys, np.uint64)


@inline
def code_of(key: np.uint64, first_classes: int, label: int) -> int:
    if label < first_classes:
        # A mirror on the ring of classes. If they are even, an odd one leaves none to itself.
        mirror = below(key, first_classes) | (1 - first_classes % 2)
        partner = (first_classes + mirror - label) % first_classes
    else:
        partner = first_classes + ((label - first_classes) ^ 1)
    return below(bits_at(key, min(label, partner)), 2) ^ int(label > partner)


@kernel
def decode(
    answers: NDArray[np.float32], classes: int, examples: int, key: np.uint64, first_classes: int
) -> None:
    """From the scores of the two sides, to a whole vote for each class on the side that won."""
    for index in range(examples):
        zero, one = answers[0, index], answers[1, index]
        answers[0, index], answers[1, index] = zero > one, one > zero
    for label in range(2, classes):
        side = code_of(key, first_classes, label)
        for index in range(examples):
            answers[label, index] = answers[side, index]
    first, second = code_of(key, first_classes, 0), code_of(key, first_classes, 1)
    for index in range(examples):
        answers[0, index], answers[1, index] = answers[first, index], answers[second, index]
