"""Served events as the arrays that `Quality` takes."""

from collections.abc import Sequence

import numpy as np

from levbag.batch.events import EventBatch
from levbag_core.encoding.table import Mask
from levbag_core.encoding.values import class_key
from levbag_core.evaluation.totals import Scored

LOWER_IS_BETTER = {"log_loss"}


class Classes:
    """Numbers classes as a learner does: in order of appearance, whatever their spelling."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.names: list[str] = []
        self._by_key: dict[str, int] = {}
        for name in known:
            self.number(name)

    def number(self, name: str) -> int:
        number = self._by_key.setdefault(class_key(name), len(self.names))
        if number == len(self.names):
            self.names.append(name)
        return number

    def knows(self, name: str) -> bool:
        return class_key(name) in self._by_key

    def scored(self, events: EventBatch, among: Mask | slice = slice(None)) -> Scored:
        """Each event has a label and what was served for it. All their classes get numbers."""
        labels = events.labels.tolist()
        numbers = {label: self.number(label) for label in dict.fromkeys(labels)}
        truths = np.array([numbers[label] for label in labels], np.int32)
        predicted, probability = events.predictions.champion.against(self.names, truths)
        return Scored(truths[among], predicted[among], probability[among])
