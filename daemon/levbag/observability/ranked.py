"""A gauge over users' features that shows only the highest, so that its series are bounded."""

import heapq
from collections.abc import Callable, Iterator, Mapping

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

MOST_SERIES = 20


class RankedGauge(Collector):
    """A gauge by feature that exports only the highest values that `source` gives."""

    def __init__(self, name: str, description: str, model: str) -> None:
        self._name = name
        self._description = description
        self._model = model
        self.source: Callable[[], Mapping[str, float]] = dict  # asked at each scrape

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._description, labels=["model", "feature"])
        values = self.source()
        for feature in heapq.nlargest(MOST_SERIES, values, key=values.__getitem__):
            family.add_metric([self._model, feature], values[feature])
        yield family
