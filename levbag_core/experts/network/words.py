"""Words and tags, which add straight to the classes' scores."""

import numpy as np

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import move_bytes
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.experts.network.index import UNKNOWN, find_row
from levbag_core.experts.network.layout import MOST_SQUARES, State, counts_at
from levbag_core.tokens import Tokens

_RATE, _FIRST_SQUARES = 1.5, 1e-3


@inline
def score_words(state: State, tokens: Tokens, row: int) -> None:
    """Put what a row's words add in the scratch."""
    weights, scores = state.weights, state.scratch.word_scores
    for first in range(0, len(scores), LANES):
        store(scores, first, 0.0)
    for token in range(tokens.starts[row], tokens.ends[row]):
        found = _row_of(state, tokens.keys[token])
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            for first in range(0, len(scores), LANES):
                store(scores, first, load(scores, first) + value * load(word, first))


@inline
def learn_words(state: State, tokens: Tokens, row: int, size: float) -> None:
    """Take a step of AdaGrad, along the errors in the scratch, whose squares add up to `size`."""
    weights, errors = state.weights, state.scratch.chances
    for token in range(tokens.starts[row], tokens.ends[row]):
        _add_row(state, tokens.keys[token])
        found = _row_of(state, tokens.keys[token])
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            word[len(errors)] = min(word[len(errors)] + value * value * size, MOST_SQUARES)
            step = _RATE * value / np.sqrt(word[len(errors)] + _FIRST_SQUARES)
            for first in range(0, len(errors), LANES):
                store(word, first, load(word, first) + step * load(errors, first))


@inline
def _row_of(state: State, key: np.uint32) -> int:
    """Once the rows have run out, new words share them, so that they can still be learned."""
    index, shared = state.weights.word_index, counts_at(state.replay.counts, 0).shared_words
    row = find_row(index, key, False)
    if row != UNKNOWN or shared == 0 or len(index.keys) == 0:
        return row
    return int(key) % shared % len(index.keys)


@inline
def _add_row(state: State, key: np.uint32) -> None:
    """With more memory, a word that has shared a row gets a copy of it."""
    weights, counts = state.weights, counts_at(state.replay.counts, 0)
    used, before = weights.word_index.used[0], _row_of(state, key)
    row = find_row(weights.word_index, key, True)
    if row == used and before != UNKNOWN:
        move_bytes(weights.words[row], weights.words[before], 4 * weights.words.shape[1])
    elif row == UNKNOWN and counts.shared_words == 0:
        counts.shared_words = used
