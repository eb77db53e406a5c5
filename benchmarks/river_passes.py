"""A test-then-train pass of River's leveraging bagging."""

import pickle
import time
from collections.abc import Hashable

from river.ensemble import LeveragingBaggingClassifier
from river.tree import HoeffdingTreeClassifier

from benchmarks.river_loop import MEMBERS, require_fast_engine
from benchmarks.segments import Segment
from benchmarks.streams import Stream


def river_pass(stream: Stream) -> Segment:
    """Categories go in as numbers, which keeps River on its fast Rust trees.

    Python can't weigh those, so the size is that of the model's pickle: a lower bound.
    """
    model = LeveragingBaggingClassifier(HoeffdingTreeClassifier(), n_models=MEMBERS, seed=1)
    events: list[dict[Hashable, float]] = [
        dict(zip(stream.features, row, strict=True)) for row in stream.rows.tolist()
    ]
    correct, started = 0, time.process_time()
    for features, label in zip(events, stream.labels.tolist(), strict=True):
        correct += model.predict_one(features) == label
        model.learn_one(features, label)
    seconds = time.process_time() - started
    require_fast_engine(model)
    return Segment(len(events), correct, seconds, len(pickle.dumps(model)))
