"""JSON records as batches of events, through the service's decoder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.batch.refusals import Refusal
from levbag.codecs.batch_decoder import BatchDecoder
from levbag.codecs.decoder import Decoder
from levbag.offline.readers.table import BadRow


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
    lines, keys, values = list(zip(*records, strict=True)) or [()] * 3
    # The decoder orders rows by their sources, and the lines of two joined sources are in no order.
    for batch in BatchDecoder(decoder).decode(values, keys, np.arange(len(records))):
        refusals = [Refusal(lines[at], cause) for at, cause in batch.refusals]
        yield replace(batch, sources=np.array(lines, np.int64)[batch.sources], refusals=refusals)
