"""JSON records as batches of events, through the service's decoder."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent, Refusal
from levbag.codecs.decoder import Decoder
from levbag.offline.readers.table import BadRow
from levbag_core.encoding.table import runs_that_fit


class SourceRecord(NamedTuple):
    """One row of a source as a Kafka record."""

    line: int
    key: bytes | None
    value: bytes


@dataclass(frozen=True)
class RecordChunk:
    """Consecutive rows of a source that has records already, to be used like an `EventChunk`."""

    lines: NDArray[np.int64]
    problems: dict[int, str]  # of the rows that could not be read, by position
    rows: list[SourceRecord | BadRow]

    def batches(self, decoder: Decoder) -> Iterator[EventBatch]:
        records = [
            SourceRecord(line, row.key, row.value)
            for line, row in zip(self.lines.tolist(), self.rows, strict=True)
            if isinstance(row, SourceRecord)
        ]
        return decode_records(decoder, records)


def decode_records(decoder: Decoder, records: list[SourceRecord]) -> Iterator[EventBatch]:
    """One batch, or several if the records have too many different names for one."""
    events, lines, refusals = [], [], []
    for record in records:
        try:
            events.append(decoder.decode(record.value, record.key))
            lines.append(record.line)
        except BadEvent as error:
            refusals.append(Refusal(record.line, error))
    for run in list(runs_that_fit([event.features for event in events])) or [slice(0)]:
        yield EventBatch.from_events(events[run], lines[run], refusals)
        refusals = []
