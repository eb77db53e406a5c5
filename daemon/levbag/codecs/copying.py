"""`output.include` and `output.headers`: what goes from an event's record to its prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from levbag.batch.events import Copied, EventBatch, objects
from levbag.batch.refusals import BadEvent, Reason, Refusal
from levbag.codecs.decoder import Payload
from levbag.codecs.fields import find, respelled
from levbag.config.output import OutputConfig
from levbag.kafka.reader import Record
from levbag_core.encoding import limits
from levbag_core.encoding.spellings import FeatureNames
from levbag_core.encoding.values import quoted
from levbag_core.features.input_rules import feature_name

_INPUT_BYTES = len(',"input":')
_FIELD_BYTES = 16  # the most that Avro or Protobuf takes for a field, beyond what JSON does
_HEADER_BYTES = 10  # the most that Kafka takes for the lengths of a name and a value
_encode = msgspec.json.Encoder().encode


class Copier:
    """Takes the fields and headers that the config names out of events' records."""

    def __init__(self, config: OutputConfig, parse: Callable[[Any, None], dict[str, Any]]) -> None:
        """`parse` gives a payload's fields, out of their envelope."""
        self._parse = parse
        self._names = {path: feature_name(path) for path in config.include}
        self._accented = FeatureNames.of_paths(config.include)
        self._header_bytes = {name: len(name.encode()) + _HEADER_BYTES for name in config.headers}
        self._overhead = _INPUT_BYTES + _FIELD_BYTES * len(self._names) * (config.format != "json")

    def copy(
        self, records: list[Record], payloads: Sequence[Payload], sources: list[int]
    ) -> dict[int, Copied | BadEvent]:
        """By source. Call it before the payloads are decoded, which takes them apart."""
        copies: dict[int, Copied | BadEvent] = {}
        for source, record, payload in zip(sources, records, payloads, strict=True):
            try:
                if not isinstance(payload, BadEvent):
                    copies[source] = self._one(record, payload)
            except BadEvent as refusal:
                refusal.__context__ = None  # Tracebacks would hold on to every record of this read.
                copies[source] = refusal.with_traceback(None)
        return copies

    def _one(self, record: Record, payload: Payload) -> Copied:
        input, headers, nbytes = None, [], 0
        if self._names:
            input = msgspec.Raw(_encode(self._fields(self._parse(payload, None))))
            nbytes += len(input) + self._overhead
        for name, value in record.headers or ():
            if name in self._header_bytes:
                headers.append((name, value))
                nbytes += self._header_bytes[name] + len(value or b"")
        return Copied(input, headers, nbytes)

    def _fields(self, row: dict[str, Any]) -> dict[str, Any]:
        """As elsewhere in the config, a path may have `features.` in front or leave it out."""
        fields, row = {}, respelled(row, self._accented) if self._accented else row
        for path, name in self._names.items():
            if (value := find(row, path)) is None:
                value = find(row.get("features"), path) if name == path else find(row, name)
            if isinstance(value, dict | list) and _is_too_deep(value):
                raise BadEvent(
                    Reason.TOO_DEEP,
                    f"field {quoted(path)} nests deeper than the limit of {limits.NESTING} levels: "
                    "name the fields inside it in output.include",
                )
            fields[path] = value
        return fields


def with_copies(batch: EventBatch, copies: Mapping[int, Copied | BadEvent]) -> EventBatch:
    """Without the rows that could not be copied from, which join the batch's `refusals`."""
    own = [copies[source] for source in batch.sources.tolist()]
    batch = replace(batch, copied=objects(own))
    refused = {row: one for row, one in enumerate(own) if isinstance(one, BadEvent)}
    if not refused:
        return batch
    refusals = [*batch.refusals, *(Refusal(int(batch.sources[r]), refused[r]) for r in refused)]
    return replace(batch.take(np.delete(np.arange(len(batch)), [*refused])), refusals=refusals)


def _is_too_deep(value: dict[str, Any] | list[Any]) -> bool:
    level = [value]
    for _ in range(limits.NESTING):
        items = (item for one in level for item in (one.values() if type(one) is dict else one))
        if not (level := [item for item in items if isinstance(item, dict | list)]):
            return False
    return True
