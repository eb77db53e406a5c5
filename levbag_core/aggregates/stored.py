"""Aggregates as JSON values and arrays, and the changes that are made to them in that form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.keys import HASH_BITS, order_by_recency
from levbag_core.aggregates.layout import Definition, Layout, Sum
from levbag_core.archive import NewerFormat, State

FORMAT = 1
_ARRAYS = ("clock", "keys", "event_times", "label_times", "older", "newer", "sums")
_HASH = (1 << HASH_BITS) - 1
_ROWS_AT_ONCE = 1 << 16  # Copying in parts keeps NumPy's temporary arrays small.


@dataclass(frozen=True)
class StoredAggregates:
    """The entries that are in use, with entry 0, as columns. See `keys.Entry`."""

    layout: Layout
    clock: NDArray[np.float64]
    keys: NDArray[np.int64]
    event_times: NDArray[np.float64]
    label_times: NDArray[np.float64]
    older: NDArray[np.int32]
    newer: NDArray[np.int32]
    sums: NDArray[np.float64]

    @classmethod
    def of(cls, state: State) -> "StoredAggregates":
        check_readable(state.meta)
        arrays = {name: state.arrays[name] for name in _ARRAYS}
        return cls(Layout(definitions_in(state), tuple(state.meta["classes"])), **arrays)

    def as_state(self) -> State:
        layout = {"definitions": self.layout.definitions, "classes": self.layout.classes}
        meta = msgspec.json.decode(msgspec.json.encode({"format": FORMAT, **layout}))
        return State(meta, {name: getattr(self, name) for name in _ARRAYS})

    def fitted(self, layout: Layout, capacity: int) -> "StoredAggregates":
        """In another layout, with at most so many keys: the most recently used.

        An aggregate with the same name and `by` keeps every sum that both layouts have.
        """
        is_alike = layout.definitions == self.layout.definitions
        if is_alike and layout.width == self.layout.width and len(self.keys) <= capacity + 1:
            return replace(self, layout=layout)
        renumbered = np.full(len(self.layout.definitions), -1)
        for ours, theirs in _pairs(self.layout, layout):
            renumbered[ours] = theirs
        order = np.empty(len(self.keys) - 1, np.int32)
        order_by_recency(np.array(self.older), order)
        kept = np.append(0, order[renumbered[self.keys[order] >> HASH_BITS] >= 0][:capacity])
        keys = renumbered[self.keys[kept] >> HASH_BITS] << HASH_BITS | self.keys[kept] & _HASH
        keys[0], places = 0, np.arange(len(kept), dtype=np.int32)
        moved = StoredAggregates(
            layout,
            self.clock,
            keys,
            self.event_times[kept],
            self.label_times[kept],
            older=np.roll(places, -1),
            newer=np.roll(places, 1),
            sums=np.zeros((len(kept), layout.width)),
        )
        for ours, theirs in _pairs(self.layout, layout):
            rows = moved._rows_of(theirs)
            _copy(self._named(ours), self.sums, kept[rows], moved._named(theirs), moved.sums, rows)
        return moved

    def with_labels_of(self, earlier: "StoredAggregates | None") -> "StoredAggregates":
        """These keys and their sums of events, with the sums of labels that `earlier` has."""
        layout = replace(self.layout, classes=earlier.layout.classes if earlier else ())
        sums, times = np.zeros((len(self.keys), layout.width)), np.full(len(self.keys), np.nan)
        whole = replace(self, layout=layout, label_times=times, sums=sums)
        for number in range(len(layout.definitions)):
            rows, named = self._rows_of(number), self._named(number, of_labels=False)
            _copy(named, self.sums, rows, whole._named(number), sums, rows)
        if earlier is None:
            return whole
        for old, new in _pairs(earlier.layout, layout):
            theirs, ours = earlier._rows_of(old), self._rows_of(new)
            hashes = earlier.keys[theirs] & _HASH, self.keys[ours] & _HASH
            _, in_theirs, in_ours = np.intersect1d(*hashes, True, return_indices=True)
            theirs, ours = theirs[in_theirs], ours[in_ours]
            times[ours] = earlier.label_times[theirs]
            named = earlier._named(old, of_labels=True)
            _copy(named, earlier.sums, theirs, whole._named(new), sums, ours)
        return whole

    def _rows_of(self, aggregate: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.keys[1:] >> HASH_BITS == aggregate) + 1

    def _named(self, aggregate: int, of_labels: bool | None = None) -> dict[Sum, int]:
        """An aggregate's columns: all of them, or only those of labels or of events."""
        sums = self.layout.sums_of(self.layout.definitions[aggregate])
        return {one: at for at, one in enumerate(sums) if of_labels in (None, one.is_of_labels)}


def definitions_in(state: State) -> tuple[Definition, ...]:
    return msgspec.convert(state.meta["definitions"], tuple[Definition, ...])


def check_readable(meta: dict[str, Any]) -> None:
    if (found := meta["format"]) > FORMAT:
        raise NewerFormat(f"its aggregates have format {found}, and we read up to {FORMAT}")


def _pairs(first: Layout, second: Layout) -> Iterator[tuple[int, int]]:
    """The numbers, in each, of the aggregates whose keys mean the same in both."""
    numbers = {(one.name, one.by): at for at, one in enumerate(second.definitions)}
    for at, one in enumerate(first.definitions):
        if (one.name, one.by) in numbers:
            yield at, numbers[one.name, one.by]


def _copy(
    source_columns: dict[Sum, int],
    source: NDArray[np.float64],
    source_rows: NDArray[np.intp],
    target_columns: dict[Sum, int],
    target: NDArray[np.float64],
    target_rows: NDArray[np.intp],
) -> None:
    """Copies the sums that both have."""
    shared = [one for one in source_columns if one in target_columns]
    read = np.array([source_columns[one] for one in shared], np.intp)
    written = np.array([target_columns[one] for one in shared], np.intp)
    for start in range(0, len(source_rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        target[np.ix_(target_rows[part], written)] = source[np.ix_(source_rows[part], read)]
