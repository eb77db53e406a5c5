"""Answers and learns a batch, with examples from the whole past between its labels.

While labels come in order, the latest are the best guide, and replay is rare. The further out of
order they come, the more the network learns from its sample instead, and the more slowly.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, kernel
from levbag_core.compiled.records import move_bytes
from levbag_core.experts.network.knots import follow_values
from levbag_core.experts.network.layout import State, counts_at
from levbag_core.experts.network.passes import backward, find_tokens, forward
from levbag_core.experts.network.replay import draw, offer
from levbag_core.experts.network.words import learn_words, score_words
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.inputs.example import NO_LABEL

# With labels in order, and how far each of these moves when they are wholly out of order.
_REPLAYS, _MORE_REPLAYS = 0.125, 2.0  # for each label
_LESS_WEIGHT = 0.75  # of the label itself
_LESS_PACE = 0.55


@entry_point
def run_batch(state: State, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
    scratch, counts, classes = state.scratch, counts_at(state.replay.counts, 0), batch.classes
    for row in range(len(batch.labels)):
        label, values = batch.labels[row], batch.rows[row]
        if label == NO_LABEL and not batch.is_asked[row]:
            continue
        score_words(state, batch.tokens, row)
        tokens = find_tokens(state, values, label != NO_LABEL)
        forward(state, tokens, scratch.word_scores, classes)
        if counts.seen > 0:
            move_bytes(answers[row], scratch.chances, 4 * classes)
        if label == NO_LABEL:
            continue
        weight, disorder = batch.weights[row], batch.disorder[row]
        pace = 1.0 - _LESS_PACE * disorder
        size = backward(
            state, tokens, label, weight * (1.0 - _LESS_WEIGHT * disorder), pace, classes
        )
        if size > 0.0:
            learn_words(state, batch.tokens, row, size)
        if len(state.replay.labels):
            offer(state, values, label, weight)
            follow_values(state, values)
            counts.replays_due += _REPLAYS + _MORE_REPLAYS * disorder
            if counts.replays_due >= 1.0:
                _replay(state, pace, classes)
        counts.seen += 1


@kernel
def _replay(state: State, pace: float, classes: int) -> None:
    replay, counts = state.replay, counts_at(state.replay.counts, 0)
    for turn in range(int(counts.replays_due)):
        example = draw(state, turn)
        tokens = find_tokens(state, replay.rows[example], False)
        forward(state, tokens, replay.word_scores[example], classes)
        backward(state, tokens, replay.labels[example], replay.weights[example], pace, classes)
        counts.replays_due -= 1.0
