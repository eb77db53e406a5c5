"""JSON records as batches of events, through the service's decoder."""

from collections.abc import Iterator

from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent, Refusal
from levbag.codecs.decoder import Decoder
from levbag.config.schema import InputConfig
from levbag.offline.readers.table import look_ahead
from levbag.offline.records import Record
from levbag_core.encoding.table import runs_that_fit

_BATCH_ROWS = 4096


def decoded(records: Iterator[Record], config: InputConfig) -> Iterator[EventBatch]:
    decoder = Decoder(config)
    while block := look_ahead(records, _BATCH_ROWS, lambda record: len(record.value))[0]:
        yield from decode_records(decoder, block)


def decode_records(decoder: Decoder, records: list[Record]) -> Iterator[EventBatch]:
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
