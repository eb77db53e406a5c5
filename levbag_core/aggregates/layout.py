"""What an aggregate keeps for each key, and the features that it gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

RATED_CLASSES = 32  # The first so many get rates. Later ones count only as labels.
_RESERVED_CLASSES = 2  # Room for these spares a stream of two classes from ever moving its sums.


class Definition(msgspec.Struct, frozen=True):
    """One aggregate. It is part of the snapshot format."""

    name: str
    by: tuple[str, ...]
    of: tuple[str, ...]
    over: tuple[tuple[str, float], ...]  # each span's name and milliseconds, the shortest first

    def features(self, classes: tuple[str, ...]) -> list[str]:
        """Their names, in the order in which the kernel writes them."""
        means, rates = [f"{field}.mean" for field in self.of], [f"rate.{one}" for one in classes]
        in_each_span = ["count", *means, "labels", *rates]
        names = [f"{figure}.{span}" for span, _ in self.over for figure in in_each_span]
        names += ["since_last", *(f"{field}.ratio" for field in self.of)]
        return [f"{self.name}.{name}" for name in names]

    def gives(self, feature: str) -> bool:
        """Whether that is one of its features, for any class."""
        is_rate = feature.startswith(f"{self.name}.rate.")
        spans = tuple(f".{span}" for span, _ in self.over)
        return feature in self.features(()) or (is_rate and feature.endswith(spans))


class Sum(NamedTuple):
    """What one column of a key's sums adds up. It keeps its meaning when the layout changes."""

    span: float
    kind: str  # events, values, total, labels or class
    of: str | int | None = None  # a field, or a class's number

    @property
    def is_of_labels(self) -> bool:
        return self.kind in ("labels", "class")


class Shapes(NamedTuple):
    """A layout, as the kernel takes it."""

    spans: NDArray[np.float64]  # [aggregates, most spans], in milliseconds
    span_counts: NDArray[np.int64]
    field_counts: NDArray[np.int64]
    classes: int  # that have rates
    class_room: int  # columns for those, in each span


@dataclass(frozen=True)
class Layout:
    """The aggregates of one table, and the classes that they have met."""

    definitions: tuple[Definition, ...]
    classes: tuple[str, ...] = ()

    def sums_of(self, definition: Definition) -> list[Sum]:
        """The columns of a key's row, in the order in which the kernel uses them."""
        kinds: list[tuple[str, str | int | None]] = [("events", None)]
        kinds += [(kind, field) for field in definition.of for kind in ("values", "total")]
        kinds += [("labels", None), *(("class", number) for number in range(self.class_room))]
        return [Sum(span, *kind) for _, span in definition.over for kind in kinds]

    @property
    def class_room(self) -> int:
        return max(len(self.classes), _RESERVED_CLASSES)

    @cached_property
    def width(self) -> int:
        """Of a row of sums. All aggregates share one table, so that they share its bound."""
        return max(len(self.sums_of(one)) for one in self.definitions)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(name for one in self.definitions for name in one.features(self.classes))

    @cached_property
    def shapes(self) -> Shapes:
        span_counts = np.array([len(one.over) for one in self.definitions], np.int64)
        spans = np.zeros((len(span_counts), span_counts.max()))
        for row, one in zip(spans, self.definitions, strict=True):
            row[: len(one.over)] = [length for _, length in one.over]
        field_counts = np.array([len(one.of) for one in self.definitions], np.int64)
        return Shapes(spans, span_counts, field_counts, len(self.classes), self.class_room)
