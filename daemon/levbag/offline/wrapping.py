"""Puts a row and its id where an `input:` config looks for them: in an envelope, or in the key."""

from typing import Any

import msgspec

from levbag.codecs.keys import RECORD_KEY, names_the_key
from levbag.config.input import InputConfig


def wrapped(row: dict[str, Any], config: InputConfig) -> bytes:
    """Connect's wrapping is optional, so only Debezium's is made."""
    return msgspec.json.encode({"op": "c", "after": row} if config.envelope == "debezium" else row)


def row_in(document: dict[str, Any], config: InputConfig) -> dict[str, Any] | None:
    """The part of `document` that is its row, to be read or changed in place. None if none is."""
    row: Any = document
    if config.envelope is not None and document.keys() == {"schema", "payload"}:
        row = document["payload"]
    if config.envelope == "debezium" and type(row) is dict:
        row = row.get("after")
    return row if type(row) is dict else None


def key_field(id_path: str | None) -> str | None:
    """`order_id` of `$key.order_id`."""
    return (id_path or "")[len(RECORD_KEY) + 1 :] or None if names_the_key(id_path) else None


def key_for(event_id: str | int, id_path: str | None) -> bytes:
    if (field := key_field(id_path)) is None:
        return str(event_id).encode()
    return msgspec.json.encode({field: event_id})
