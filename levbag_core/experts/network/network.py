"""The network's memory: sharing it out, and carrying over what an earlier shape has learned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import records
from levbag_core.compiled.simd import LANES
from levbag_core.experts.network.index import INDEX_BYTES, new_index
from levbag_core.experts.network.knots import SORTED_VALUES
from levbag_core.experts.network.layout import (
    HIDDEN,
    KNOTS,
    SLOTS,
    Counts,
    Knots,
    Replay,
    Scratch,
    State,
    Weights,
)
from levbag_core.experts.network.loop import run_batch
from levbag_core.experts.protocol import Arrays, ExpertBatch, Shape

_MOST_ROWS = 2**19  # of words, and of categories' later values
_MOST_EXAMPLES = 2**16
_ROW_SPREAD, _OUTPUT_SPREAD = 0.2, 0.3  # of the first, random weights


class Network:
    """Tokens add to the classes' scores directly, and through a layer of rectified units."""

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        self._first_later = 1 + len(shape.is_category) * SLOTS  # row
        self._state = _new_state(shape, seed, learned)
        self.lacks_room = self._state is None
        if self._state is not None and learned:
            self._carry_over(self._state, learned)

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        if self._state is not None and batch.classes:
            run_batch(self._state, batch, answers)

    def arrays(self) -> Arrays:
        if self._state is None:
            return {}
        weights, knots, replay = self._state.weights, self._state.knots, self._state.replay
        later, words = int(weights.later_values.used[0]), int(weights.word_index.used[0])
        held = int(replay.counts.view(Counts.dtype)["held"][0])
        return {
            "rows": weights.rows[: self._first_later],
            "later_rows": weights.rows[self._first_later :][:later],
            "later_keys": weights.later_values.keys[:later],
            "outputs": weights.outputs,
            "word_rows": weights.words[:words],
            "word_keys": weights.word_index.keys[:words],
            "knots": knots.places,
            "values_seen": knots.seen,
            "knots_due": knots.due,
            "counts": replay.counts,
            "sample_rows": replay.rows[:held],
            "sample_labels": replay.labels[:held],
            "sample_weights": replay.weights[:held],
            "sample_word_scores": replay.word_scores[:held],
        }

    def _carry_over(self, state: State, learned: Arrays) -> None:
        """With less room, the rows and examples that come first in their arrays are kept."""
        replay = state.replay
        replay.counts[:] = learned["counts"]
        held = min(len(learned["sample_labels"]), len(replay.labels))
        replay.counts.view(Counts.dtype)["held"] = held
        replay.rows[:held] = np.nan
        for name, ours in self.arrays().items():
            theirs = learned[name][: len(ours)]
            if name in ("rows", "later_rows", "word_rows"):  # AdaGrad's sum stays last.
                _fill_corner(ours[:, :-LANES], theirs[:, :-LANES])
                _fill_corner(ours[:, -LANES:], theirs[:, -LANES:])
            elif name != "counts":
                _fill_corner(ours, theirs)


def _new_state(shape: Shape, seed: int, learned: Arrays) -> State | None:
    """None if the features' own rows don't fit. Words get half of the memory, if they can."""
    features, width = len(shape.is_category), shape.width
    own_rows, row = 1 + features * SLOTS, HIDDEN + width + LANES
    scratch = _new_scratch(features, width)
    spare = shape.max_bytes - 4 * (own_rows * row + width * (HIDDEN + LANES))
    spare -= 8 * features * (KNOTS + 2) + sum(part.nbytes for part in scratch) + 64
    if spare < 0:
        return None
    for_words = min(shape.max_bytes // 2, spare * 3 // 4)
    words, spare = (
        min(for_words // (4 * (width + LANES) + INDEX_BYTES), _MOST_ROWS),
        spare - for_words,
    )
    later = min(spare // 2 // (4 * row + INDEX_BYTES), _MOST_ROWS)
    sample = min(spare // 2 // (8 * features + 4 * width + 8), _MOST_EXAMPLES) if features else 0
    no_keys = np.empty(0, np.uint32)
    weights = Weights(
        rows=np.zeros((own_rows + later, row), np.float32),
        later_values=new_index(later, learned.get("later_keys", no_keys)),
        outputs=np.zeros((width, HIDDEN + LANES), np.float32),
        words=np.zeros((words, width + LANES), np.float32),
        word_index=new_index(words, learned.get("word_keys", no_keys)),
    )
    for_rows, for_outputs, for_replay = np.random.SeedSequence(seed).spawn(3)
    weights.rows[:own_rows, :HIDDEN] = _ROW_SPREAD * _random_rows(for_rows, own_rows)
    weights.outputs[:, :HIDDEN] = _OUTPUT_SPREAD * _random_rows(for_outputs, width)
    seen, due = np.zeros((2, features), np.int64)
    replay = Replay(
        counts=records(Counts),
        rows=np.zeros((sample, features)),
        labels=np.zeros(sample, np.int32),
        weights=np.zeros(sample, np.float32),
        word_scores=np.zeros((sample, width), np.float32),
    )
    knots, key = Knots(np.full((features, KNOTS), np.inf), seen, due), for_replay.generate_state(1)
    return State(shape.is_category, np.uint64(key[0]), weights, knots, replay, scratch)


def _new_scratch(features: int, width: int) -> Scratch:
    return Scratch(
        offsets=np.zeros(2 + 2 * features, np.int64),
        shares=np.zeros(2 + 2 * features, np.float32),
        hidden=np.zeros(HIDDEN, np.float32),
        word_scores=np.zeros(width, np.float32),
        chances=np.zeros(width, np.float32),
        values=np.zeros(SORTED_VALUES),
        old_rows=np.zeros((KNOTS, HIDDEN + width + LANES), np.float32),
        old_places=np.zeros(KNOTS),
    )


def _random_rows(seed: np.random.SeedSequence, rows: int) -> NDArray[np.float64]:
    """From -1 to 1. A row is the same however many follow it, and in every release of NumPy."""
    return (seed.generate_state(rows * HIDDEN) / 2**31 - 1).reshape(rows, HIDDEN)


def _fill_corner(target: NDArray[Any], source: NDArray[Any]) -> None:
    target[tuple(map(slice, source.shape))] = source
