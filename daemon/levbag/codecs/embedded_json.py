"""A JSON object inside a string, as MongoDB's connectors and outbox tables send their rows.

MongoDB's Extended JSON wraps each value that JSON has no type for: `{"$numberLong": "17"}`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from levbag.batch.refusals import BadEvent
from levbag.codecs.json_format import parse_json
from levbag_core.encoding import limits


def _number(text: str) -> int | float:
    """A whole one stays exact, as it may be an id."""
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


_UNWRAP: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("$numberInt", "$numberLong", "$numberDouble", "$numberDecimal"), _number),
    **dict.fromkeys(("$oid", "$uuid", "$symbol", "$date"), lambda value: value),
    "$timestamp": lambda time: int(time["t"]) * 1000,
    "$binary": lambda data: data["base64"] if type(data) is dict else data,
    "$undefined": lambda _: None,
}


def embedded_object(text: str) -> dict[str, Any] | None:
    """With Extended JSON's values unwrapped. None if the text is no JSON object."""
    found = embedded_value(text)
    return found if type(found) is dict else None


def embedded_value(text: str) -> Any:
    """As `embedded_object`, but one wrapped value is unwrapped too, and other text stays."""
    if not text.lstrip().startswith("{"):
        return text
    try:
        document = parse_json(text.encode())
    except BadEvent:
        return text
    return _unwrapped(document, 0) if "$" in text else document


def _unwrapped(value: Any, depth: int) -> Any:
    if depth > limits.NESTING + 2:  # A date has two wrappers.
        return value
    if type(value) is list:
        return [_unwrapped(item, depth + 1) for item in value]
    if type(value) is not dict:
        return value
    fields = {name: _unwrapped(item, depth + 1) for name, item in value.items()}
    if len(fields) == 1 or fields.keys() == {"$binary", "$type"}:
        for name in fields.keys() & _UNWRAP.keys():
            # What is not as MongoDB writes it stays an object.
            with suppress(AttributeError, KeyError, OverflowError, TypeError, ValueError):
                return _UNWRAP[name](fields[name])
    return fields
