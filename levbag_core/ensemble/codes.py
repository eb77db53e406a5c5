"""Random output codes: each member learns only which half of the classes an example is in.

A member puts one class of each pair (0 and 1, 2 and 3, ...) on either side, by a toss that its key
decides. So the halves are even however many classes there are, and a late class changes no code.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.chance import below, bits_at
from levbag_core.compiled.jit import inline, kernel


def code_keys(seed: int, members: int) -> NDArray[np.uint64]:
    keys = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(members, np.uint64)
    return np.asarray(keys, np.uint64)


@inline
def code_of(key: np.uint64, label: int) -> int:
    return below(bits_at(key, label // 2), 2) ^ (label % 2)


@kernel
def add_coded_votes(
    votes: NDArray[np.float32], scores: NDArray[np.float32], examples: int, key: np.uint64
) -> None:
    """Give a whole vote to each class on the side that the member chose, and reset its scores."""
    for label in range(len(votes)):
        side = code_of(key, label)
        for index in range(examples):
            votes[label, index] += scores[side, index] > scores[1 - side, index]
    for index in range(examples):
        scores[0, index] = scores[1, index] = -math.inf
