"""Column values that Debezium writes in a form of its own, and that need no schema to be read."""

import base64
import hashlib
import uuid
from contextlib import suppress
from typing import Any

from levbag.decimals import base64_decimal
from levbag_core.encoding import limits
from levbag_core.encoding.connector_warnings import UNAVAILABLE

_BYTES = UNAVAILABLE.encode()
# The placeholder takes its column's type: text, bytes in each `binary.handling.mode`, a UUID, or
# an hstore as JSON. An array has one of those as its only item, or a number for each byte.
UNAVAILABLE_TEXTS = frozenset(
    {
        UNAVAILABLE,
        base64.b64encode(_BYTES).decode(),
        _BYTES.hex(),
        str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
        f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}',
    }
)
_UNAVAILABLE_NUMBERS = list(_BYTES)
# As a map, which Protobuf and JSON Schema may write as a list of entries.
_UNAVAILABLE_MAP = {UNAVAILABLE: UNAVAILABLE}
_UNAVAILABLE_ENTRY = {"key": UNAVAILABLE, "value": UNAVAILABLE}


def with_plain_columns(row: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Without unavailable values, and with decimals as numbers. It leaves `row` as it is."""
    try:
        if UNAVAILABLE_TEXTS.isdisjoint(row.values()):
            return row
    except TypeError:  # It has an object or a list.
        pass
    return {
        name: plain_value(value, depth + 1) if type(value) in (dict, list) else value
        for name, value in row.items()
        if not _is_unavailable(value)
    }


def plain_value(value: Any, depth: int = 0) -> Any:
    """A decimal that carries its own scale becomes a number, however deep it is."""
    if depth > limits.NESTING:
        return value
    if type(value) is list:
        return [plain_value(v, depth + 1) if type(v) in (dict, list) else v for v in value]
    if type(value) is not dict:
        return value
    if len(value) == 2 and type(value.get("scale")) is int and type(value.get("value")) is str:
        with suppress(ValueError):
            if value["value"]:
                return base64_decimal(value["value"], value["scale"])
    return with_plain_columns(value, depth)


def _is_unavailable(value: Any) -> bool:
    if type(value) is list and len(value) == 1:
        value = value[0]
    if type(value) is str:
        return value in UNAVAILABLE_TEXTS
    if type(value) is dict:
        return value in (_UNAVAILABLE_MAP, _UNAVAILABLE_ENTRY)
    return type(value) is list and value == _UNAVAILABLE_NUMBERS
