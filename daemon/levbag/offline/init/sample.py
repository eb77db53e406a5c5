"""Rows drawn evenly from a whole history, held column by column."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from levbag.offline.init.statistics import Codes, Floats
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.values import as_number, category_key, class_key, is_missing

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class SampledColumn:
    """One field's values in the sampled rows."""

    name: str
    values: list[float | str]  # each different one, as the file has it
    codes: Codes  # for each row, a position in `values`
    fraction: float  # of the history's rows that are in the sample

    @classmethod
    def of(cls, table: Table, name: str, fraction: float) -> "SampledColumn":
        places: dict[float | str, int] = {}
        codes = np.full(len(table), -1)
        for rows, distinct, which in table.distinct(name):
            keys = distinct if type(distinct[0]) is float else map(_key, distinct)
            found = [-1 if is_missing(key) else places.setdefault(key, len(places)) for key in keys]
            codes[rows] = np.take(found, which)
        return cls(name, list(places), codes, fraction)

    @cached_property
    def is_present(self) -> Mask:
        return self.codes >= 0

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The rows of each of `values`."""
        return np.bincount(self.codes[self.is_present], minlength=len(self.values))

    @cached_property
    def _spelled(self) -> list[float | None]:
        return list(map(as_number, self.values))

    @cached_property
    def numbers(self) -> Floats:
        """For each row, the number that it is or spells, or NaN."""
        return np.array([*self._spelled, None], np.float64)[self.codes]

    @cached_property
    def words(self) -> list[str]:
        """The values that are no numbers."""
        return [str(v) for v, n in zip(self.values, self._spelled, strict=True) if n is None]

    @property
    def recurrence(self) -> float:
        """About what share of the history's rows repeat a value. A sample meets fewer repeats."""
        return min(1.0, (1 - len(self.values) / max(int(self.counts.sum()), 1)) / self.fraction)

    @property
    def size(self) -> str:
        """How many values it has, in words."""
        may_have_more = self.fraction < 1 and (self.counts == 1).any()
        return f"{len(self.values):,}{' or more' if may_have_more else ''} different values"


def _key(text: str) -> float | str:
    """`17` is the number, but `017` and a number too long for a float stay text."""
    key = category_key(text)
    return float(key) if _PLAIN_INTEGER.fullmatch(key) else key


class ClassCounts:
    """A history's classes, each under its first spelling, and how many labels each has."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.counts: list[int] = []
        self._numbers: dict[str, int] = {}

    def add(self, labels: NDArray[np.object_]) -> None:
        for label, count in Counter(filter(None, labels.tolist())).items():
            number = self._numbers.setdefault(class_key(label), len(self.names))
            if number == len(self.names):
                self.names.append(label)
                self.counts.append(0)
            self.counts[number] += count

    def numbers(self, labels: NDArray[np.object_]) -> Codes:
        """Each label's place in `names`."""
        found = {label: self._numbers[class_key(label)] for label in set(labels.tolist()) if label}
        return np.array([found.get(label, -1) for label in labels.tolist()], np.intp)


@dataclass(frozen=True)
class Sample:
    """The sampled rows, in the file's order."""

    columns: dict[str, SampledColumn]
    classes: Codes  # Where only one class has labels, the rows without are a second.
    class_names: list[str]
    repeated_ids: float = 0.0  # about what share of the history's rows have an earlier row's id

    @cached_property
    def target(self) -> int:
        """The class to set against the rest: the rarer of two, or the commonest of more."""
        counts = np.bincount(self.classes[self.classes >= 0], minlength=2)
        return int(counts.argmin() if len(counts) == 2 else counts.argmax())
