"""A table's rows as the fields of events: to be sent as records, or learned as a batch."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Event
from levbag.batch.events import NONE, EventBatch, objects
from levbag.batch.refusals import BadEvent
from levbag.codecs.columns import UNAVAILABLE_TEXTS
from levbag.codecs.decoder import Decoder
from levbag.codecs.envelopes import CHANGE_MARKERS
from levbag.codecs.keys import names_the_key
from levbag.config.input import InputConfig
from levbag.offline.decoding import SourceRecord, decode_records
from levbag.offline.readers.cells import CodedCells
from levbag.offline.readers.table import BadRow
from levbag.offline.wrapping import key_for, wrapped
from levbag_core.encoding import limits
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import Markers

_NUMBER_BYTES = 32  # at most, in JSON
_CHARACTER_BYTES = 6


class FieldValues(NamedTuple):
    """One field of some events. In each row it has a number, a text or neither."""

    numbers: NDArray[np.float64] | None = None  # NaN and infinities are missing
    texts: CodedCells | None = None  # None is missing; `msgspec.Raw` is a JSON document

    def per_row(self) -> list[Any]:
        """As JSON is to have them. It writes NaN as null."""
        numbers: Any = self.numbers
        if self.texts is None:
            return list(numbers.tolist())
        texts: Any = self.texts.per_row()
        return list(np.where(np.equal(texts, NONE), numbers, texts).tolist())


@dataclass(frozen=True)
class EventChunk:
    """A table's rows once their columns have roles: the fields of their records, as columns.

    The columns may be longer than `lines`, which says how many rows there are.
    """

    config: InputConfig
    lines: NDArray[np.int64]
    problems: dict[int, str]  # of the rows that could not be read, by position
    ids: Sequence[str | int]
    features: dict[str, FieldValues]
    label: CodedCells | None
    weight: FieldValues | None
    is_sparse: bool = False  # whether a record leaves out the features that it lacks

    def rows(self) -> Iterator[SourceRecord | BadRow]:
        """Features have an object of their own, so that no name is mistaken for another field's."""
        config, others = self.config, {}
        if self.label is not None:
            others[config.label] = self.label.per_row().tolist()
        if self.weight is not None and config.weight is not None:
            others[config.weight] = self.weight.per_row()
        columns = [values.per_row() for values in self.features.values()]
        cells = zip(*columns, strict=True) if columns else itertools.repeat(())
        for at, (line, values) in enumerate(zip(self.lines.tolist(), cells, strict=False)):
            if at in self.problems:
                yield BadRow(line, self.problems[at])
                continue
            features = dict(zip(self.features, values, strict=True))
            if self.is_sparse:
                features = {name: x for name, x in features.items() if x is not None and x == x}
            fields = {name: column[at] for name, column in others.items()}
            yield self._record(line, self.ids[at], {"features": features, **fields})

    def batches(self, decoder: Decoder) -> Iterator[EventBatch]:
        """What `decoder` makes of the records. They are written only if it may refuse some."""
        try:
            batch = self._batch(decoder) if self._is_plain(decoder) else None
        except BadEvent:
            batch = None
        if batch is None:
            records = [row for row in self.rows() if isinstance(row, SourceRecord)]
            yield from decode_records(decoder, records)
        elif self.problems or len(self.lines) < len(self.ids):
            yield batch.take(np.setdiff1d(np.arange(len(self.lines)), list(self.problems)))
        else:
            yield batch

    def _record(self, line: int, event_id: str | int, fields: dict[str, Any]) -> SourceRecord:
        path = self.config.id
        if path is not None and not names_the_key(path):
            fields = {path: event_id, **fields}
        return SourceRecord(line, key_for(event_id, path), wrapped(fields, self.config))

    def _is_plain(self, decoder: Decoder) -> bool:
        """Whether the decoder would keep each feature as it is, and refuse no size or weight."""
        names = dict.fromkeys(self.features)
        if decoder.has_envelope and not CHANGE_MARKERS.keys().isdisjoint(names):
            return False
        bare = self._record(0, 0, {"features": names})
        if decoder.decode(bare.value, bare.key).features != names:
            return False
        size = len(bare.value) + _CHARACTER_BYTES * 3 * limits.ID_LENGTH
        for _, texts in (*self.features.values(), FieldValues(texts=self.label)):
            distinct = [text for text in texts.distinct if text is not None] if texts else []
            if distinct and isinstance(distinct[0], msgspec.Raw):
                return False
            if decoder.has_envelope and not UNAVAILABLE_TEXTS.isdisjoint(distinct):
                return False
            size += _NUMBER_BYTES + _CHARACTER_BYTES * max(map(len, distinct), default=0)
        return size <= limits.RECORD_BYTES and (self.weight is None or self.weight.texts is None)

    def _batch(self, decoder: Decoder) -> EventBatch:
        config, count = self.config, len(self.ids)

        def decoded(event_id: str | int, fields: dict[str, Any]) -> Event:
            _, key, value = self._record(0, event_id, {"features": {}, **fields})
            return decoder.decode(value, key)

        ids: Sequence[object] = self.ids
        longest = 0 if isinstance(ids, range) else max(map(len, map(str, ids)))
        if config.id is None:
            ids = [None] * count
        elif names_the_key(config.id) or config.envelope or longest > limits.ID_LENGTH:
            ids = [decoded(event_id, {}).id for event_id in self.ids]
        labels = np.full(count, None)
        if self.label is not None:
            classes = [decoded(0, {config.label: text}).label for text in self.label.distinct]
            labels = objects(classes)[self.label.codes]
        weights = np.ones(count)
        if self.weight is not None and self.weight.numbers is not None and config.weight:
            weights = np.nan_to_num(self.weight.numbers, nan=1, posinf=1, neginf=1)
            decoded(0, {config.weight: float(np.abs(weights).max())})  # It refuses a huge one.
        features = _table(self.features, count, config.missing)
        lines = np.resize(self.lines, count)
        return EventBatch.of(ids, labels=labels, weights=weights, sources=lines, features=features)


def _table(features: dict[str, FieldValues], count: int, missing: list[str]) -> Table:
    markers = Markers(missing)
    numbers = {name: each.numbers for name, each in features.items() if each.numbers is not None}
    matrix = np.array(list(numbers.values()), np.float64).reshape(len(numbers), count).T.copy()
    matrix[np.isin(matrix, markers.numbers)] = np.nan
    coded = {name: each.texts for name, each in features.items() if each.texts is not None}
    codes = np.empty((len(coded), count), np.int32)
    texts: list[str | None] = [None]
    for row, column in zip(codes, coded.values(), strict=True):
        is_kept = [not (text is None or (markers and text in markers)) for text in column.distinct]
        places = itertools.count(len(texts))
        row[:] = np.take([next(places) if kept else 0 for kept in is_kept], column.codes)
        texts += itertools.compress(column.distinct, is_kept)
    return Table(tuple(numbers), matrix, tuple(coded), codes.T.copy(), objects(texts))
