"""Decoded events, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Event
from levbag.batch.refusals import Refusal
from levbag_core.encoding.table import Rows, Table

EventId = str | int | None


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Events in their order, a row each. It belongs to no model, and never changes.

    Its table has at most `MOST_CELLS`, unless it has only one row.
    """

    ids: NDArray[np.object_]  # each an `EventId`
    labels: NDArray[np.object_]  # each a str, or None
    weights: NDArray[np.float64]
    features: Table
    sources: NDArray[np.int64]  # each row's place among the records decoded, or its line in a file
    refusals: Sequence[Refusal] = field(default=())  # of those records that became no row

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def from_events(
        cls, events: Sequence[Event], sources: Sequence[int], refusals: Sequence[Refusal] = ()
    ) -> "EventBatch":
        return cls(
            objects(list(map(attrgetter("id"), events))),
            objects(list(map(attrgetter("label"), events))),
            np.array(list(map(attrgetter("weight"), events)), np.float64),
            Table.from_rows(list(map(attrgetter("features"), events))),
            np.array(sources, np.int64),
            refusals,
        )

    def take(self, rows: Rows | slice) -> "EventBatch":
        """These rows, in this order, without the refusals."""
        return EventBatch(
            self.ids[rows],
            self.labels[rows],
            self.weights[rows],
            self.features.take(rows),
            self.sources[rows],
        )


def objects(values: Sequence[object]) -> NDArray[np.object_]:
    """A column of Python values, which NumPy can pick from and reorder."""
    return np.fromiter(values, np.object_, len(values))
