"""A chain of gradient trees as Python holds it: its arrays, and the call."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, record_from, records
from levbag_core.boosting.layout import BARE_BYTES, Plan, Stage
from levbag_core.boosting.leaves import Run
from levbag_core.boosting.loop import Chain, run_batch
from levbag_core.boosting.pacing import MEMORIES
from levbag_core.drift.adwin import Detector
from levbag_core.ensemble.resampling import random_states
from levbag_core.ensemble.votes import RUN_LENGTH
from levbag_core.inputs.example import EXAMPLE_BYTES, column_count
from levbag_core.presets import Recipe
from levbag_core.stages.shared import Batch, Shared
from levbag_core.tree.forest import Forest
from levbag_core.tree.layout import Rules
from levbag_core.tree.memory import PROMISE_RANKS


class Booster:
    def __init__(self, recipe: Recipe, seed: int, tree_bytes: int) -> None:
        count = recipe.members
        self.forest = Forest(count, tree_bytes, BARE_BYTES)
        self._chain = Chain(
            trees=self.forest.regions,
            stages=records(Stage, count),
            detectors=records(Detector, count),
            rules=record_from(Rules, recipe),
            plan=record_from(Plan, recipe, rates=1 / MEMORIES, age=0.0),
        )
        stages, self._plan = self._chain.stages.view(Stage.dtype), self._chain.plan.view(Plan.dtype)
        stages["random_state"], stages["step"] = random_states(seed, count), recipe.learning_rate
        self._shape: tuple[int, int] | None = None

    def run(self, shared: Shared, batch: Batch) -> int:
        """Returns what `run_batch` does."""
        self._make_room(batch.rows.shape[1], batch.probabilities.shape[1])
        return run_batch(shared, self._chain, batch, self._run)

    def meet_class(self, classes: int) -> None:
        """Leaves take up a class when they are first wrong about it."""

    def latest_answers(self) -> NDArray[np.float32]:
        """[trees, classes, RUN_LENGTH]: the probabilities after each tree in the latest run."""
        return self._run.chances[1:]

    def parts(self) -> Parts:
        yield "stages", self._chain.stages
        yield "age", self._plan["age"]
        yield "detectors", self._chain.detectors
        yield from self.forest.parts()

    def _make_room(self, features: int, classes: int) -> None:
        if self._shape != (features, classes):
            self._shape = features, classes
            self._run = Run(
                examples=np.empty(
                    (RUN_LENGTH, EXAMPLE_BYTES + 4 * column_count(features)), np.uint8
                ),
                scores=np.zeros((classes, RUN_LENGTH), np.float32),
                chances=np.zeros((len(self._chain.trees) + 1, classes, RUN_LENGTH), np.float32),
                has_tally=np.zeros(classes, np.bool_),
                links=np.empty((2, RUN_LENGTH), np.int32),
                scratch=np.empty(PROMISE_RANKS, np.float32),
            )
