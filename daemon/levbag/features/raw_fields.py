"""Computes a batch's time features and aggregate inputs. It runs once, straight after decoding."""

from dataclasses import replace

import numpy as np

from levbag.batch.events import EventBatch, RowKind
from levbag.batch.refusals import BadEvent, Reason, Refusal
from levbag_core.features.computed import BadValue, ComputedFeatures


class RawFields(ComputedFeatures):
    """`ComputedFeatures` for batches. The decoder must keep `fields`, even the ignored ones."""

    def read(self, batch: EventBatch) -> EventBatch:
        """Without the rows that it refuses, which are added to the batch's `refusals`."""
        if not self.fields:
            return batch
        features, inputs, bad = self.compute(batch.features, batch.times.astype(np.float64))
        batch = replace(batch, features=features, aggregate_inputs=inputs)
        if not (rows := [row for row in sorted(bad) if batch.kinds[row] == RowKind.EVENT]):
            return batch
        refused = (Refusal(int(batch.sources[row]), _cause(bad[row])) for row in rows)
        kept = batch.take(np.delete(np.arange(len(batch)), rows))
        return replace(kept, refusals=[*batch.refusals, *refused])


def _cause(value: BadValue) -> BadEvent:
    return BadEvent(Reason.BAD_TIME if value.is_time else Reason.WRONG_TYPE, value.detail)
