"""Stops the two kinds of garbage that fastavro's compiled reader does not survive.

With a recursive schema it overflows the C stack. With an array whose items take no bytes, such as
nulls, ten bytes can ask it for 2^62 items. Any other schema bounds the work by the record's size,
and costs nothing here.
"""

import io
from collections.abc import Iterator
from typing import Any

_DEEPEST = 200  # levels of records, unions, arrays and maps
_FREE_ITEMS = 10_000  # beyond one for each byte
_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


class Bounds:
    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        self._schema = schema
        self._named = named
        self._is_needed = self._is_unbounded(schema, set(), set())
        self._items_left = 0

    def check(self, body: bytes) -> None:
        if self._is_needed:
            self._items_left = len(body) + _FREE_ITEMS
            self._skip(io.BytesIO(body), self._schema, depth=0)

    def _resolved(self, schema: Any) -> tuple[str, Any]:
        if isinstance(schema, list):
            return "union", schema
        if isinstance(schema, dict):
            return ("record" if "fields" in schema else schema["type"]), schema
        return self._resolved(self._named[schema]) if schema in self._named else (schema, schema)

    def _is_unbounded(self, schema: Any, enclosing: set[str], seen: set[str]) -> bool:
        kind, schema = self._resolved(schema)
        if kind == "record":
            if (name := schema["name"]) in seen:
                return name in enclosing
            seen.add(name)
            enclosing = enclosing | {name}
        if any(self._is_unbounded(part, enclosing, seen) for part in _parts(kind, schema)):
            return True
        return kind == "array" and self._takes_no_bytes(schema["items"])

    def _takes_no_bytes(self, schema: Any) -> bool:
        kind, schema = self._resolved(schema)
        if kind == "record":
            return all(map(self._takes_no_bytes, _parts(kind, schema)))
        return kind == "null" or (kind == "fixed" and schema["size"] == 0)

    def _skip(self, data: io.BytesIO, schema: Any, depth: int) -> None:
        if depth > _DEEPEST:
            raise ValueError("the record nests too deeply")
        kind, schema = self._resolved(schema)
        if kind == "union":
            self._skip(data, schema[_long(data)], depth + 1)
        elif kind == "record":
            for part in _parts(kind, schema):
                self._skip(data, part, depth + 1)
        elif kind in ("array", "map"):
            for _ in self._items(data):
                if kind == "map":
                    data.read(_long(data))
                self._skip(data, _parts(kind, schema)[0], depth + 1)
        elif kind in ("string", "bytes"):
            data.read(_long(data))
        elif kind in ("int", "long", "enum"):
            _long(data)
        else:
            data.read(schema["size"] if kind == "fixed" else _WIDTHS[kind])

    def _items(self, data: io.BytesIO) -> Iterator[int]:
        while count := _long(data):
            if count < 0:
                _long(data)  # the block's size in bytes
            self._items_left -= abs(count)
            if self._items_left < 0:
                raise ValueError("the record has more items than its size can account for")
            yield from range(abs(count))


def _parts(kind: str, schema: Any) -> list[Any]:
    if kind == "record":
        return [field["type"] for field in schema["fields"]]
    if kind in ("array", "map"):
        return [schema["items" if kind == "array" else "values"]]
    return list(schema) if kind == "union" else []


def _long(data: io.BytesIO) -> int:
    """A zigzag varint. fastavro's own would follow one for as long as the record lasts."""
    value = 0
    for shift in range(0, 64, 7):
        (byte,) = data.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80 and value < 2**64:
            return (value >> 1) ^ -(value & 1)
    raise ValueError("a number is longer than 64 bits")
