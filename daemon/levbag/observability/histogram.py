"""A Prometheus histogram that takes a whole batch at once; the library's takes one at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client.metrics_core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString


class BatchHistogram(Collector):
    """A histogram with the label `model`, which observes an array of values in one call."""

    def __init__(self, name: str, description: str, model: str, bounds: Sequence[float]) -> None:
        self._name = name
        self._description = description
        self._model = model
        self._bounds = np.array([*bounds, np.inf])
        # Replaced as one value, so that a scrape never sees counts and a sum that disagree.
        self._counts_and_sum = (np.zeros(len(self._bounds), np.int64), 0.0)

    def observe(self, values: np.ndarray) -> None:
        counts, total = self._counts_and_sum
        added = np.bincount(np.searchsorted(self._bounds, values), minlength=len(counts))
        self._counts_and_sum = (counts + added, total + float(values.sum()))

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._counts_and_sum
        family = HistogramMetricFamily(self._name, self._description, labels=["model"])
        buckets = zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True)
        family.add_metric([self._model], list(buckets), total)
        yield family
