"""Checks a stream's labels: whether they are sorted, and whether a class has two spellings."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from levbag.offline.checks.spellings import similar_pair
from levbag.offline.readers.cells import coded
from levbag_core.encoding import limits
from levbag_core.encoding.values import class_key, quoted
from levbag_core.evaluation.stream_warnings import order_warnings


def one_class_warning(name: str, column: str | None) -> str:
    where = f" in {quoted(column)}" if column else ""
    return (
        f"every label{where} is {quoted(name)}. With only one class there is nothing to learn, and "
        "the figures mean nothing. If another column holds the label, name it with --label"
    )


class LabelCheck:
    """Counts each class, and how often a label differs from the one before it."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # each class's first spelling, by `class_key`
        self._counts = Counter[str]()
        self._last: str | None = None
        self._runs = 0

    @property
    def classes(self) -> list[str]:
        return list(self._names.values())

    def add(self, labels: NDArray[np.object_]) -> None:
        """None of them is missing."""
        if not len(labels) or len(self._names) > limits.CLASSES:
            return
        spellings, codes = coded(labels.tolist())
        keys = list(map(class_key, spellings))
        for key, spelling, count in zip(keys, spellings, np.bincount(codes).tolist(), strict=True):
            self._names.setdefault(key, spelling)
            self._counts[key] += count
        classes = coded(keys).codes[codes]
        self._runs += int(np.count_nonzero(np.diff(classes))) + (keys[codes[0]] != self._last)
        self._last = keys[codes[-1]]

    def order_warnings(self) -> list[str]:
        return order_warnings(self._counts.values(), self._runs)

    def spelling_warnings(self, has_envelope: bool = False) -> list[str]:
        if (pair := similar_pair(self.classes, has_envelope)) is None:
            return []
        return [
            f"the labels {quoted(pair[0])} and {quoted(pair[1])} count as two classes. If they "
            "mean the same, spell them the same"
        ]
