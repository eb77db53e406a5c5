"""Labels that were in Kafka, but not yet read, when a rollback said to drop labels."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import NONE, EventBatch, RowKind
from levbag.kafka.reader import Record
from levbag.snapshots.checkpoint import Checkpoint, Unread


def still_unread(checkpoint: Checkpoint, topics: Iterable[str]) -> Unread | None:
    """The checkpoint's `unread`, less the partitions that are read that far or are gone."""
    if checkpoint.unread is None:
        return None
    ends = {}
    for name in checkpoint.unread.ends.keys() & set(topics):
        read = checkpoint.inputs[name].offsets if name in checkpoint.inputs else {}
        if left := {
            n: end for n, end in checkpoint.unread.ends[name].items() if read.get(n, 0) < end
        }:
            ends[name] = left
    return msgspec.structs.replace(checkpoint.unread, ends=ends) if ends else None


def without_unread_labels(
    batch: EventBatch, records: list[Record], unread: Unread
) -> tuple[EventBatch, NDArray[np.int64]]:
    """An event only loses its label. Also returns the sources of the labels that were dropped."""
    ends = unread.ends
    is_unread = np.array([r.offset < ends.get(r.topic, {}).get(r.partition, 0) for r in records])
    drops = is_unread[batch.sources]
    if batch.answers is not None:  # What a scorer had yet to read comes without its offset.
        drops |= batch.times <= unread.time
    is_label = batch.kinds == RowKind.LABEL
    drops &= batch.has_label & (batch.has_id | ~is_label)  # A label with no id is a dead letter.
    kept = replace(batch, labels=np.where(drops, NONE, batch.labels))
    return kept.where(~(drops & is_label)), batch.sources[drops]
