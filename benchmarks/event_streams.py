"""The streams of raw events with late labels, read without any of levbag's code."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
from numpy.typing import NDArray

from tests.support.data import data_folder

NAMES = ("card-fraud", "hotel-bookings", "trader-ratings", "tutor-answers")


@dataclass(frozen=True)
class EventStream:
    """Events in time order. Times are in milliseconds since 1970."""

    path: Path
    ids: NDArray[np.int64]
    times: NDArray[np.int64]
    labels: NDArray[np.int64]  # 0 or 1
    label_times: NDArray[np.int64]
    columns: dict[str, NDArray[Any]]  # the raw fields

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, count: int) -> "EventStream":
        own = {name: value[:count] for name, value in vars(self).items() if np.ndim(value)}
        return replace(self, **own, columns={k: v[:count] for k, v in self.columns.items()})

    def order(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Events and labels by time, the events first: each one's row, and if it is a label."""
        order = np.argsort(np.concatenate([self.times, self.label_times]), kind="stable")
        return order % len(self), order >= len(self)


def read_stream(name: str) -> EventStream:
    path = data_folder() / "events" / f"{name}.csv.gz"
    table = pyarrow.csv.read_csv(path)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    times, label_times = (
        columns.pop(name).astype("M8[s]").astype(np.int64) * 1000 for name in ("time", "label_time")
    )
    return EventStream(path, columns.pop("id"), times, columns.pop("label"), label_times, columns)
