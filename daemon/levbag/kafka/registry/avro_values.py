"""An Avro record as plain values: those that Kafka Connect's JSON would have for the same row.

Each part of a schema becomes a small function, once. That is faster than fastavro's reader, which
walks the schema for each record, and which overflows the C stack or allocates without limit on some
garbage. Times stay numbers: Python's own end in the year 9999, and databases' `infinity` doesn't.
"""

import struct
import uuid
from collections.abc import Callable
from math import isfinite
from typing import Any

from levbag.decimals import VARIABLE_DECIMAL, base64_decimal, decimal
from levbag.kafka.registry.plain import plain

# From the bytes and a position, to the value there and the position after it.
Read = Callable[[bytes, int], tuple[Any, int]]

_DEEPEST = 100  # types that refer to a named one, nested in each other
_FREE_ITEMS = 10_000  # beyond one for each byte: ten bytes can ask for 2^62 nulls


class AvroDecoder:
    """Decodes the records of one schema, on one thread. Garbage may raise any exception."""

    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        self._named = {name: self._reader(definition) for name, definition in named.items()}
        self._read = self._reader(schema)
        self._items_left = self._depth = 0

    def decode(self, data: bytes) -> Any:
        self._items_left, self._depth = len(data) + _FREE_ITEMS, 0
        value, end = self._read(data, 0)
        if end != len(data):
            raise ValueError("bytes are missing or left over, so this is not their schema")
        return value

    def _reader(self, schema: Any) -> Read:
        if isinstance(schema, str):
            return _PRIMITIVES.get(schema) or self._reference(schema)
        if isinstance(schema, list):
            return _union([self._reader(branch) for branch in schema])
        match schema["type"]:
            case "record" | "error":
                read = self._record({field["name"]: field["type"] for field in schema["fields"]})
                is_decimal = schema["name"] == VARIABLE_DECIMAL
                return _converted(read, _variable_decimal) if is_decimal else read
            case "array":
                return self._array(self._reader(schema["items"]))
            case "map":
                entry = self._record({"key": "string", "value": schema["values"]})
                return _converted(self._array(entry), _as_dict)
            case "enum":
                return _converted(_long, dict(enumerate(schema["symbols"])).__getitem__)
            case "bytes" | "fixed":
                return _binary(schema)
        return self._reader(schema["type"])

    def _record(self, types: dict[str, Any]) -> Read:
        # Most fields are unions. Looking up a branch by its one-byte index here saves two calls.
        fields = []
        for name, kind in types.items():
            branches = list(map(self._reader, kind)) if isinstance(kind, list) else []
            by_byte = dict(zip(range(0, 0x80, 2), branches, strict=False))
            fields.append((name, by_byte, _union(branches) if branches else self._reader(kind)))

        def read(data: bytes, at: int) -> tuple[Any, int]:
            values = {}
            for name, by_byte, read_field in fields:
                if by_byte and (read_branch := by_byte.get(data[at])):
                    values[name], at = read_branch(data, at + 1)
                else:
                    values[name], at = read_field(data, at)
            return values, at

        return read

    def _array(self, read_item: Read) -> Read:
        def read(data: bytes, at: int) -> tuple[Any, int]:
            items: list[Any] = []
            while True:
                count, at = _long(data, at)
                if count == 0:
                    return items, at
                if count < 0:
                    _, at = _long(data, at)  # the block's size in bytes
                self._items_left -= abs(count)
                if self._items_left < 0:
                    raise ValueError("the record has more items than its size can account for")
                for _ in range(abs(count)):
                    item, at = read_item(data, at)
                    items.append(item)

        return read

    def _reference(self, name: str) -> Read:
        def read(data: bytes, at: int) -> tuple[Any, int]:
            self._depth += 1
            if self._depth > _DEEPEST:
                raise ValueError("the record nests too deeply")
            found = self._named[name](data, at)
            self._depth -= 1
            return found

        return read


def _union(branches: list[Read]) -> Read:
    by_index = dict(enumerate(branches))  # A list would take a negative index.

    def read(data: bytes, at: int) -> tuple[Any, int]:
        index, at = _long(data, at)
        return by_index[index](data, at)

    return read


def _converted(read_raw: Read, convert: Callable[[Any], Any]) -> Read:
    def read(data: bytes, at: int) -> tuple[Any, int]:
        value, at = read_raw(data, at)
        return convert(value), at

    return read


def _binary(schema: dict[str, Any]) -> Read:
    is_fixed, size = schema["type"] == "fixed", schema.get("size", 0)
    read: Read = (lambda data, at: (data[at : at + size], at + size)) if is_fixed else _bytes
    if schema.get("logical") == "decimal":
        return _converted(read, lambda raw: plain(decimal(raw, int(schema.get("scale", 0)))))
    if schema.get("logical") == "uuid" and is_fixed:
        return _converted(read, lambda raw: str(uuid.UUID(bytes=raw)))
    return _converted(read, plain)


def _as_dict(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {entry["key"]: entry["value"] for entry in entries}


def _variable_decimal(number: dict[str, Any]) -> Any:
    return plain(base64_decimal(number["value"], number["scale"]))


def _long(data: bytes, at: int) -> tuple[int, int]:
    """A zigzag varint."""
    value = shift = 0
    while (byte := data[at]) > 0x7F and shift < 63:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    value |= byte << shift
    if value >> 64:
        raise ValueError("a number is longer than 64 bits")
    return (value >> 1) ^ -(value & 1), at + 1


def _bytes(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = _long(data, at)
    if size < 0:
        raise ValueError("a length is negative")
    return data[at : at + size], at + size


def _string(data: bytes, at: int) -> tuple[str, int]:
    if (head := data[at]) & 0x81:  # The length is negative, or takes more than one byte.
        raw, end = _bytes(data, at)
        return raw.decode(), end
    end = at + 1 + (head >> 1)
    return data[at + 1 : end].decode(), end


def _floating(layout: str) -> Read:
    unpack, size = struct.Struct(layout).unpack_from, struct.calcsize(layout)

    def read(data: bytes, at: int) -> tuple[float | None, int]:
        (value,) = unpack(data, at)
        return value if isfinite(value) else None, at + size

    return read


_PRIMITIVES: dict[str, Read] = {
    "null": lambda _, at: (None, at),
    "boolean": lambda data, at: (data[at] != 0, at + 1),
    "int": _long,
    "long": _long,
    "float": _floating("<f"),
    "double": _floating("<d"),
    "bytes": _converted(_bytes, plain),
    "string": _string,
}
