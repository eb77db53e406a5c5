"""Kafka Connect's and Debezium's wrappings around a row."""

from typing import Any

from levbag.batch.refusals import BadEvent, Reason, Tombstone
from levbag.codecs.columns import with_plain_columns
from levbag.codecs.embedded_json import embedded_object
from levbag.config.input import InputConfig
from levbag.decimals import CONNECT_DECIMAL, VARIABLE_DECIMAL, base64_decimal
from levbag_core.encoding import limits
from levbag_core.encoding.connector_warnings import DELETED, OPERATION
from levbag_core.features.input_rules import feature_name

# What Debezium's flattening transform adds to a row, with the values that mean that it is gone.
CHANGE_MARKERS: dict[str, tuple[object, ...]] = {
    DELETED: ("true", True, "True", "TRUE", "1"),
    OPERATION: ("d", "t"),
}
MONGO_ID = "_id"
_WRAPPING = {"schema", "payload"}
_BY_NAME = 0  # a key that JSON can't have


class Envelope:
    """Finds the row in a record, as `input.envelope` says. It never changes the record."""

    def __init__(self, config: InputConfig) -> None:
        self._is_debezium = config.envelope == "debezium"
        self._id_path = config.id
        # A model may well predict which rows get deleted.
        label = feature_name(config.label)
        self._markers = [(name, gone) for name, gone in CHANGE_MARKERS.items() if name != label]

    def row(self, document: Any) -> dict[str, Any]:
        """Raises `Tombstone` if the change leaves no row, and `BadEvent` if there is no change."""
        if (row := connect_payload(document)) is None:
            raise Tombstone
        if type(row) is str:
            row = embedded_row(row, self._id_path)
        if type(row) is not dict:
            raise not_an_object(row)
        if self._is_debezium:
            row = self._after(row)
        if DELETED in row or OPERATION in row or "features" in row:
            self._check_markers(row)
        return with_plain_columns(row)

    def _check_markers(self, row: dict[str, Any]) -> None:
        features = row.get("features")
        for name, gone in self._markers:
            if row.get(name) in gone or (type(features) is dict and features.get(name) in gone):
                raise Tombstone

    def _after(self, change: dict[str, Any]) -> dict[str, Any]:
        """The row as it is after a change."""
        row = change.get("after")
        if row is None and "op" in change:
            raise Tombstone
        if type(row) is str:
            row = embedded_row(row, self._id_path)
        if type(row) is dict:
            return row
        if "after" in change and "op" in change:
            detail = "the change's `after` is neither an object nor a JSON object in a string"
            raise BadEvent(Reason.BAD_ENVELOPE, f"{detail}: mend its producer")
        raise BadEvent(
            Reason.BAD_ENVELOPE,
            "the record is not a Debezium change with its row in `after`: for rows that "
            "are already unwrapped, set input.envelope to connect",
        )


def embedded_row(text: str, id_path: str | None) -> dict[str, Any] | None:
    """The row in a string, if any. MongoDB's `_id` stands in for an `id` that it lacks."""
    row = embedded_object(text)
    if row is not None and id_path == "id" and "id" not in row and has_mongo_id(row):
        return {"id": row.pop(MONGO_ID), **row}
    return row


def has_mongo_id(row: dict[str, Any]) -> bool:
    return type(row.get(MONGO_ID)) in (str, int)


def not_an_object(document: Any) -> BadEvent:
    if type(document) is str and document.lstrip().startswith("{"):
        detail = "the record is JSON inside a JSON string: encode it once, or set input.envelope"
        return BadEvent(Reason.NOT_AN_OBJECT, f"{detail} to connect")
    return BadEvent(
        Reason.NOT_AN_OBJECT, "the record is not a JSON object: send one object per record"
    )


def connect_payload(document: Any) -> Any:
    """What Connect's JSON converter wrapped, with or without `schemas.enable`."""
    if type(document) is not dict or "payload" not in document or document.keys() != _WRAPPING:
        return document
    return _with_numbers(document["payload"], document["schema"], depth=0)


def _with_numbers(value: Any, schema: Any, depth: int) -> Any:
    """Connect writes a decimal as Base64, which would pass for a category."""
    if type(schema) is not dict or value is None or depth > limits.NESTING:
        return value
    name = schema.get("name")
    if name == CONNECT_DECIMAL and type(value) is str and type(schema.get("parameters")) is dict:
        return _decimal(value, schema["parameters"].get("scale"))
    if type(value) is dict:
        if name == VARIABLE_DECIMAL:
            return _decimal(value.get("value"), value.get("scale"))
        fields = _fields_of(schema)
        return {key: _with_numbers(item, fields.get(key), depth + 1) for key, item in value.items()}
    if type(value) is list:
        return [_with_numbers(item, schema.get("items"), depth + 1) for item in value]
    return value


def _fields_of(schema: dict[Any, Any]) -> dict[str, Any]:
    """By name. Kept in the schema, for a list's next item."""
    if _BY_NAME not in schema:
        listed = schema.get("fields")
        fields = [field for field in listed if type(field) is dict] if type(listed) is list else []
        schema[_BY_NAME] = {name: f for f in fields if type(name := f.get("field")) is str}
    by_name: dict[str, Any] = schema[_BY_NAME]
    return by_name


def _decimal(unscaled: Any, scale: Any) -> int | float | None:
    try:
        return base64_decimal(unscaled, scale)
    except ValueError:
        detail = "a decimal does not match the record's own schema"
        raise BadEvent(Reason.BAD_ENVELOPE, detail) from None
