"""Kafka Connect's and Debezium's wrappings around a row."""

import base64
from typing import Any

from levbag.batch.refusals import BadEvent, Reason, Tombstone
from levbag.decimals import decimal
from levbag_core.encoding import limits

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_UNAVAILABLE = "__debezium_unavailable_value"  # for a large column that an update left alone
_BY_NAME = 0  # a key that JSON can't have


def connect_payload(document: Any) -> Any:
    """What Connect's JSON converter wrapped, with or without `schemas.enable`."""
    if type(document) is not dict or document.keys() != {"schema", "payload"}:
        return document
    return _with_numbers(document["payload"], document["schema"], depth=0)


def debezium_row(change: dict[str, Any]) -> dict[str, Any]:
    """The row as it is after a change. Raises `Tombstone` if the change leaves none."""
    row = change.get("after")
    if type(row) is dict:
        return {column: value for column, value in row.items() if value != _UNAVAILABLE}
    if row is None and "op" in change:
        raise Tombstone
    raise BadEvent(
        Reason.BAD_ENVELOPE,
        "the record is not a Debezium change with its row as an object in `after`: for rows that "
        "are already unwrapped, set input.envelope to connect",
    )


def _with_numbers(value: Any, schema: Any, depth: int) -> Any:
    """Connect writes a decimal as Base64, which would pass for a category."""
    if type(schema) is not dict or value is None or depth > limits.NESTING:
        return value
    name = schema.get("name")
    if name == _DECIMAL and type(value) is str and type(schema.get("parameters")) is dict:
        return _decimal(value, schema["parameters"].get("scale"))
    if type(value) is dict:
        if name == _VARIABLE_DECIMAL:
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
        return decimal(base64.b64decode(unscaled, validate=True), int(scale))
    except (TypeError, ValueError, OverflowError):
        detail = "a decimal does not match the record's own schema"
        raise BadEvent(Reason.BAD_ENVELOPE, detail) from None
