"""Many records to event batches: by a shape where they fit one, and one by one where they don't."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import median_low
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent, Refusal
from levbag.codecs.decoder import Decoder, Payload
from levbag.codecs.shapes import Fields, Shape, Unsuitable, fields_of
from levbag_core.encoding import limits
from levbag_core.encoding.table import MOST_CELLS, runs_that_fit

Keys = Sequence[bytes | None]
_SAMPLE = 32  # records that a shape is inferred from
_SPARSE = 0.05  # the share of a shape's fields below which it costs more than it saves
_MISFITS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class BatchDecoder:
    """Decodes many records at once, as `Decoder` would, but faster where they fit a `Shape`."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._fields: Fields = {}
        self._shape: Shape | None = None
        self._misfits = 0  # records that did not fit, since the shape was inferred
        self._refit_after = 0  # misfits

    def decode(
        self, payloads: Sequence[Payload], keys: Keys, sources: NDArray[np.int64]
    ) -> Iterator[EventBatch]:
        """Usually one batch. Each record becomes a row, or a refusal, under its source."""
        step = MOST_CELLS // max(self._shape.width if self._shape else 0, 1)
        for start in range(0, len(payloads), step):
            part = slice(start, start + step)
            yield from self._decode(payloads[part], keys[part], sources[part])

    def _decode(
        self, payloads: Sequence[Payload], keys: Keys, sources: NDArray[np.int64]
    ) -> Iterator[EventBatch]:
        if self._decoder.has_envelope:
            payloads = self._parsed(payloads, keys)
        if not self._refit_after:
            first = payloads[:_SAMPLE]
            self._refit_shape(first if self._decoder.has_envelope else self._parsed(first, keys))
        shaped, fits = self._by_shape(payloads, keys)
        shaped = replace(shaped, sources=sources[fits])
        if len(shaped) == len(payloads):
            yield shaped
            return
        misfits = (~fits).nonzero()[0].tolist()
        documents = [payloads[at] for at in misfits]
        if not self._decoder.has_envelope:
            documents = self._parsed(documents, [keys[at] for at in misfits])
        self._refit_shape(documents)
        events = _map_or_refuse(self._decoder.from_fields, documents, [keys[at] for at in misfits])
        found = dict(zip(sources[misfits].tolist(), events, strict=True))
        refusals = [Refusal(*item) for item in found.items() if isinstance(item[1], BadEvent)]
        good = {source: one for source, one in found.items() if not isinstance(one, BadEvent)}
        events, places = list(good.values()), list(good)
        runs = runs_that_fit([event.features for event in events])
        others = [EventBatch.from_events(events[run], places[run]) for run in runs]
        batches = merged([shaped], others)
        yield replace(next(batches, shaped), refusals=refusals)
        yield from batches

    def _parsed(self, payloads: Sequence[Payload], keys: Keys) -> list[Any]:
        return _map_or_refuse(self._decoder.parse, payloads, keys[: len(payloads)])

    def _by_shape(
        self, payloads: Sequence[Payload], keys: Keys
    ) -> tuple[EventBatch, NDArray[np.bool_]]:
        """The records that fit the shape, and which those are."""
        shape, fits = self._shape, np.zeros(len(payloads), np.bool_)
        if shape is None or max(map(len, filter(None, keys)), default=0) > limits.KEY_BYTES:
            return EventBatch.of([]), fits
        rows, ids = _converted(shape, payloads), None
        if self._decoder.has_id_in_key:
            ids = _map_or_refuse(self._decoder.id_of, [{}] * len(keys), keys)
            rows = [None if isinstance(i, BadEvent) else r for i, r in zip(ids, rows, strict=True)]
        fits[:] = all(rows) or list(map(bool, rows))
        if not fits.all():
            rows, ids = list(filter(None, rows)), ids and [ids[at] for at in fits.nonzero()[0]]
        try:
            batch = shape.batch(rows, ids)
        except Unsuitable:
            return EventBatch.of([]), np.zeros_like(fits)
        if min(len(batch), shape.width) > _SAMPLE and batch.features.density < _SPARSE:
            self._shape, self._fields = (
                None,
                {},
            )  # Narrow records fit it, so it would stay for good.
        return batch, fits

    def _refit_shape(self, documents: Sequence[Any]) -> None:
        """Widens the shape, or starts again. Each time that fails to help, it waits longer."""
        sample = [each for each in documents if type(each) is dict]
        self._misfits += len(sample)
        if self._misfits <= self._refit_after:
            return
        self._misfits, self._refit_after = 0, min(2 * self._refit_after + _SAMPLE, 100_000)
        sample = sample[:: -(-len(sample) // _SAMPLE)]
        seen = [list(fields_of(each, self._decoder.is_whole)) for each in sample]
        for known, added in ((self._fields, seen), ({}, seen), ({}, seen[-1:])):
            fields = {path: set(types) for path, types in known.items()}
            for path, kind in (field for each in added for field in each):
                fields.setdefault(path, set()).add(kind)
            # A shape of mostly absent fields would cost more than it saves.
            if () not in fields and len(fields) <= 2 * median_low(map(len, seen)) + _SAMPLE:
                with suppress(Unsuitable):
                    self._shape, self._fields = Shape(fields, self._decoder), fields
                    return


def merged(first: Sequence[EventBatch], second: Sequence[EventBatch]) -> Iterator[EventBatch]:
    """Two series of batches as one, in the order of their sources. It drops their refusals."""
    batches = [batch for batch in (*first, *second) if len(batch)]
    if not (any(map(len, first)) and any(map(len, second))):
        yield from batches
        return
    sources = np.sort(np.concatenate([batch.sources for batch in batches]))
    step = max(MOST_CELLS // max(sum(batch.features.width for batch in batches), 1), 1)
    for start in range(0, len(sources), step):
        low, high = sources[start : start + step][[0, -1]]
        yield EventBatch.interleave(
            [b.where((low <= b.sources) & (b.sources <= high)) for b in batches]
        )


def _converted(shape: Shape, payloads: Sequence[Any]) -> list[Any]:
    """Each payload as the shape's type, or None if it doesn't fit."""
    types = set(map(type, payloads))
    convert: Callable[[Any], Any] = partial(msgspec.convert, type=shape.type)
    if types == {bytes} and max(map(len, payloads)) <= limits.RECORD_BYTES:
        convert = shape.from_json
    elif types == {dict}:
        with suppress(*_MISFITS):
            return list(msgspec.convert(payloads, GenericAlias(list, shape.type)))
    rows: list[Any] = []
    rest = map(convert, payloads)
    while len(rows) < len(payloads):
        try:
            rows.extend(rest)  # It keeps what came before an error, and goes on after it.
        except _MISFITS:
            rows.append(None)
    return rows


def _map_or_refuse(
    function: Callable[[Any, bytes | None], Any], values: Sequence[Any], keys: Keys
) -> list[Any]:
    """The function of each value and its key, or the refusal of this step or an earlier one."""
    results = []
    for value, key in zip(values, keys, strict=True):
        try:
            results.append(value if isinstance(value, BadEvent) else function(value, key))
        except BadEvent as refusal:
            refusal.__context__ = None  # Tracebacks would hold on to every record of this read.
            results.append(refusal.with_traceback(None))
    return results
