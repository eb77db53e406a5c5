"""Served events as the arrays that `Quality` takes."""

from collections.abc import Sequence

import numpy as np

from levbag.batch.events import EventBatch
from levbag_core.encoding.spellings import ClassIndex
from levbag_core.encoding.table import Mask
from levbag_core.evaluation.totals import Scored

LOWER_IS_BETTER = {"log_loss"}


class Classes:
    """Numbers classes as a learner does: in order of appearance, whatever their spelling."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.names = list(known)
        self._index = ClassIndex(known)

    def number(self, name: str) -> int:
        if (number := self._index.find(name)) is None:
            number = len(self.names)
            self._index.add(name)
            self.names.append(name)
        return number

    def knows(self, name: str) -> bool:
        return self._index.find(name) is not None

    def scored(self, events: EventBatch, among: Mask | slice = slice(None)) -> Scored:
        """Each event has a label and what was served for it. All their classes get numbers."""
        labels = events.labels.tolist()
        numbers = {label: self.number(label) for label in dict.fromkeys(labels)}
        truths = np.array([numbers[label] for label in labels], np.int32)
        predicted, probability = events.predictions.champion.against(self.names, truths)
        return Scored(truths[among], predicted[among], probability[among])
