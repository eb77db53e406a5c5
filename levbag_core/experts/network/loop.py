"""Answers and learns a batch. Each label is followed by one example from the whole past."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.random import below, bits_at
from levbag_core.compiled.records import move_bytes
from levbag_core.experts.network.knots import follow_values
from levbag_core.experts.network.layout import State
from levbag_core.experts.network.passes import backward, find_tokens, forward
from levbag_core.experts.network.words import learn_words, score_words
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.inputs.example import NO_LABEL


@entry_point
def run_batch(state: State, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
    scratch, classes = state.scratch, batch.classes
    for row in range(len(batch.labels)):
        label, values = batch.labels[row], batch.rows[row]
        if label == NO_LABEL and not batch.is_asked[row]:
            continue
        score_words(state, batch.tokens, row)
        tokens = find_tokens(state, values, False)
        forward(state, tokens, scratch.word_scores, classes)
        move_bytes(answers[row], scratch.chances, 4 * classes)
        if label == NO_LABEL:
            continue
        size = backward(state, tokens, label, batch.weights[row] * state.tune[12], classes)
        if size > 0.0:
            learn_words(state, batch.tokens, row, size)
        _admit(state, values)
        if len(state.replay.labels):
            for turn in range(int(state.tune[6])):
                _replay(state, classes, turn)
            _offer(state, values, label, batch.weights[row])
            follow_values(state, values)


@inline
def _admit(state: State, values: NDArray[np.float64]) -> None:
    for feature in range(len(values)):
        if state.is_category[feature] and values[feature] >= 16:
            find_tokens(state, values, True)
            return


@inline
def _replay(state: State, classes: int, turn: int) -> None:
    replay = state.replay
    seen, held = replay.counts[0], replay.counts[1]
    if held > 0:
        example = below(bits_at(state.key, 16 * seen + 1 + turn), held)
        tokens = find_tokens(state, replay.rows[example], False)
        forward(state, tokens, replay.word_scores[example], classes)
        backward(state, tokens, replay.labels[example], replay.weights[example], classes)


@inline
def _offer(state: State, row: NDArray[np.float64], label: int, weight: float) -> None:
    """Reservoir sampling: every example so far is as likely to be held."""
    replay = state.replay
    seen, place = replay.counts[0], replay.counts[1]
    replay.counts[0] += 1
    if place < len(replay.labels):
        replay.counts[1] += 1
    else:
        place = np.int64((bits_at(state.key, 16 * seen) >> np.uint64(1)) % np.uint64(seen + 1))
    if place < len(replay.labels):
        replay.labels[place], replay.weights[place] = label, weight
        move_bytes(replay.rows[place], row, 8 * len(row))
        scores = state.scratch.word_scores
        move_bytes(replay.word_scores[place], scores, 4 * len(scores))
