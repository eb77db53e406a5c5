"""Answers and learns a batch. A label moves leaves, may enter the sample, and pays for a refit."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point
from levbag_core.compiled.random import bits_at
from levbag_core.experts.boosted.answering import answer_row
from levbag_core.experts.boosted.layout import State, progress_at
from levbag_core.experts.boosted.refitting import refit
from levbag_core.experts.boosted.sample import offer
from levbag_core.experts.boosted.updating import update_leaves
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.inputs.example import NO_LABEL


@entry_point
def run_batch(state: State, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
    progress = progress_at(state.progress, 0)
    for row in range(len(batch.labels)):
        label, values = batch.labels[row], batch.rows[row]
        if batch.is_asked[row] and progress.fits > 0:
            answer_row(state, values, answers[row, : batch.classes])
        if label != NO_LABEL:
            update_leaves(state, values, label, batch.weights[row])
            progress.labels += 1
            key = bits_at(state.key, 2 * progress.labels)
            offer(state.sample, progress, key, values, label, batch.weights[row])
            refit(state, bits_at(state.key, 2 * progress.labels + 1))
