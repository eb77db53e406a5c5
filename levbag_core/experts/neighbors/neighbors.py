"""The memory of `neighbors`, and carrying over what an earlier shape has learned."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.simd import LANES
from levbag_core.experts.neighbors.metric import Metric
from levbag_core.experts.neighbors.search import Query, run_batch
from levbag_core.experts.neighbors.window import BLOCK, CATEGORY_SCALE, SORTED_VALUES, Window
from levbag_core.experts.protocol import Arrays, ExpertBatch, Shape

MOST_EXAMPLES = 512
_MOST_VALUES = 1 << 18  # in the window. It bounds the time that a wide row takes.


class Neighbors:
    """Keeps as many of the latest examples as fit, up to `MOST_EXAMPLES`."""

    def __init__(self, shape: Shape, seed: int, learned: Arrays) -> None:
        features = len(shape.is_category)
        room = (shape.max_bytes - 512 - 40 * features) // (12 * features + 24)
        size = max(min(room, MOST_EXAMPLES, _MOST_VALUES // max(features, 1)), 0) // BLOCK * BLOCK
        self.lacks_room = size == 0
        features *= size > 0
        self._window = window = Window(
            seen=np.zeros(1, np.int64),
            is_category=shape.is_category,
            values=np.full((size, features), np.nan),
            labels=np.zeros(size, np.int32),
            weights=np.zeros(size, np.float32),
            changed=np.zeros(features, np.int64),
            centres=np.zeros(features),
            scales=np.where(shape.is_category[:features], CATEGORY_SCALE, 0.0),
            points=np.empty((size // BLOCK, features, BLOCK), np.float32),
            sample=np.empty(SORTED_VALUES),
        )
        ages = -np.arange(2 * size) % max(size, 1)
        self._metric = Metric(
            relevance=np.ones(features, np.float32),
            recency=np.zeros(2),
            log_ages=np.log((1 + ages) / max(size, 1)).astype(np.float32),
            by_age=np.empty(2 * size, np.float32),
        )
        point, measured = np.empty(features, np.float32), np.empty(features, np.uint32)
        self._query = Query(point, measured, np.arange(LANES, dtype=np.float32))
        if size and learned and len(learned["labels"]):
            self._carry_over(learned)
        points = (window.values - window.centres) * window.scales
        with np.errstate(over="ignore"):  # An infinite gap is as far as any other.
            window.points[:] = points.reshape(size // BLOCK, BLOCK, features).transpose(0, 2, 1)

    def run(self, batch: ExpertBatch, answers: NDArray[np.float32]) -> None:
        if self._window.values.size:
            run_batch(self._window, self._metric, self._query, batch, answers)

    def arrays(self) -> Arrays:
        window = self._window
        held = min(int(window.seen[0]), len(window.labels))
        return {
            "seen": window.seen,
            "values": window.values[:held],
            "labels": window.labels[:held],
            "weights": window.weights[:held],
            "changed": window.changed,
            "centres": window.centres,
            "scales": window.scales,
            "relevance": self._metric.relevance,
            "recency": self._metric.recency,
        }

    def _carry_over(self, learned: Arrays) -> None:
        """A smaller ring keeps the latest examples."""
        window, seen = self._window, int(learned["seen"][0])
        (held, known), size = learned["values"].shape, len(window.labels)
        kept = np.arange(seen - min(held, size), seen)
        window.seen[0] = seen
        window.values[kept % size, :known] = learned["values"][kept % held]
        window.labels[kept % size] = learned["labels"][kept % held]
        window.weights[kept % size] = learned["weights"][kept % held]
        window.changed[:known] = learned["changed"]
        window.centres[:known], window.scales[:known] = learned["centres"], learned["scales"]
        self._metric.relevance[:known] = learned["relevance"]
        self._metric.recency[:] = learned["recency"]
