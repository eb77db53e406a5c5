"""A model's experts beside its trees, and the stacking of all their answers."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import records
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
from levbag_core.inputs.example import NO_LABEL
from levbag_core.presets import TREES
from levbag_core.tokens import Tokens

KINDS: dict[str, type[Expert]] = {"network": Network, "neighbors": Neighbors, "boosted": Boosted}
_STACKING = "stacking"
_FOR_ANY_EXPERTS = ("progress", "classes", "labels", "codes")  # of the stack's own arrays
_WIDENING_PERIOD = 256


class Stack:
    """Runs each expert over a batch, and then replaces the trees' answers with those of all.

    Widening copies all that the experts hold. So while new features keep coming, the experts take
    them in together, every `_WIDENING_PERIOD` labels.
    """

    def __init__(self, names: tuple[str, ...], seed: int, memory: Mapping[str, int]) -> None:
        """`names` may begin with the trees, which the model runs. `memory` is of each other one."""
        self._names, self._seed, self._memory = names, seed, memory
        self._experts: dict[str, Expert] = {}
        self._counters, self._classes = records(ModelCounters), np.zeros(0, np.uint8)
        self._inputs = Inputs(np.zeros(0, np.bool_), np.zeros(0, np.int32), records(LabelTotals))
        self._labels = self._inputs.labels.view(LabelTotals.dtype)[0]
        self._stacker = new_stacker(new_mixture(len(names)), records(Progress), 0)
        self._is_category = np.zeros(0, np.bool_)  # of all features; `_inputs` may have fewer

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self._names, self._stacker.mixture.weights.tolist(), strict=True))

    @property
    def without_room(self) -> list[str]:
        return [name for name, expert in self._experts.items() if expert.lacks_room]

    def widen(self, is_category: NDArray[np.bool_], classes: int) -> None:
        """Give it the model's features and classes. Call this before any use."""
        self._is_category = is_category
        if len(self._classes) < classes * CLASS_BYTES:
            self._classes = np.pad(self._classes, (0, classes * CLASS_BYTES - len(self._classes)))
        features = len(self._inputs.codes)
        if self._labels_until_widening() == 0:
            features, self._labels["widened_at"] = len(is_category), self._labels["count"]
        if (features, _width(classes)) != (len(self._inputs.codes), len(self._stacker.priors)):
            self._build(features, _width(classes), self._experts_arrays())

    def run(self, shared: SharedState, batch: RowBatch, tokens: Tokens, served: Served) -> None:
        """`batch` is valid, and holds the trees' answers."""
        # The trees have run ahead to the batch's end, so the stack keeps totals of its own.
        shared = shared._replace(counters=self._counters, classes=self._classes)
        if (wait := self._labels_until_widening()) is not None:
            learned = np.flatnonzero((batch.labels != NO_LABEL) & (batch.weights > 0))
            if len(learned) >= wait:
                end = learned[wait - 1] + 1
                self._run(shared, *_part(batch, tokens, served, slice(end)))
                self.widen(self._is_category, batch.probabilities.shape[1])
                batch, tokens, served = _part(batch, tokens, served, slice(end, None))
        self._run(shared, batch, tokens, served)

    def arrays(self) -> Arrays:
        """Views of all that it has learned. The names are stored."""
        own = {f"{_STACKING}.{name}": array for name, array in self._own_arrays().items()}
        return {**own, **self._experts_arrays()}

    def restore(
        self, is_category: NDArray[np.bool_], classes: int, saved: Arrays, had: Sequence[str]
    ) -> None:
        """From the arrays of a model that had these experts, or none, in any memory."""
        own = _under(_STACKING, saved) if had else _of_trees_alone(saved, len(is_category))
        self._is_category = is_category
        self._build(len(own["codes"]), _width(classes), saved)
        self._classes = np.zeros(classes * CLASS_BYTES, np.uint8)
        is_same = tuple(had) == self._names
        for name, array in self._own_arrays().items():
            if is_same or name in _FOR_ANY_EXPERTS:
                array[:] = own[name]
        if not is_same:
            self._reweigh(dict(zip(had or [TREES], own["weights"].tolist(), strict=True)))

    def _reweigh(self, before: dict[str, float]) -> None:
        """For other experts. Those that stay share all the weight, as they shared their part."""
        stays = np.array([name in before for name in self._names])
        own = np.array([before.get(name, 0.0) for name in self._names])
        shares = own if own.any() else stays if stays.any() else ~stays
        self._stacker.mixture.weights[:] = shares / shares.sum() * sum(before.values())

    def _labels_until_widening(self) -> int | None:
        """None if the experts have every feature."""
        if len(self._inputs.codes) == len(self._is_category):
            return None
        count, widened_at = int(self._labels["count"]), int(self._labels["widened_at"])
        if count == widened_at or count < _WIDENING_PERIOD:
            return 0
        return max(widened_at + _WIDENING_PERIOD - count, 0)

    def _run(self, shared: SharedState, batch: RowBatch, tokens: Tokens, served: Served) -> None:
        count, classes = batch.probabilities.shape
        is_asked = np.ones(count, np.bool_)
        if len(served.slots):  # A replay of the journal gives even a prompt label as a late one.
            is_asked = ~served.is_late | (batch.ages == 0)
        rows, labels = np.empty((count, len(self._inputs.codes))), np.empty_like(batch.labels)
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

    def _build(self, features: int, width: int, learned: Arrays) -> None:
        is_category = self._is_category[:features]
        for name, max_bytes in self._memory.items():
            shape = Shape(is_category, width, max_bytes)
            self._experts[name] = KINDS[name](shape, self._seed, _under(name, learned))
        codes = np.pad(self._inputs.codes, (0, features - len(self._inputs.codes)))
        self._inputs = Inputs(is_category, codes, self._inputs.labels)
        self._stacker = new_stacker(self._stacker.mixture, self._stacker.progress, width)

    def _own_arrays(self) -> Arrays:
        mixture = self._stacker.mixture
        return {
            "progress": self._counters,
            "classes": self._classes,
            "labels": self._inputs.labels,
            "codes": self._inputs.codes,
            "steps": self._stacker.progress,
            "weights": mixture.weights,
            "slopes": mixture.slopes,
            "curvature": mixture.curvature,
        }

    def _experts_arrays(self) -> Arrays:
        return {
            f"{name}.{part}": array
            for name, expert in self._experts.items()
            for part, array in expert.arrays().items()
        }


def _of_trees_alone(saved: Arrays, features: int) -> Arrays:
    """What stands for a stack's own arrays in a model that had none."""
    fresh: Arrays = {
        "labels": records(LabelTotals),
        "codes": np.zeros(features),
        "weights": np.ones(1),
    }
    classes = saved["classes"].copy()
    totals = classes.view(ClassTotals.dtype)  # Their biases are in the trees' answers already.
    totals["bias"] = totals["bias_evidence"] = 0.0
    return {"progress": saved["progress"], "classes": classes, **fresh}


def _under(name: str, arrays: Arrays) -> Arrays:
    prefix = f"{name}."
    return {key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)}


def _part(
    batch: RowBatch, tokens: Tokens, served: Served, rows: slice
) -> tuple[RowBatch, Tokens, Served]:
    tokens = tokens._replace(starts=tokens.starts[rows], ends=tokens.ends[rows])
    return RowBatch._make(column[rows] for column in batch), tokens, served.take(rows)


def _width(classes: int) -> int:
    return max(-(-classes // LANES), 1) * LANES
