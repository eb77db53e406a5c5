"""Served events as the arrays that `Quality` takes."""

from collections.abc import Sequence

import numpy as np

from levbag.batch.event import Event
from levbag_core.encoding.values import class_key
from levbag_core.evaluation.totals import Scored

NO_ANSWER = -1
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

    def scored(self, events: Sequence[Event]) -> Scored:
        """Each event has a label and what was served for it."""
        labels = dict.fromkeys(event.label for event in events)
        numbers = {label: self.number(label) for label in labels if label is not None}
        answers = {name: number for number, name in enumerate(self.names)}
        truth, predicted, probability = [], [], []
        for event in events:
            assert event.label is not None
            assert event.served is not None
            truth.append(number := numbers[event.label])
            predicted.append(answers.get(event.served.prediction or "", NO_ANSWER))
            probability.append(event.served.probabilities.get(self.names[number], 0.0))
        return Scored(
            np.array(truth, np.int32), np.array(predicted, np.int32), np.array(probability)
        )
