"""Checks a stream's labels: whether they are sorted, and whether a class has two spellings."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from levbag.offline.checks.spellings import similar_pair
from levbag.offline.readers.cells import coded
from levbag_core.encoding import limits
from levbag_core.encoding.values import class_key, quoted

# A few sorted files, one after another, have a few runs of each class.
_MOST_RUNS_PER_CLASS = 4
# How many times fewer changes of label than a shuffled stream has. Real streams whose labels come
# in runs, such as Electricity and Covertype, have 3 to 13 times fewer.
_FEWER_WITH_FEW_RUNS, _FEWER_OTHERWISE = 8, 25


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
        rows, changes = self._counts.total(), self._runs - 1
        if changes < 1:
            return []
        if_shuffled = rows - sum(count**2 for count in self._counts.values()) / rows
        has_few_runs = self._runs <= _MOST_RUNS_PER_CLASS * len(self._counts)
        if if_shuffled < changes * (_FEWER_WITH_FEW_RUNS if has_few_runs else _FEWER_OTHERWISE):
            return []
        times = "once" if changes == 1 else f"{changes:,} times"
        return [
            f"the rows seem to be sorted by class: the label changes only {times} in {rows:,} "
            "rows. A model scores well on them just by repeating the last label. Put the rows in "
            "the order in which they happened, or shuffle them"
        ]

    def spelling_warnings(self) -> list[str]:
        if (pair := similar_pair(self.classes)) is None:
            return []
        return [
            f"the labels {quoted(pair[0])} and {quoted(pair[1])} count as two classes. If they "
            "mean the same, spell them the same"
        ]
