"""An ensemble of Hoeffding trees as Python holds it: its arrays, its threads, and the call."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, record_from, records
from levbag_core.drift.adwin import Detector
from levbag_core.ensemble.codes import code_keys
from levbag_core.ensemble.crew import dismiss, new_crew
from levbag_core.ensemble.loop import Seat, new_run, run_batch
from levbag_core.ensemble.members import Member, Members, Method, new_workspace
from levbag_core.ensemble.resampling import random_states, weight_table
from levbag_core.ensemble.temperaments import TEMPERAMENTS, recipe_for, temperament_of
from levbag_core.ensemble.votes import RUN_LENGTH
from levbag_core.ensemble.weighing import new_weighing
from levbag_core.presets import Recipe
from levbag_core.stages.shared import Batch, Shared
from levbag_core.tree.forest import Forest
from levbag_core.tree.layout import TALLY_BYTES, Rules


class Ensemble:
    def __init__(self, recipe: Recipe, seed: int, tree_bytes: int, threads: int) -> None:
        count = recipe.members
        temperaments = [temperament_of(member, recipe) for member in range(count)]
        rules = [record_from(Rules, recipe_for(one, recipe)) for one in temperaments]
        self.forest = Forest(count, tree_bytes, TALLY_BYTES)
        self._members = Members(
            trees=self.forest.regions,
            states=records(Member, count),
            detectors=records(Detector, count),
            rules=np.concatenate(rules),
            weight_table=weight_table(recipe),
            method=record_from(Method, recipe),
            weighing=new_weighing(count),
            turnover=np.zeros(TEMPERAMENTS),
        )
        states = self._members.states.view(Member.dtype)
        states["random_state"] = random_states(seed, count)
        states["code_key"] = code_keys(seed, count)
        states["temperament"] = temperaments
        self._has_output_codes = recipe.has_output_codes
        # AdaBoost's members wait for each other's weights.
        self._threads = 1 if recipe.boosts_mistakes else _runnable(min(threads, count))
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1), "levbag-members")
        self._shape: tuple[int, int] | None = None

    def run(self, shared: Shared, batch: Batch) -> int:
        """Returns what `run_batch` does."""
        self._make_room(batch.rows.shape[1], batch.probabilities.shape[1])
        # Waking a thread takes longer than a short batch does.
        threads = self._threads if len(batch.rows) >= RUN_LENGTH else 1
        crew = new_crew(len(self._members.trees))
        own, *others = (Seat(crew, at, threads, self._workspaces[at]) for at in range(threads))
        try:
            with suppress(RuntimeError):  # With no thread to be had, the caller's does it all.
                for seat in others:
                    self._pool.submit(run_batch, shared, self._members, batch, self._run, seat)
            return run_batch(shared, self._members, batch, self._run, own)
        finally:
            dismiss(crew)

    def meet_class(self, classes: int) -> None:
        """A coded member that has yet to split starts again, with a code over all the classes."""
        if self._has_output_codes:
            young = self.forest.unsplit()
            self.forest.plant(young)
            self._members.states.view(Member.dtype)["first_classes"][young] = classes

    def latest_answers(self) -> NDArray[np.float32]:
        """[members, classes, RUN_LENGTH]: the members' probabilities in the latest run."""
        return self._run.answers[:, : len(self._run.votes)]

    def parts(self) -> Parts:
        members = self._members
        yield "members", members.states
        yield "schemes", members.weighing.schemes
        yield "losses", members.weighing.losses.reshape(-1)
        yield "turnover", members.turnover
        yield "detectors", members.detectors
        yield from self.forest.parts()

    def _make_room(self, features: int, classes: int) -> None:
        if self._shape != (features, classes):
            self._shape = features, classes
            self._run = new_run(len(self._members.trees), features, classes)
            self._workspaces = [new_workspace(features) for _ in range(self._threads)]


def _runnable(threads: int) -> int:
    """Threads spin while they wait, so any beyond the CPU quota or affinity only cost time."""
    if threads == 1:
        return 1
    from joblib import cpu_count  # Spares the default of one thread a tenth of a second.

    return min(threads, int(cpu_count()))
