"""The engine of Hoeffding trees: their arrays and threads, and the call into compiled code."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, record_from, records
from levbag_core.drift.adwin import Detector
from levbag_core.engines.hoeffding.loop import MemberThread, new_run, run_batch
from levbag_core.engines.hoeffding.member_profiles import PROFILES, profile_of, recipe_for
from levbag_core.engines.hoeffding.members import Member, MemberOptions, Members, new_workspace
from levbag_core.engines.hoeffding.output_codes import code_keys
from levbag_core.engines.hoeffding.parallel import new_counters, stop_threads
from levbag_core.engines.hoeffding.vote_weights import new_vote_weights
from levbag_core.engines.resampling import random_states, weight_table
from levbag_core.engines.shared import RowBatch, SharedState
from levbag_core.engines.votes import RUN_LENGTH
from levbag_core.presets import Recipe
from levbag_core.tree.forest import Forest
from levbag_core.tree.layout import STATS_BYTES, Rules


class HoeffdingEngine:
    """An ensemble of Hoeffding trees, its members, which vote on each row."""

    def __init__(self, recipe: Recipe, seed: int, tree_bytes: int, threads: int) -> None:
        count = recipe.members
        profiles = [profile_of(member, recipe) for member in range(count)]
        rules = [record_from(Rules, recipe_for(one, recipe)) for one in profiles]
        self._forest = Forest(count, tree_bytes, STATS_BYTES)
        self._members = Members(
            trees=self._forest.regions,
            states=records(Member, count),
            detectors=records(Detector, count),
            rules=np.concatenate(rules),
            weight_table=weight_table(recipe),
            options=record_from(MemberOptions, recipe),
            vote_weights=new_vote_weights(count),
            turnover=np.zeros(PROFILES),
        )
        states = self._members.states.view(Member.dtype)
        states["random_state"] = random_states(seed, count)
        states["code_key"] = code_keys(seed, count)
        states["profile"] = profiles
        self._has_output_codes = recipe.has_output_codes
        # AdaBoost's members wait for each other's weights.
        self._threads = 1 if recipe.boosts_mistakes else _runnable(min(threads, count))
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1), "levbag-members")
        self._shape: tuple[int, int] | None = None

    def run(self, shared: SharedState, batch: RowBatch) -> int:
        self._make_room(batch.rows.shape[1], batch.probabilities.shape[1])
        # Waking a thread takes longer than a short batch does.
        threads = self._threads if len(batch.rows) >= RUN_LENGTH else 1
        counters = new_counters(len(self._members.trees))
        own, *others = (
            MemberThread(counters, at, threads, self._workspaces[at]) for at in range(threads)
        )
        try:
            with suppress(RuntimeError):  # With no thread to be had, the caller's does it all.
                for worker in others:
                    self._pool.submit(run_batch, shared, self._members, batch, self._run, worker)
            return run_batch(shared, self._members, batch, self._run, own)
        finally:
            stop_threads(counters)

    def add_class(self, classes: int) -> None:
        """A coded member that has yet to split is reset, with a code over all the classes."""
        if self._has_output_codes:
            unsplit = self._forest.unsplit()
            self._forest.reset(unsplit)
            self._members.states.view(Member.dtype)["first_classes"][unsplit] = classes

    def latest_answers(self) -> NDArray[np.float32]:
        """[members, classes, RUN_LENGTH]: the members' probabilities in the latest run."""
        return self._run.answers[:, : len(self._run.votes)]

    def column_gains(self, columns: int) -> NDArray[np.float64]:
        return self._forest.column_gains(columns)

    def parts(self) -> Parts:
        members = self._members
        yield "members", members.states
        yield "schemes", members.vote_weights.schemes
        yield "losses", members.vote_weights.losses.reshape(-1)
        yield "turnover", members.turnover
        yield "detectors", members.detectors
        yield from self._forest.parts()

    def _make_room(self, features: int, classes: int) -> None:
        if self._shape != (features, classes):
            self._shape = features, classes
            self._run = new_run(len(self._members.trees), features, classes)
            self._workspaces = [new_workspace(features, classes) for _ in range(self._threads)]


def _runnable(threads: int) -> int:
    """Threads spin while they wait, so any beyond the CPU quota or affinity only cost time."""
    if threads == 1:
        return 1
    from joblib import cpu_count  # Spares the default of one thread a tenth of a second.

    return min(threads, int(cpu_count()))
