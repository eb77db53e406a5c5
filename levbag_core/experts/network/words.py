"""Words and tags, which add straight to the classes' scores."""

import numpy as np

from levbag_core.compiled.jit import inline
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.experts.network.index import UNKNOWN, RowIndex, find_row
from levbag_core.experts.network.layout import MOST_SQUARES, State
from levbag_core.tokens import Tokens

_RATE, _FIRST_SQUARES = 1.5, 1e-3


@inline
def score_words(state: State, tokens: Tokens, row: int) -> None:
    """Put what a row's words add in the scratch."""
    weights, scores = state.weights, state.scratch.word_scores
    for first in range(0, len(scores), LANES):
        store(scores, first, 0.0)
    for token in range(tokens.starts[row], tokens.ends[row]):
        found = _row_of(weights.word_index, tokens.keys[token], False)
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            for first in range(0, len(scores), LANES):
                store(scores, first, load(scores, first) + value * load(word, first))


@inline
def learn_words(state: State, tokens: Tokens, row: int, size: float) -> None:
    """Take a step of AdaGrad, along the errors in the scratch, whose squares add up to `size`."""
    weights, errors = state.weights, state.scratch.chances
    for token in range(tokens.starts[row], tokens.ends[row]):
        found = _row_of(weights.word_index, tokens.keys[token], True)
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            word[len(errors)] = min(word[len(errors)] + value * value * size, MOST_SQUARES)
            step = _RATE * value / np.sqrt(word[len(errors)] + _FIRST_SQUARES)
            for first in range(0, len(errors), LANES):
                store(word, first, load(word, first) + step * load(errors, first))


@inline
def _row_of(index: RowIndex, key: np.uint32, may_add: bool) -> int:
    """Once all rows are taken, new words share them, so that they can still be learned."""
    row = find_row(index, key, may_add)
    is_full = 0 < len(index.keys) == index.used[0]
    return int(key) % len(index.keys) if row == UNKNOWN and is_full else row
