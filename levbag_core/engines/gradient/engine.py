"""The engine of gradient trees: their arrays, and the call into compiled code."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, record_from, records
from levbag_core.drift.adwin import Detector
from levbag_core.engines.gradient.decay import MEMORIES
from levbag_core.engines.gradient.layout import BARE_BYTES, ChainState, Stage
from levbag_core.engines.gradient.leaves import GradientRun
from levbag_core.engines.gradient.loop import Chain, run_batch
from levbag_core.engines.resampling import random_states
from levbag_core.engines.shared import RowBatch, SharedState
from levbag_core.engines.votes import RUN_LENGTH
from levbag_core.inputs.example import EXAMPLE_BYTES, column_count
from levbag_core.presets import Recipe
from levbag_core.tree.forest import Forest
from levbag_core.tree.layout import Rules
from levbag_core.tree.memory import PROMISE_RANKS


class GradientEngine:
    """Gradient boosting: a chain of trees whose values add up to each class's score."""

    def __init__(self, recipe: Recipe, seed: int, tree_bytes: int) -> None:
        count = recipe.members
        self._forest = Forest(count, tree_bytes, BARE_BYTES)
        self._chain = Chain(
            trees=self._forest.regions,
            stages=records(Stage, count),
            detectors=records(Detector, count),
            rules=record_from(Rules, recipe),
            state=record_from(ChainState, recipe, rates=1 / MEMORIES, age=0.0),
        )
        stages, self._state = (
            self._chain.stages.view(Stage.dtype),
            self._chain.state.view(ChainState.dtype),
        )
        stages["random_state"], stages["step"] = random_states(seed, count), recipe.learning_rate
        self._shape: tuple[int, int] | None = None

    def run(self, shared: SharedState, batch: RowBatch) -> int:
        self._make_room(batch.rows.shape[1], batch.probabilities.shape[1])
        return run_batch(shared, self._chain, batch, self._run)

    def add_class(self, classes: int) -> None:
        """Leaves take up a class when they are first wrong about it."""

    def latest_answers(self) -> NDArray[np.float32]:
        """[trees, classes, RUN_LENGTH]: the probabilities after each tree in the latest run."""
        return self._run.probabilities[1:]

    def column_gains(self, columns: int) -> NDArray[np.float64]:
        return self._forest.column_gains(columns)

    def parts(self) -> Parts:
        yield "stages", self._chain.stages
        yield "age", self._state["age"]
        yield "detectors", self._chain.detectors
        yield from self._forest.parts()

    def _make_room(self, features: int, classes: int) -> None:
        if self._shape != (features, classes):
            self._shape = features, classes
            self._run = GradientRun(
                examples=np.empty(
                    (RUN_LENGTH, EXAMPLE_BYTES + 4 * column_count(features)), np.uint8
                ),
                columns=np.zeros((column_count(features), RUN_LENGTH), np.float32),
                scores=np.zeros((classes, RUN_LENGTH), np.float32),
                probabilities=np.zeros(
                    (len(self._chain.trees) + 1, classes, RUN_LENGTH), np.float32
                ),
                has_class=np.zeros(classes, np.bool_),
                leaves=np.empty(RUN_LENGTH, np.int32),
                scratch=np.empty(max(PROMISE_RANKS, RUN_LENGTH), np.float32),
            )
