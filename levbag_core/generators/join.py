"""The paper's sigmoid join: one stream gives way to another."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from levbag_core.generators.stream import Batch, Draw, Stream, has_drifted


def join(before: Stream, after: Stream, position: float, width: float, seed: int = 1) -> Stream:
    """Each row is the next of one stream, `after` with 1 / (1 + exp(-4 (t - position) / width)).

    Features of one name and kind are shared, and the others are missing in the other stream's
    rows. Classes are matched by number.
    """
    features, columns = dict(before.features), []
    for name, categorical in after.features.items():
        while features.setdefault(name, categorical) != categorical:
            name += "b"
        columns.append(list(features).index(name))

    def start(random: np.random.Generator) -> Draw:
        sides = (
            (CyclingReader(before), list(range(len(before.features)))),
            (CyclingReader(after), columns),
        )

        def draw(positions: NDArray[np.int64]) -> Batch:
            rows = np.full((len(positions), len(features)), np.nan)
            labels = np.empty(len(positions), np.int32)
            is_after = has_drifted(random, positions, position, width)
            for chosen, (supply, own) in zip((~is_after, is_after), sides, strict=True):
                at = np.flatnonzero(chosen)
                rows[at[:, None], own], labels[at] = supply.take(len(at))
            return rows, labels

        return draw

    classes = max(before.classes, after.classes, key=len)
    length = min(int(position) + after.length, 2**62)
    return Stream(features=features, classes=classes, length=length, seed=seed, start=start)


class CyclingReader:
    """Reads any number of a stream's rows at a time, and starts again if it runs out."""

    def __init__(self, stream: Stream) -> None:
        self._batches = _endless(stream)
        self._rows, self._labels = next(self._batches)

    def take(self, count: int) -> Batch:
        while len(self._labels) < count:
            rows, labels = next(self._batches)
            self._rows, self._labels = np.vstack([self._rows, rows]), np.r_[self._labels, labels]
        taken = self._rows[:count], self._labels[:count]
        self._rows, self._labels = self._rows[count:], self._labels[count:]
        return taken


def _endless(stream: Stream) -> Iterator[Batch]:
    while True:
        yield from stream.batches()
