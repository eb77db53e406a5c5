"""The label join's metrics."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from levbag.observability.metrics import Metrics


class JoinMetrics:
    """Counts the join's outcomes, and the share of the last `window` events that got a label."""

    def __init__(self, metrics: Metrics, window: int) -> None:
        self._metrics = metrics
        self._window = window
        self._recent: deque[tuple[int, int]] = deque()  # by commit: events labeled, and all
        self._labeled = self._ended = 0

    def count(
        self, events: Mapping[str, int], labels: Mapping[str, int], delays_ms: Sequence[int]
    ) -> None:
        """Takes one commit's outcomes."""
        metrics = self._metrics
        for counter, outcomes in ((metrics.join_events, events), (metrics.join_labels, labels)):
            for outcome, count in outcomes.items():
                counter.labels(metrics.model, outcome).inc(count)
        metrics.label_delay.observe(np.maximum(np.array(delays_ms, np.float64) / 1000, 0))
        ended = sum(
            count for outcome, count in events.items() if outcome not in ("repeated", "no_id")
        )
        if ended:
            self._update_coverage(events["joined"], ended)

    def show_watermark(self, milliseconds: int) -> None:
        self._metrics.watermark.labels(self._metrics.model).set(milliseconds / 1000)

    def _update_coverage(self, labeled: int, ended: int) -> None:
        self._recent.append((labeled, ended))
        self._labeled, self._ended = self._labeled + labeled, self._ended + ended
        while self._ended - self._recent[0][1] >= self._window:
            labeled, ended = self._recent.popleft()
            self._labeled, self._ended = self._labeled - labeled, self._ended - ended
        self._metrics.coverage.labels(self._metrics.model).set(self._labeled / self._ended)
