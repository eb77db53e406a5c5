"""Records that travel with their events through the sort, so that `produce` can send them."""

from dataclasses import replace

import numpy as np

from levbag.batch.events import EventBatch, objects
from levbag.offline.decoding import SourceRecord
from levbag_core.encoding.table import Table

CARRIED = ("\0key", "\0value")  # two columns of text, under names that no field has


def with_records(batch: EventBatch, records: list[SourceRecord]) -> EventBatch:
    table = batch.features
    parts = objects([part for record in records for part in (record.key, record.value)])
    codes = np.arange(len(parts), dtype=np.int32).reshape(-1, 2) + len(table.texts)
    features = Table(
        table.number_names,
        table.numbers,
        table.text_names + CARRIED,
        np.hstack([table.codes, codes]),
        np.concatenate([table.texts, parts]),
    )
    return replace(batch, features=features)


def records_in(events: EventBatch) -> list[SourceRecord]:
    if not len(events):
        return []
    table = events.features
    keys, values = (table.texts[table.codes[:, table.text_names.index(n)]] for n in CARRIED)
    return list(map(SourceRecord, events.sources.tolist(), keys, values))
