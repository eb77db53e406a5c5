"""`--delay`: labels that are taken off their events, and come back some events later."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

import msgspec

from levbag.batch.refusals import BadEvent
from levbag.codecs.decoder import Decoder
from levbag.codecs.fields import take
from levbag.codecs.json_format import parse_json
from levbag.codecs.keys import names_the_key
from levbag.config.input import InputConfig
from levbag.config.late_labels import LateLabelsConfig
from levbag.errors import BadUsage
from levbag.offline.decoding import SourceRecord
from levbag.offline.wrapping import key_for, row_in, wrapped

_Label = TypeVar("_Label")


class DelayLine(Generic[_Label]):
    """Holds each label back for `delay` events. It takes one entry an event: a label, or None."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._labels: deque[_Label | None] = deque()

    def push(self, label: _Label | None) -> _Label | None:
        """Returns the label of the event that came `delay` before this one, if it had any."""
        self._labels.append(label)
        return self._labels.popleft() if len(self._labels) > self._delay else None

    def drain(self) -> Iterator[_Label]:
        while self._labels:
            if (label := self._labels.popleft()) is not None:
                yield label


class LabelSplitter:
    """Makes two records of a labeled one: the event, and its id and label for a labels topic."""

    def __init__(self, input: InputConfig, late_labels: LateLabelsConfig) -> None:
        check_can_join(input, late_labels, is_delayed=True)
        self._decode = Decoder(input, labels_only=True).decode
        self._input = input
        self._late_id_path = late_labels.id or input.id
        self._late_label_path = late_labels.label or input.label

    def split(self, record: SourceRecord) -> tuple[SourceRecord, SourceRecord | None]:
        """A record that the service will refuse stays whole, to be found in the dead letters."""
        try:
            event = self._decode(record.value, record.key)
        except BadEvent:
            return record, None
        if event.label is None:
            return record, None
        label = self.label_record(record.line, event.id, event.label)
        if not names_the_key(self._late_id_path) or self._late_id_path == self._input.id:
            label = label._replace(key=record.key)
        return without_fields(record, [self._input.label], self._input), label

    def label_record(self, line: int, event_id: str | int | None, label: str) -> SourceRecord:
        fields: dict[str, object] = {self._late_label_path: label}
        id_path = self._late_id_path
        if id_path is not None and not names_the_key(id_path):
            fields = {id_path: event_id, **fields}
        key = None if event_id is None else key_for(event_id, id_path)
        return SourceRecord(line, key, wrapped(fields, self._input))


def without_fields(record: SourceRecord, paths: list[str], input: InputConfig) -> SourceRecord:
    """Each may be beside the record's `features`, or among them."""
    fields = parse_json(record.value)
    row = row_in(fields, input) or {}
    for path in paths:
        take(row, path)
        take(row, f"features.{path}")
    return record._replace(value=msgspec.json.encode(fields))


def check_can_join(input: InputConfig, late_labels: LateLabelsConfig, is_delayed: bool) -> None:
    if input.id is None:
        raise BadUsage("Late labels are joined by id: set input.id, or give --id.")
    if is_delayed and late_labels.inline:
        raise BadUsage(
            "With late_labels.inline the labels are already late, in rows of their own. "
            "Leave out either that, or --delay and --labels-topic."
        )
