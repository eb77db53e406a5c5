"""JSON files whose rows are JSON in a string: dumps of a topic, and MongoDB's changes."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from levbag.codecs.embedded_json import embedded_object
from levbag.codecs.envelopes import MONGO_ID, embedded_row, has_mongo_id
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.readers.json_lines import JsonRow, json_row
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.roles import ColumnFlags, same_name, usual_label
from levbag_core.encoding.values import quoted

Rows = Iterator[JsonRow | BadRow]

_SAMPLE_ROWS = 100
# What `kcat -J` and `rpk topic consume` print beside a record's value.
_POSITION = {"topic", "partition", "offset"}
_METADATA = _POSITION | {"key", "headers", "broker", "ts", "tstype", "timestamp"}
_METADATA |= {"key_schema_id", "value_schema_id", "key_error", "payload_error"}


def with_rows_unpacked(
    rows: Rows, flags: ColumnFlags, config: InputConfig
) -> tuple[Rows, list[str]]:
    """The same rows as objects, and notes on what was guessed.

    Raises `BadUsage` if the rows are in a string that nothing says to read.
    """
    label, notes = flags.label or config.label, []
    head, rows = _sample(rows)
    if (field := _value_field(head)) and label.partition(".")[0] != field:
        notes.append(f"this is taken for a dump of a topic, whose records are in {quoted(field)}")
        head, rows = _sample(_dumped_records(rows, field))
    if config.envelope is None:
        _check_label_is_in_no_string(head, label)
        return rows, notes
    texts = (place[0][place[1]] for fields in head if (place := _string_row(fields, config)))
    first = next(filter(None, map(embedded_object, texts)), {})
    if config.id == "id" and flags.id is None and "id" not in first and has_mongo_id(first):
        notes.append(f"the id is taken to be MongoDB's {quoted(MONGO_ID)}; if not, give --id")
    id_path = flags.id or config.id
    return (_unpacked(row, config, id_path) for row in rows), notes


def _sample(rows: Rows) -> tuple[list[dict[str, Any]], Rows]:
    head, rows = look_ahead(rows, _SAMPLE_ROWS, lambda row: len(getattr(row, "text", b"")))
    return [row.fields for row in head if isinstance(row, JsonRow)], rows


def _value_field(head: Sequence[dict[str, Any]]) -> str | None:
    """The field that has each record's value, if these lines are a dump of a topic."""
    for field in ("payload", "value") if head else ():
        if all(_POSITION <= fields.keys() <= _METADATA | {field} for fields in head):
            values = [fields.get(field) for fields in head]
            if any(type(one) is dict or str(one).lstrip().startswith("{") for one in values):
                return field
    return None


def _dumped_records(rows: Rows, field: str) -> Rows:
    """Tombstones are skipped."""
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif not row.fields.keys() >= _POSITION:
            yield BadRow(row.line, "not a record of a topic's dump, as the first lines are")
        elif value := _bytes(row.fields.get(field)):
            yield json_row(row.line, value, _bytes(row.fields.get("key")) or None)


def _bytes(value: Any) -> bytes:
    """kcat prints a key or a value that it has deserialized as an object, and others as text."""
    if value is None:
        return b""
    return value.encode() if type(value) is str else msgspec.json.encode(value)


def _string_row(fields: dict[str, Any], config: InputConfig) -> tuple[dict[str, Any], str] | None:
    """The object and the key under which an envelope has a string."""
    if fields.keys() == {"schema", "payload"}:
        if type(fields["payload"]) is str:
            return fields, "payload"
        fields = fields["payload"]
    is_change = config.envelope == "debezium" and type(fields) is dict
    return (fields, "after") if is_change and type(fields.get("after")) is str else None


def _unpacked(row: JsonRow | BadRow, config: InputConfig, id_path: str | None) -> JsonRow | BadRow:
    """A string that holds no object is left for the decoder to refuse."""
    while isinstance(row, JsonRow) and (place := _string_row(row.fields, config)):
        holder, key = place
        if (inner := embedded_row(holder[key], id_path)) is None:
            break
        holder[key] = inner
        try:
            row = row._replace(text=msgspec.json.encode(row.fields))
        except RecursionError:
            return BadRow(row.line, "the row nests too deeply")
    return row


def _check_label_is_in_no_string(head: Sequence[dict[str, Any]], label: str) -> None:
    """Or else the string would pass for one feature, or for the label."""

    def has_label(fields: dict[str, Any]) -> bool:
        name = label.partition(".")[0]
        return bool(usual_label(fields) if label == "label" else same_name(name, fields))

    if any(has_label(fields) or label in fields for fields in head):
        return
    for fields in head:
        if fields.keys() == {"schema", "payload"} or fields.keys() >= {"op", "after"}:
            return  # The advice on envelopes is better.
        for name, value in fields.items():
            if type(value) is str and has_label(embedded_object(value) or {}):
                path = msgspec.json.encode(name).decode()
                raise BadUsage(
                    f"the rows are JSON inside the string {quoted(name)}: take them out, as "
                    f"jq -c {quoted(f'.[{path}] | fromjson')} does"
                )
