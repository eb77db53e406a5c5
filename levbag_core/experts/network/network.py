"""The network's memory: sharing it out, and carrying over what an earlier shape has learned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.simd import LANES
from levbag_core.experts.network.index import INDEX_BYTES, new_index
from levbag_core.experts.network.knots import SORTED_VALUES
from levbag_core.experts.network.layout import (
    HIDDEN,
    KNOTS,
    SLOTS,
    Knots,
    Replay,
    Scratch,
    State,
    Weights,
)
from levbag_core.experts.network.loop import run_batch
from levbag_core.experts.protocol import Arrays, ExpertBatch, Shape

# 0 direct, 1 hidden, 2 output rates, 3 init, 4 least, 5 most, 6 replays, 7 sample, 8 tails,
# 9 word rate, 10 word least, 11 skip, 12 fresh weight, 13 output init
TUNE = np.array([0.03, 0.1, 0.03, 0.1, 1.0, 1e4, 1, 65536, 1.0, 1.5, 1e-3, 1e-6, 1.0, 0.3])
_MOST_WORDS = 2**19


class Network:
    """Tokens add to the classes' scores directly, and through a layer of rectified units."""

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        features, width = len(shape.is_category), shape.width
        self._fixed = fixed = 1 + features * SLOTS
        row = HIDDEN + width + LANES
        spare = shape.max_bytes - 4 * (fixed * row + width * (HIDDEN + LANES))
        spare -= 8 * features * (KNOTS + 2) + 16
        self._state = None
        if spare < 0:
            return
        later = min(spare // 4 // (4 * row + INDEX_BYTES), _MOST_WORDS)
        words = min(spare // 2 // (4 * (width + LANES) + INDEX_BYTES), _MOST_WORDS)
        sample = min(spare // 4 // (8 * features + 4 * width + 8), int(TUNE[7])) if features else 0
        no_keys = np.empty(0, np.uint32)
        weights = Weights(
            rows=np.zeros((fixed + later, row), np.float32),
            later_values=new_index(later, learned.get("later_keys", no_keys)),
            outputs=np.zeros((width, HIDDEN + LANES), np.float32),
            words=np.zeros((words, width + LANES), np.float32),
            word_index=new_index(words, learned.get("word_keys", no_keys)),
        )
        random = np.random.default_rng([seed, 1])
        weights.rows[:fixed, :HIDDEN] = TUNE[3] * random.uniform(-1, 1, (fixed, HIDDEN))
        random = np.random.default_rng([seed, 2])
        weights.outputs[:, :HIDDEN] = TUNE[13] * random.uniform(-1, 1, (width, HIDDEN))
        self._state = State(
            is_category=shape.is_category,
            key=np.random.SeedSequence([seed, 3]).generate_state(1, np.uint64)[0],
            weights=weights,
            knots=Knots(np.full((features, KNOTS), np.inf), np.zeros((features, 2), np.int64)),
            replay=Replay(
                counts=np.zeros(2, np.int64),
                rows=np.zeros((sample, features)),
                labels=np.zeros(sample, np.int32),
                weights=np.zeros(sample, np.float32),
                word_scores=np.zeros((sample, width), np.float32),
            ),
            scratch=Scratch(
                offsets=np.zeros(2 + 2 * features, np.int64),
                shares=np.zeros(2 + 2 * features, np.float32),
                hidden=np.zeros(HIDDEN, np.float32),
                word_scores=np.zeros(width, np.float32),
                chances=np.zeros(width, np.float32),
                values=np.zeros(SORTED_VALUES),
                old_rows=np.zeros((KNOTS, row), np.float32),
                old_places=np.zeros(KNOTS),
            ),
            tune=TUNE,
        )
        if learned:
            self._carry_over(self._state, learned)

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        if self._state is not None and batch.classes:
            run_batch(self._state, batch, answers)

    def arrays(self) -> Arrays:
        if self._state is None:
            return {}
        _, _, weights, knots, replay, *_ = self._state
        later, words = int(weights.later_values.used[0]), int(weights.word_index.used[0])
        held = int(replay.counts[1])
        return {
            "rows": weights.rows[: self._fixed],
            "later_rows": weights.rows[self._fixed : self._fixed + later],
            "later_keys": weights.later_values.keys[:later],
            "outputs": weights.outputs,
            "word_rows": weights.words[:words],
            "word_keys": weights.word_index.keys[:words],
            "knots": knots.places,
            "seen": knots.seen,
            "count": replay.counts,
            "sample_rows": replay.rows[:held],
            "sample_labels": replay.labels[:held],
            "sample_weights": replay.weights[:held],
            "sample_word_scores": replay.word_scores[:held],
        }

    def _carry_over(self, state: State, learned: Arrays) -> None:
        replay = state.replay
        replay.counts[:] = learned["count"][0], min(learned["count"][1], len(replay.labels))
        replay.rows[: replay.counts[1]] = np.nan
        for name, ours in self.arrays().items():
            theirs = learned[name][: len(ours)]
            if name in ("rows", "later_rows", "word_rows"):  # The last lanes stay last.
                _fill_corner(ours[:, :-LANES], theirs[:, :-LANES])
                _fill_corner(ours[:, -LANES:], theirs[:, -LANES:])
            elif name != "count":
                _fill_corner(ours, theirs)


def _fill_corner(target: NDArray[Any], source: NDArray[Any]) -> None:
    target[tuple(map(slice, source.shape))] = source
