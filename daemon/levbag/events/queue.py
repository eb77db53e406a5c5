"""Encoded rows that have not been through the model yet."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Effect, Event, Served
from levbag.events.reasons import Effects
from levbag_core.encoding.schema import Column
from levbag_core.model import Answers

Entry = tuple[int, Event, int]  # a row, its event, and how many labels were learned before it


def age_of(served: Served, labels: int) -> int:
    """How many have come since an answer, of the `labels` that all models have learned in turn."""
    # The count is lost with a lost model, and may then go back.
    return min(abs(labels - served.learned - served.earlier), 2**31 - 1)


@dataclass(slots=True)
class Queue:
    values: list[float] = field(default_factory=list)  # the rows, end to end
    labels: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    to_serve: list[Entry] = field(default_factory=list)
    late: list[Entry] = field(default_factory=list)  # to learn, and served by an earlier row
    to_score: list[tuple[Event, int]] = field(default_factory=list)  # event, class

    def rows(self, features: int) -> NDArray[np.float64]:
        return np.array(self.values, np.float64).reshape(len(self.labels), features)

    def ages(self, earlier: int) -> NDArray[np.int32]:
        """For each row to learn, how many labels lie between it and its prediction."""
        ages = np.zeros(len(self.labels), np.int32)
        if self.late:
            queued = {id(event): learned for _, event, learned in self.to_serve}
            for row, event, learned in self.late:
                if event.served:
                    ages[row] = age_of(event.served, learned + earlier)
                else:
                    ages[row] = learned - queued[id(event)]
        return ages

    def count_featureless(self, rows: NDArray[np.float64]) -> int:
        """How many of the rows to serve have no value."""
        blank = np.asarray(~np.isfinite(rows).any(axis=1))
        return sum(bool(blank[row]) for row, _, _ in self.to_serve) if blank.any() else 0

    def serve(self, answers: Answers, classes: list[str], earlier: int) -> None:
        """Sets `served` on the events that asked for it."""
        if not classes:
            for _, event, learned in self.to_serve:
                event.served = Served(None, {}, learned, None, None, earlier)
            return
        choices, shares = answers.choices.tolist(), answers.probabilities.tolist()
        for row, event, learned in self.to_serve:
            by_class = dict(zip(classes, shares[row]))  # noqa: B905 - a keyword doubles the cost
            event.served = Served(classes[choices[row]], by_class, learned, None, None, earlier)

    def give_reasons(self, effects: dict[int, Effects], columns: list[Column]) -> None:
        """Call it after `serve`. A column without a name has no values, and so is no reason."""
        names = [column.name or "" for column in columns]
        for row, event, _ in self.to_serve:
            assert event.served is not None
            event.served.reasons = [Effect(names[column], fall) for column, fall in effects[row]]
