"""Every event of a history as numbers: its times, its class, its keys and its amounts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.offline.history.ending import YEAR_3000
from levbag.offline.history.label_dates import LabelDates
from levbag.offline.init.sample import SampledColumn
from levbag.offline.init.statistics import Codes, Floats
from levbag.offline.init.survey import Survey
from levbag.offline.spool import Spool
from levbag_core.aggregates.inputs import hashed_keys
from levbag_core.compiled.random import STRIDE
from levbag_core.encoding.table import Mask, Table
from levbag_core.features.times import read_times

MOST_ROWS = 400_000  # in memory at once
_FEWEST_KEYS = 200
_TIME, _KNOWN, _CLASS, _OTHERS = range(4)


@dataclass(frozen=True)
class KeyedEvents:
    """All the events of some of a key's values, in time order."""

    keys: Codes
    times: Floats
    known: Floats  # when each label came
    classes: Codes
    amounts: dict[str, Floats]
    fraction: float  # of the key's values that are here


class EventLog:
    """The events that have a time, on disk. Without `label_time`, labels are known at once."""

    def __init__(
        self,
        survey: Survey,
        times: tuple[str, str | None],
        day_first: bool | None,
        keys: Sequence[str],
        amounts: Sequence[str],
    ) -> None:
        self._keys, self._amounts = list(keys), list(amounts)
        self.rows = self.delayed = 0
        self._dates = LabelDates()
        self._spool = Spool(survey.name, map(_as_batch, self._read(survey, *times, day_first)))
        self.longest_delay = max((_delays(one).max(initial=0) for one in self._chunks), default=0.0)

    def close(self) -> None:
        self._spool.close()

    @property
    def _chunks(self) -> Iterator[Floats]:
        for batch in self._spool:
            chunk = batch.features.numbers.copy()
            chunk[:, _KNOWN] = self._dates.corrected(chunk[:, _KNOWN])
            yield chunk

    def _read(
        self, survey: Survey, time: str, label_time: str | None, day_first: bool | None
    ) -> Iterator[Floats]:
        for batch in survey.spool:
            table = batch.features
            times = read_times(table, time, day_first)[0]
            known = read_times(table, label_time, day_first)[0] if label_time else times
            has_come = batch.has_label & (known < YEAR_3000)
            self._dates.add(np.where(has_come, known, np.nan), times)
            known = np.where(has_come, np.maximum(known, times), np.nan)
            keys = [hashed_keys(table, [key]) for key in self._keys]
            amounts = [_numbers(table, field) for field in self._amounts]
            columns = [times, known, survey.classes_of(batch), *keys, *amounts]
            chunk = np.column_stack(columns)[np.isfinite(times)]
            self.rows += len(chunk)
            self.delayed += len(_delays(chunk))
            yield chunk

    def delays(self) -> Floats:
        """From event to label, for an even sample of the labels."""
        step = self.delayed // MOST_ROWS + 1
        return np.concatenate([_delays(chunk)[::step] for chunk in self._chunks])

    def events_by(self, by: Sequence[str], values: int, default_wait: float) -> KeyedEvents:
        """`values` is the least that the key has. A label with no time takes `default_wait`."""
        fraction = min(1.0, max(MOST_ROWS / self.rows, _FEWEST_KEYS / values))
        columns = [_OTHERS + self._keys.index(field) for field in by]

        def is_picked(chunk: Floats) -> Mask:
            has_key = np.isfinite(chunk[:, columns]).all(axis=1)
            return np.asarray(has_key & (_hashes(chunk[:, columns]) <= fraction * 2.0**64))

        rows = self._first_rows(is_picked)
        rows = rows[np.argsort(rows[:, _TIME], kind="stable")]
        times, known = rows[:, _TIME], rows[:, _KNOWN]
        return KeyedEvents(
            np.unique(_hashes(rows[:, columns]), return_inverse=True)[1],
            times,
            np.where(np.isnan(known), times + default_wait, known),
            rows[:, _CLASS].astype(np.intp),
            dict(zip(self._amounts, rows[:, _OTHERS + len(self._keys) :].T, strict=True)),
            fraction,
        )

    def _first_rows(self, is_picked: Callable[[Floats], Mask]) -> Floats:
        """A few very common values can make far more rows than their share."""
        parts, room = [], MOST_ROWS * 3 // 2
        for chunk in self._chunks:
            parts.append(chunk[is_picked(chunk)][:room])
            if (room := room - len(parts[-1])) == 0:
                break
        return np.concatenate(parts)


def _numbers(table: Table, field: str) -> Floats:
    """JSON often has its amounts in quotes."""
    if field in table.text_names:
        return SampledColumn.of(table, field, fraction=1.0).numbers
    return table.matrix([field])[:, 0]


def _as_batch(chunk: Floats) -> EventBatch:
    """A spool holds only batches."""
    names = tuple(map(str, range(chunk.shape[1])))
    return EventBatch.of([None] * len(chunk), features=Table.from_matrices(names, chunk, (), []))


def _delays(chunk: Floats) -> Floats:
    delays = chunk[:, _KNOWN] - chunk[:, _TIME]
    return delays[np.isfinite(delays)]


def _hashes(keys: Floats) -> NDArray[np.uint64]:
    combined = np.zeros(len(keys), np.uint64)
    for column in np.nan_to_num(keys).astype(np.uint64).T:
        combined = (combined + column) * STRIDE
    return combined
