"""A model's experts beside its trees, and the stacking of all their answers."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import grown, records
from levbag_core.compiled.simd import LANES
from levbag_core.engines.shared import (
    CLASS_BYTES,
    ClassTotals,
    ModelCounters,
    RowBatch,
    SharedState,
)
from levbag_core.experts.boosted.boosted import Boosted
from levbag_core.experts.mixture import new_mixture
from levbag_core.experts.neighbors.neighbors import Neighbors
from levbag_core.experts.network.network import Network
from levbag_core.experts.preprocess import Inputs, LabelTotals, preprocess
from levbag_core.experts.protocol import Arrays, Expert, ExpertBatch, Shape
from levbag_core.experts.served import Served
from levbag_core.experts.stacking import Progress, combine, new_stacker
from levbag_core.presets import TREES
from levbag_core.tokens import Tokens

KINDS: dict[str, type[Expert]] = {"network": Network, "neighbors": Neighbors, "boosted": Boosted}
_STACKING = "stacking"


class Stack:
    """Runs each expert over a batch, and then replaces the trees' answers with those of all."""

    def __init__(self, names: tuple[str, ...], seed: int, memory: Mapping[str, int]) -> None:
        """`names` may begin with the trees, which the model runs. `memory` is of each other one."""
        self._names, self._seed, self._memory = names, seed, memory
        self._experts: dict[str, Expert] = {}
        self._counters, self._classes = records(ModelCounters), np.zeros(0, np.uint8)
        self._inputs = Inputs(np.zeros(0, np.bool_), np.zeros(0, np.int32), records(LabelTotals))
        self._stacker = new_stacker(new_mixture(len(names)), records(Progress), 0)
        self._size = -1, -1  # the features and classes that it is built for

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self._names, self._stacker.mixture.weights.tolist(), strict=True))

    def widen(self, is_category: NDArray[np.bool_], classes: int) -> None:
        """Call this before any use. It copies the experts, so once for many new features."""
        if self._size == (len(is_category), classes):
            return
        width = _width(classes)
        if (len(is_category), width) != (self._size[0], _width(self._size[1])):
            self._build(is_category, width, self._experts_arrays())
        self._classes = grown(self._classes, classes * CLASS_BYTES, fill=0)
        self._size = len(is_category), classes

    def restore(
        self, is_category: NDArray[np.bool_], classes: int, saved: Arrays, names: Sequence[str]
    ) -> None:
        """From a model's arrays. It had these experts, or none, and may have had other memory.

        An expert that it lacked starts with no weight, unless they all do.
        """
        self._build(is_category, _width(classes), saved)
        self._size, mixture = (len(is_category), classes), self._stacker.mixture
        prefix = f"{_STACKING}." if names else ""
        self._counters[:] = saved[f"{prefix}progress"]
        self._classes = saved[f"{prefix}classes"].copy()
        if names:
            self._inputs.labels[:] = saved[f"{prefix}labels"]
            self._inputs.codes[:] = saved[f"{prefix}codes"]
        kept = [place for place, name in enumerate(self._names) if name in (names or [TREES])]
        if kept:
            mixture.weights[:] = 0.0
            mixture.weights[kept] = 1 / len(kept)
        if 0 < len(names) == len(kept):
            mixture.weights[kept] = saved[f"{prefix}weights"]
        else:  # The biases were for another mixture.
            totals = self._classes.view(ClassTotals.dtype)
            totals["bias"] = totals["bias_evidence"] = 0.0
        if tuple(names) == self._names:
            self._stacker.progress[:] = saved[f"{prefix}steps"]
            mixture.slopes[:] = saved[f"{prefix}slopes"]
            mixture.curvature[:] = saved[f"{prefix}curvature"]

    def arrays(self) -> Arrays:
        """Views of all that it has learned. The names are stored."""
        return {
            f"{_STACKING}.progress": self._counters,
            f"{_STACKING}.classes": self._classes[: self._size[1] * CLASS_BYTES],
            f"{_STACKING}.labels": self._inputs.labels,
            f"{_STACKING}.codes": self._inputs.codes,
            f"{_STACKING}.steps": self._stacker.progress,
            f"{_STACKING}.weights": self._stacker.mixture.weights,
            f"{_STACKING}.slopes": self._stacker.mixture.slopes,
            f"{_STACKING}.curvature": self._stacker.mixture.curvature,
            **self._experts_arrays(),
        }

    def run(self, shared: SharedState, batch: RowBatch, tokens: Tokens, served: Served) -> None:
        """`batch` is valid, and holds the trees' answers."""
        count, classes = batch.probabilities.shape
        # The trees have run ahead to the batch's end, so the stack keeps totals of its own.
        shared = shared._replace(counters=self._counters, classes=self._classes)
        is_asked = np.ones(count, np.bool_)
        if len(served.slots):  # A replay of the journal gives even a prompt label as a late one.
            is_asked = ~served.is_late | (batch.ages == 0)
        rows, labels = np.empty_like(batch.rows), np.empty_like(batch.labels)
        weights, disorder = np.empty(count, np.float32), np.empty(count, np.float32)
        theirs = ExpertBatch(rows, tokens, labels, weights, is_asked, classes, disorder)
        preprocess(self._inputs, shared, batch, theirs)
        answers = np.full((len(self._names), count, _width(classes)), np.nan, np.float32)
        for name, own in zip(self._names, answers, strict=True):
            if name == TREES:
                own[:, :classes] = batch.probabilities
            else:
                self._experts[name].run(theirs, own)
        combine(self._stacker, shared, batch, theirs, answers, served)

    def _build(self, is_category: NDArray[np.bool_], width: int, learned: Arrays) -> None:
        for name, max_bytes in self._memory.items():
            prefix = f"{name}."
            own = {k.removeprefix(prefix): v for k, v in learned.items() if k.startswith(prefix)}
            self._experts[name] = KINDS[name](Shape(is_category, width, max_bytes), self._seed, own)
        codes = np.pad(self._inputs.codes, (0, len(is_category) - len(self._inputs.codes)))
        self._inputs = Inputs(is_category, codes, self._inputs.labels)
        self._stacker = new_stacker(self._stacker.mixture, self._stacker.progress, width)

    def _experts_arrays(self) -> Arrays:
        return {
            f"{name}.{part}": array
            for name, expert in self._experts.items()
            for part, array in expert.arrays().items()
        }


def _width(classes: int) -> int:
    return max(-(-classes // LANES), 1) * LANES
