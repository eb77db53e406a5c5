"""Each key's history, as features."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates import fading, inputs
from levbag_core.aggregates.clock import new_clock, put_back
from levbag_core.aggregates.keys import HASH_BITS, Entry, KeyTable, index
from levbag_core.aggregates.layout import RATED_CLASSES, Definition, Layout
from levbag_core.aggregates.stored import StoredAggregates
from levbag_core.archive import State
from levbag_core.encoding.spellings import ClassIndex
from levbag_core.encoding.table import Mask, Table
from levbag_core.encoding.values import category_key

_BUCKET_BYTES, _SUM_BYTES = 4, 8
_ROUNDING = 1e-9  # of a label's weight. A smaller remainder, once it is taken back, is an error.
_MOST_KEYS = 2**31 - 2  # Entries point to each other with 32 bits.
# Each field of an `Entry` that is stored, and its column there.
_STORED_FIELDS = {
    "key": "keys",
    "event_time": "event_times",
    "label_time": "label_times",
    "older": "older",
    "newer": "newer",
}


class CountedLabel(msgspec.Struct, array_like=True):
    """A label that the aggregates have counted. It is part of the journal's format."""

    label: str
    counted_at: dict[str, float] | None  # as in `Corrections`, if that was recorded
    delay: int  # milliseconds after its event, by which its time is estimated otherwise


class Corrections(NamedTuple):
    """By row, the labels that may be corrected later, and the labels that correct one now."""

    # Counting the row fills in the time at which it counts, by aggregate. Its weight fades from it.
    counted_at: dict[int, dict[str, float]]
    taken_back: dict[int, CountedLabel]  # the label that the row's replaces

    def moved(self, rows: NDArray[np.intp]) -> "Corrections":
        """`rows` has the new place of each row."""
        return Corrections(
            {int(rows[row]): times for row, times in self.counted_at.items()},
            {int(rows[row]): label for row, label in self.taken_back.items()},
        )


class Occurrences(NamedTuple):
    """Events and labels in their order. A label's row has the inputs of its event."""

    inputs: Table
    labels: NDArray[np.object_]  # None for an event
    corrections: Corrections = Corrections({}, {})

    def where(self, is_kept: Mask) -> "Occurrences":
        """All labels must be kept."""
        if is_kept.all():
            return self
        rows, corrections = is_kept.nonzero()[0], self.corrections.moved(np.cumsum(is_kept) - 1)
        return Occurrences(self.inputs.take(rows), self.labels[rows], corrections)


class Aggregates:
    """Keeps fading sums for each key, within `memory` bytes, and gives each event its features.

    Its state depends only on the events and labels and their order, not on how they are cut.
    """

    def __init__(
        self, definitions: tuple[Definition, ...], memory: int, state: State | None = None
    ) -> None:
        """`state` is an export, under any definitions and memory. What still applies is kept."""
        self.memory = memory
        self._keys = [inputs.key_column(one.by) for one in definitions]
        self._values = [inputs.value_column(field) for one in definitions for field in one.of]
        stored = state and StoredAggregates.of(state)
        self._open(Layout(definitions, stored.layout.classes if stored else ()), stored)

    def _open(self, layout: Layout, stored: StoredAggregates | None) -> None:
        self.layout = layout
        self._classes = ClassIndex(layout.classes)
        self._entries: NDArray[Any] = np.zeros(self.capacity + 1, Entry.dtype)
        self._table = KeyTable(
            self._entries,  # type: ignore[arg-type]
            np.zeros((self.capacity + 1, layout.width)),
            np.zeros(self.capacity, np.int32),
            np.zeros(len(layout.definitions), np.int64),
        )
        self._clock = new_clock()
        if stored is not None:
            stored = stored.fitted(layout, self.capacity)
            used = len(stored.keys)
            for field, column in _STORED_FIELDS.items():
                self._entries[field][:used] = getattr(stored, column)
            self._table.sums[:used], self._clock[:] = stored.sums, stored.clock
            index(self._table, used - 1)

    @property
    def bytes_per_key(self) -> int:
        return Entry.dtype.itemsize + _BUCKET_BYTES + self.layout.width * _SUM_BYTES

    @property
    def capacity(self) -> int:
        """How many keys it can hold, of all its aggregates together."""
        return min(max(self.memory // self.bytes_per_key - 1, 1), _MOST_KEYS)

    @property
    def key_counts(self) -> dict[str, int]:
        names = (one.name for one in self.layout.definitions)
        return dict(zip(names, self._table.counts.tolist(), strict=True))

    @property
    def nbytes(self) -> int:
        return (int(self._table.counts.sum()) + 1) * self.bytes_per_key

    def run(self, occurrences: Occurrences, is_counted: Mask) -> Table:
        """Returns the features of each event, as they were before it. Then it counts, if told to.

        Every label counts.
        """
        return Table.concatenate(list(self._run(occurrences, is_counted, reads=True)))

    def read(self, events: Table) -> Table:
        """The features of events with these inputs. It changes nothing."""
        labels, is_counted = np.full(len(events), None), np.zeros(len(events), np.bool_)
        return self.run(Occurrences(events, labels), is_counted)

    def count(self, occurrences: Occurrences) -> None:
        """Makes the same changes as `run`, and gives no features."""
        list(self._run(occurrences, np.ones(len(occurrences.labels), np.bool_), reads=False))

    def _run(self, occurrences: Occurrences, is_counted: Mask, reads: bool) -> Iterator[Table]:
        """A table for each stretch of rows up to a new class, which brings new features."""
        table, labels = occurrences.inputs, occurrences.labels.tolist()
        times = table.matrix([inputs.TIME])[:, 0]
        hashes, values = table.matrix(self._keys), table.matrix(self._values)
        start = 0
        for end, new_class in [*self._new_classes(labels), (len(labels), None)]:
            part = slice(start, end)
            actions = self._actions(labels[part], is_counted[part] & np.isfinite(times[part]))
            rows = fading.Rows(actions, times[part], hashes[part], values[part])
            names = self.layout.features
            features = np.full((np.count_nonzero(actions < 0) * reads, len(names)), np.nan)
            self._run_kernel(rows, features, start, occurrences.corrections)
            yield Table.from_matrices(names, features, (), [])
            if new_class is not None:
                self._add_class(new_class)
            start = end

    def _run_kernel(
        self, rows: fading.Rows, features: fading.Floats, first: int, corrections: Corrections
    ) -> None:
        """Pauses after each label in `corrections`, where `rows` start at the row `first`."""
        counted_at, taken_back = corrections
        pauses = sorted(r for r in {*counted_at, *taken_back} if 0 <= r - first < len(rows.actions))
        for row in pauses:
            count, first = row + 1 - first, row + 1
            head = fading.Rows._make([column[:count] for column in rows])
            fading.run(self._table, self.layout.shapes, self._clock, head, features)
            rows = fading.Rows._make([column[count:] for column in rows])
            features = features[np.count_nonzero(head.actions < 0) :]
            for one, at in self._latest_entries(head.hashes[-1].tolist()):
                if row in counted_at:
                    counted_at[row][one.name] = float(self._entries["label_time"][at])
                if row in taken_back:
                    self._take_back(one, at, taken_back[row], head.times[-1])
        fading.run(self._table, self.layout.shapes, self._clock, rows, features)

    def _latest_entries(self, hashes: list[float]) -> Iterator[tuple[Definition, int]]:
        """Those of the row that was just counted, as its keys are the most recently used."""
        keys, older, at = self._entries["key"], self._entries["older"], 0
        for number, hashed in reversed(list(enumerate(hashes))):
            if not math.isnan(hashed):
                if not (at := int(older[at])) or keys[at] != number << HASH_BITS | int(hashed):
                    return
                yield self.layout.definitions[number], at

    def _take_back(self, one: Definition, at: int, old: CountedLabel, event_time: float) -> None:
        """Subtracts what is left of a label's weight, from a key whose new label was just added.

        The sums may have lost the old label since, as by a rollback. So it takes no more than its
        class has, and leaves the new label whole.
        """
        time = event_time + old.delay if old.counted_at is None else old.counted_at.get(one.name)
        if time is None or math.isnan(time):  # This aggregate never counted it.
            return
        age = max(float(self._entries["label_time"][at]) - time, 0.0)
        sums, columns = self._table.sums[at], self.layout.sums_of(one)
        number = self._classes.find(old.label)
        if number is None and len(self._classes) < RATED_CLASSES:
            return
        for total in (place for place, each in enumerate(columns) if each.kind == "labels"):
            by_class = sums[total + 1 : total + 1 + len(self._classes)]
            own = max(sums[total] - by_class.sum(), 0.0) if number is None else by_class[number]
            weight = math.exp(-age / columns[total].span)
            taken = own if own < weight * (1 + _ROUNDING) else weight
            if number is not None:
                by_class[number] -= taken
            sums[total] = max(sums[total] - taken, by_class.sum(), 1.0)

    def _new_classes(self, labels: list[str | None]) -> list[tuple[int, str]]:
        """Each class that will get rates, with its first row."""
        new, added = list[tuple[int, str]](), ClassIndex()
        for label in dict.fromkeys(labels):
            if label is None or len(self._classes) + len(new) >= RATED_CLASSES:
                continue
            if self._classes.find(label) is None and added.find(label) is None:
                added.add(label)
                new.append((labels.index(label), category_key(label)))
        return new

    def _actions(self, labels: Sequence[str | None], is_counted: Mask) -> NDArray[np.int32]:
        numbers = {label: self._action(label) for label in set(labels)}
        actions = np.fromiter(map(numbers.__getitem__, labels), np.int32, len(labels))
        actions[(actions == fading.EVENT) & ~is_counted] = fading.READ_ONLY
        return actions

    def _action(self, label: str | None) -> int:
        if label is None:
            return fading.EVENT
        number = self._classes.find(label)
        return RATED_CLASSES if number is None else number

    def _add_class(self, name: str) -> None:
        layout = replace(self.layout, classes=(*self.layout.classes, name))
        if layout.width == self.layout.width:
            self.layout = layout
            self._classes.add(name)
        else:
            self._open(layout, self._stored().fitted(layout, _MOST_KEYS))

    def _stored(self) -> StoredAggregates:
        """It shares our memory."""
        used = int(self._table.counts.sum()) + 1
        columns = {column: self._entries[field][:used] for field, column in _STORED_FIELDS.items()}
        return StoredAggregates(self.layout, self._clock, sums=self._table.sums[:used], **columns)

    def put_clock_back(self, time: float) -> None:
        """For a caller that knows all later times to have been wrong."""
        put_back(self._clock, time)

    def export(self) -> State:
        """A copy. Equal histories give equal bytes."""
        meta, arrays = self._stored().as_state()
        return State(meta, {name: array.copy() for name, array in arrays.items()})

    def export_with_labels_of(self, earlier: State | None) -> State:
        """A copy for a rollback: its sums of labels are those of an earlier export, or none."""
        merged = self._stored().with_labels_of(StoredAggregates.of(earlier) if earlier else None)
        meta, arrays = merged.as_state()
        # The sums are new. The rest are small, and still ours.
        return State(meta, {k: v if v is merged.sums else v.copy() for k, v in arrays.items()})

    def digest(self) -> list[float]:
        """Figures in which two that have counted different things soon differ, found at once."""
        newest = self._entries["older"][0]
        figures = self._table.counts, self._clock, self._table.sums[newest]
        return list(np.concatenate(figures).tolist())


def warm_up_aggregates() -> None:
    """Compiles the kernels, or loads them from the cache."""
    first, second = ((Definition(name, ("key",), (), (("1s", 1000.0),)),) for name in "ab")
    aggregates = Aggregates(second, 1024, Aggregates(first, 1024).export())
    aggregates.count(Occurrences(Table.blank(0), np.empty(0, np.object_)))
