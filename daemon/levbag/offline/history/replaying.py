"""A history as the records that `produce` sends, in the order in which a backtest takes them."""

from collections.abc import Iterator
from contextlib import closing

from levbag.batch.events import EventBatch, RowKind
from levbag.config.late_labels import LateLabelsConfig
from levbag.offline.delay import LabelSplitter, without_fields
from levbag.offline.history.carried import records_in
from levbag.offline.history.timeline import Timeline
from levbag.offline.sending import Outgoing
from levbag.offline.source import Source


def replayed(history: Source, late_labels: LateLabelsConfig | None) -> Iterator[Outgoing]:
    """`history` must have been opened to keep its records."""
    input, timing, late = history.input, history.timing, late_labels or LateLabelsConfig()
    if timing is None or not (timing.has_label_times or late.inline):
        for batch in history.batches():
            times = batch.times.tolist() if timing else [None] * len(batch)
            yield from map(Outgoing, records_in(batch), times)
        return
    # An inline label is read as an event is.
    splitter = LabelSplitter(input, LateLabelsConfig() if late.inline else late)
    unknown_yet = [input.label, *history.withheld]
    with closing(Timeline(history.name, late_labels, timing)) as timeline:
        for batch in _all_rows(history, timeline):
            events = iter(records_in(batch.where(batch.kinds == RowKind.EVENT)))
            columns = batch.kinds, batch.ids, batch.labels, batch.sources, batch.times
            for kind, key, label, line, time in zip(*(c.tolist() for c in columns), strict=True):
                if kind == RowKind.EVENT:
                    yield Outgoing(without_fields(next(events), unknown_yet, input), time)
                elif kind == RowKind.LABEL:
                    yield Outgoing(splitter.label_record(line, key, label), time, not late.inline)


def _all_rows(history: Source, timeline: Timeline) -> Iterator[EventBatch]:
    for batch in history.batches():
        yield from timeline.add(batch)
    yield from timeline.drain()
