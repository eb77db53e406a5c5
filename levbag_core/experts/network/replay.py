"""A uniform sample of all examples so far, from which the network learns them again."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.random import below, bits_at
from levbag_core.compiled.records import move_bytes
from levbag_core.experts.network.layout import State, counts_at

_RANDOM_WORDS = 8  # set aside for each label: one for the sample, and the rest for draws from it


@inline
def draw(state: State, turn: int) -> int:
    """The place of one that is held."""
    counts = counts_at(state.replay.counts, 0)
    return below(bits_at(state.key, _RANDOM_WORDS * counts.seen + 1 + turn), counts.held)


@inline
def offer(state: State, row: NDArray[np.float64], label: int, weight: float) -> None:
    """Reservoir sampling, of the example whose words' scores are in the scratch."""
    replay, counts = state.replay, counts_at(state.replay.counts, 0)
    place = counts.held
    if place < len(replay.labels):
        counts.held += 1
    else:  # `below` has too few bits for a stream of billions.
        bits = bits_at(state.key, _RANDOM_WORDS * counts.seen) >> np.uint64(11)
        place = int(float(bits) * 2.0**-53 * (counts.seen + 1))
    if place < len(replay.labels):
        replay.labels[place], replay.weights[place] = label, weight
        move_bytes(replay.rows[place], row, row.nbytes)
        move_bytes(
            replay.word_scores[place], state.scratch.word_scores, 4 * replay.word_scores.shape[1]
        )
