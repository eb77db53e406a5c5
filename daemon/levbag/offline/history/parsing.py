"""Reads the times in a file's rows. The whole file is seen first, to tell days from months."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from levbag.batch.events import EventBatch
from levbag.errors import BadUsage
from levbag.features.raw_fields import RawFields
from levbag.offline.history.carried import CARRIED
from levbag.offline.history.columns import LABEL_TIME, LABEL_TIME_FIELD, column, with_column
from levbag.offline.history.day_order import DayOrder
from levbag.offline.readers.table import BadRow
from levbag.offline.records import amended, naming
from levbag.offline.roles import no_kept_column
from levbag.offline.source import Source
from levbag.offline.spool import Spool
from levbag_core.aggregates.inputs import TIME
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import as_text, is_missing, quoted
from levbag_core.features.computed import time_features
from levbag_core.features.input_rules import feature_name
from levbag_core.features.times import read_times


def parsed_events(source: Source, batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    """As the service has them after `RawFields`. `source.input` gets the order of its dates."""
    own_time = source.input.time and feature_name(source.input.time)
    times = [*time_features(source.input), *filter(None, [own_time, source.label_time])]
    with closing(_surveyed(source, batches, times)) as spool:
        raw_fields = RawFields(source.input, source.definitions)
        for raw in spool:
            batch = _with_label_times(source, raw) if source.label_time else raw
            # A file's row has no Kafka timestamp to fall back on.
            batch = raw_fields.read(replace(batch, times=np.full(len(batch), np.nan)))
            source.reject(batch.refusals)
            found = column(batch, TIME)
            batch = replace(batch, times=np.nan_to_num(found).astype(np.int64), refusals=())
            if source.label_time:
                batch = _with_label_time_moved(batch, source.label_time)
            if own_time:
                problem = f"the time in {quoted(own_time)} is missing"
                batch = _without(
                    source, batch, dict.fromkeys(np.where(np.isnan(found))[0], problem)
                )
            yield batch


def parsed_labels(source: Source, batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    """The rows of a labels file that have a label, each with its id and its time."""
    assert source.label_time
    [id_field] = source.input.declared
    if (only := source.only_class) is not None:
        source.notes.append(f"it has only ids and times, so each row is the label {quoted(only)}")
        batches = (replace(b, labels=np.where(b.has_label, b.labels, only)) for b in batches)
    with closing(_surveyed(source, batches, [source.label_time])) as spool:
        for raw in spool:
            batch = _with_label_times(source, raw.where(raw.has_label))
            ids = np.full(len(batch), None)
            for rows, distinct, places in batch.features.distinct(id_field):
                texts = [None if is_missing(each) else as_text(each) for each in distinct]
                ids[rows] = np.array(texts, np.object_)[places]
            batch = replace(_with_label_time_moved(batch, source.label_time), ids=ids)
            problem = f"the id in {quoted(id_field)} is missing"
            yield _without(source, batch, dict.fromkeys(np.where(~batch.has_id)[0], problem))


def _surveyed(source: Source, batches: Iterable[EventBatch], times: list[str]) -> Spool:
    """Keeps all rows, checks that no needed field is absent, and settles the dates' order."""
    order = DayOrder(list(dict.fromkeys(times)), source.input.day_first)
    names: dict[str, None] = {}

    def survey() -> Iterator[EventBatch]:
        for batch in batches:
            source.reject(batch.refusals)
            order.add(batch.features)
            if not names.keys() >= source.kept.keys():
                names.update(dict.fromkeys(batch.features.number_names + batch.features.text_names))
            yield replace(batch, refusals=())
        with naming(source.name):
            if source.rejections.count == source.rows_read:
                raise BadUsage(source.rejections.explain_no_valid_row())
            for field, asked_by in source.kept.items():
                if field not in names:
                    raise no_kept_column(field, [n for n in names if n not in CARRIED], asked_by)
            if (day_first := order.settle(source.notes)) is not None:
                source.input = amended(source.input, day_first=day_first)

    return Spool(source.name, survey())


def _with_label_times(source: Source, batch: EventBatch) -> EventBatch:
    """The times go among the features for now, as `RawFields` keeps nothing else of a row."""
    assert source.label_time
    times, problems = read_times(batch.features, source.label_time, source.input.day_first)
    batch = replace(
        batch, features=batch.features.with_numbers(Table.from_columns({LABEL_TIME_FIELD: times}))
    )
    start = f"the time in {quoted(source.label_time)}"
    faults = {row: f"{start} {why}" for row, why in problems.items() if batch.labels[row]}
    return _without(source, batch, faults)


def _with_label_time_moved(batch: EventBatch, field: str) -> EventBatch:
    batch = with_column(batch, LABEL_TIME, batch.features.matrix([LABEL_TIME_FIELD])[:, 0])
    return replace(batch, features=batch.features.without({field, LABEL_TIME_FIELD}.__contains__))


def _without(source: Source, batch: EventBatch, problems: dict[int, str]) -> EventBatch:
    for row in sorted(problems):
        source.rejections.add(BadRow(int(batch.sources[row]), problems[row]))
    return batch.take(np.delete(np.arange(len(batch)), list(problems))) if problems else batch
