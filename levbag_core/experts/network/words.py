"""Words and tags, which add straight to the classes' scores."""

import numpy as np

from levbag_core.compiled.jit import inline
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.experts.network.index import UNKNOWN, find_row
from levbag_core.experts.network.layout import State
from levbag_core.tokens import Tokens


@inline
def score_words(state: State, tokens: Tokens, row: int) -> None:
    """Put what a row's words add in the scratch."""
    weights, scores = state.weights, state.scratch.word_scores
    for first in range(0, len(scores), LANES):
        store(scores, first, 0.0)
    for token in range(tokens.starts[row], tokens.ends[row]):
        found = find_row(weights.word_index, tokens.keys[token], False)
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            for first in range(0, len(scores), LANES):
                store(scores, first, load(scores, first) + value * load(word, first))


@inline
def learn_words(state: State, tokens: Tokens, row: int, size: float) -> None:
    """Take a step of AdaGrad, along the errors in the scratch, whose squares add up to `size`."""
    weights, errors, tune = state.weights, state.scratch.chances, state.tune
    for token in range(tokens.starts[row], tokens.ends[row]):
        found = find_row(weights.word_index, tokens.keys[token], True)
        if found != UNKNOWN:
            word, value = weights.words[found], tokens.values[token]
            word[len(errors)] = min(word[len(errors)] + value * value * size, tune[5])
            step = tune[9] * value / np.sqrt(word[len(errors)] + tune[10])
            for first in range(0, len(errors), LANES):
                store(word, first, load(word, first) + step * load(errors, first))
