"""The champion's quality for each of the commonest values of the field `metrics.by`."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from levbag.observability.classes import OTHER
from levbag_core.evaluation.totals import Scored, Totals

MISSING = "(missing)"  # the segment of the events that have no value
MOST_SEGMENTS = 20
_OF_ALL_CLASSES = {
    "labels": "Labels in the quality window that belong to the segment.",
    "accuracy_ratio": "The champion's accuracy in the segment.",
    "log_loss": "The champion's mean log loss in the segment.",
    "roc_auc": "The champion's ROC AUC in the segment. Two classes only.",
}
_OF_POSITIVE_CLASS = {
    "positives": "How many of the segment's labels are of the positive class.",
    "precision_ratio": "The positive class's precision in the segment.",
    "recall_ratio": "The positive class's recall in the segment.",
}


@dataclass(frozen=True)
class SegmentedWindow:
    """A copy of the latest scored labels, each with the name of its segment."""

    field: str
    names: list[str]
    scored: Scored
    classes: list[str]
    positive: int | None  # the class that the config names


class SegmentGauges(Collector):
    """Works the figures out at each scrape, so a commit only has to hand it a `window`."""

    def __init__(self, model: str) -> None:
        self._model = model
        self.window: SegmentedWindow | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(
                f"levbag_segment_{name}", text, labels=["model", "field", "value", *more]
            )
            for figures, more in ((_OF_ALL_CLASSES, []), (_OF_POSITIVE_CLASS, ["class"]))
            for name, text in figures.items()
        }
        if (window := self.window) is not None and window.names:
            positive = _positive_class(window)
            for segment, totals in _by_segment(window):
                labels = [self._model, window.field, segment]
                for name, value in _figures(totals, positive).items():
                    more = [window.classes[positive]] if name in _OF_POSITIVE_CLASS else []
                    if value is not None:
                        families[name].add_metric(labels + more, value)
        yield from families.values()


def _positive_class(window: SegmentedWindow) -> int:
    """Unless one is named, the rarest in the whole window."""
    if window.positive is not None:
        return window.positive
    counts = np.bincount(window.scored.truth, minlength=len(window.classes))
    return len(counts) - 1 - int(counts[::-1].argmin())


def _by_segment(window: SegmentedWindow) -> Iterator[tuple[str, Totals]]:
    numbers = {name: number for number, name in enumerate([OTHER, *_commonest(window.names)])}
    own = np.fromiter(map(numbers.get, window.names, repeat(0)), np.int8, len(window.names))
    for name, number in numbers.items():
        if len(rows := np.flatnonzero(own == number)):
            scored = Scored._make(column[rows] for column in window.scored)
            yield name, Totals.of(scored, previous=-1, classes=len(window.classes), exact=True)


def _commonest(names: list[str]) -> list[str]:
    """And `MISSING`, which takes no value's place."""
    counts = Counter(names)
    del counts[MISSING]
    # A field such as an id would otherwise give Prometheus new series at every scrape.
    least = 1 if len(counts) <= MOST_SEGMENTS else 2
    ranked = heapq.nsmallest(
        MOST_SEGMENTS, ((-n, name) for name, n in counts.items() if n >= least)
    )
    return [*(name for _, name in ranked), MISSING]


def _figures(totals: Totals, positive: int) -> dict[str, float | None]:
    summary = totals.summary(positive)
    return {
        "labels": summary.count,
        "accuracy_ratio": summary.accuracy,
        "log_loss": summary.log_loss,
        "roc_auc": summary.roc_auc,
        "positives": int(totals.by_class[0, positive]),
        "precision_ratio": summary.precision[positive],
        "recall_ratio": summary.recall[positive],
    }
