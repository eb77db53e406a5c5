"""The expert itself: what it exports, and how it carries that over to another shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.experts.boosted.layout import (
    BOOSTING,
    FINDING_EDGES,
    FORESTS,
    LEAVES,
    Forest,
    ForestSize,
    Progress,
    State,
)
from levbag_core.experts.boosted.loop import run_batch
from levbag_core.experts.boosted.memory import new_state
from levbag_core.experts.protocol import Arrays, ExpertBatch, Shape


class Boosted:
    """Keeps a sample of the past, fits boosted trees to it over and over, and answers by them."""

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        self._state = state = new_state(shape, seed)
        self.lacks_room = state is None and len(shape.is_category) > 0
        if state is None or not learned:
            return
        _carry_counters(state, learned)
        state.sample.rows[: _progress(state)["held"], learned["sample_rows"].shape[1] :] = np.nan
        for name, ours in self.arrays().items():
            if not name.endswith(("progress", "size")):
                theirs = learned[name][: len(ours)]
                ours[tuple(map(slice, theirs.shape))] = theirs
        sample = state.sample
        held = sample.labels[: _progress(state)["held"]]
        sample.held[:] = np.bincount(held, minlength=shape.width)

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        if self._state is not None:
            run_batch(self._state, batch, answers)

    def arrays(self) -> Arrays:
        if self._state is None:
            return {}
        state, progress = self._state, _progress(self._state)
        sample, fit, held, binned = state.sample, state.fit, progress["held"], progress["binned"]
        fitted = _size(state.forests[progress["fits"] % FORESTS].size)
        chances = binned * fitted["width"] if progress["stage"] == BOOSTING else 0
        arrays: dict[str, NDArray[Any]] = {
            "progress": state.progress,
            "seen": sample.seen,
            "sample_rows": sample.rows[:held],
            "sample_labels": sample.labels[:held],
            "sample_weights": sample.weights[:held],
            "fit_varied": fit.varied[: progress["varied"]],
            "fit_bins": fit.bins[: binned * fitted["features"]],
            "fit_labels": fit.labels[:binned],
            "fit_weights": fit.weights[:binned],
            "fit_chances": fit.chances[:chances],
        }
        for place, forest in enumerate(state.forests):
            is_unedged = progress["stage"] == FINDING_EDGES and place == progress["fits"] % FORESTS
            edged = progress["edged"] if is_unedged else _size(forest.size)["features"]
            arrays |= {
                f"forest{place}_{name}": part for name, part in _parts(forest, edged).items()
            }
        return arrays


def _progress(state: State) -> Any:
    return state.progress.view(Progress.dtype)[0]


def _size(record: NDArray[np.uint8]) -> Any:
    return record.view(ForestSize.dtype)[0]


def _parts(forest: Forest, edged: int) -> Arrays:
    size = _size(forest.size)
    return {
        "size": forest.size,
        "edges": forest.edges[:edged],
        "priors": forest.priors[: size["width"]],
        "features": forest.features[: size["trees"]],
        "masks": forest.masks[: size["trees"]],
        "rates": forest.rates[: size["trees"]],
        "values": forest.values[: size["trees"] * LEAVES * size["width"]],
    }


def _carry_counters(state: State, learned: Arrays) -> None:
    """These give every other array its length. What no longer fits is left out."""
    state.progress[:] = learned["progress"]
    progress, room = _progress(state), len(state.sample.labels)
    must_restart = max(progress["held"], progress["binned"]) > room
    progress["held"] = min(progress["held"], room)
    for place, forest in enumerate(state.forests):
        forest.size[:] = learned[f"forest{place}_size"]
        size = _size(forest.size)
        if size["width"]:  # A forest's first trees are a forest too.
            most = min(len(forest.masks), len(forest.values) // (LEAVES * size["width"]))
            size["trees"], size["planned"] = min(size["trees"], most), min(size["planned"], most)
    if must_restart:
        state.forests[progress["fits"] % FORESTS].size[:] = 0
        for name in ("stage", "edged", "varied", "binned"):
            progress[name] = 0
        progress["fresh"] = progress["held"]
