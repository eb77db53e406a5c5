"""A Protobuf message as plain values.

Protobuf's own JSON won't do: it writes 64-bit numbers, times and NaN as text, and decimals as
Base64, all of which would pass for categories.
"""

import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict

from levbag.decimals import decimal
from levbag.kafka.registry.errors import Unreadable

Convert = Callable[[Any], Any]

_MOST_FIELDS = 1_000_000  # Two bytes can stand for a message of a thousand zeros.
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


def _milliseconds(time: Any) -> Any:
    return time.seconds * 1000 + time.nanos / 1e6


def _days(day: Any) -> int | None:
    try:
        return (date(day.year, day.month, day.day) - date(1970, 1, 1)).days
    except ValueError:  # A part may be left out, as the year of a birthday is.
        return None


def _decimal(number: Any) -> int | float | None:
    return decimal(number.value, number.scale)


def _written_decimal(number: Any) -> int | float:
    """Google's is text, in which empty means zero. A whole one stays exact, as it may be an id."""
    text = number.value or "0"
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else float(text)


_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{kind}Value": lambda wrapper: wrapper.value for kind in _WRAPPED},
    **{f"google.protobuf.{kind}": MessageToDict for kind in ("Struct", "Value", "ListValue")},
    "google.protobuf.Timestamp": _milliseconds,
    "google.protobuf.Duration": _milliseconds,
    "google.type.Date": _days,
    "google.type.Decimal": _written_decimal,
    "confluent.type.Decimal": _decimal,
}


class _Field(NamedTuple):
    name: str
    may_be_unset: bool
    convert: Convert | None


class Values:
    """For the messages of one descriptor pool, and one thread."""

    def __init__(self) -> None:
        self._fields: dict[str, list[_Field]] = {}
        self._fields_left = 0

    def of(self, message: Any) -> Any:
        self._fields_left = _MOST_FIELDS
        return self._for_message(message.DESCRIPTOR)(message)

    def _object(self, message: Any) -> dict[str, Any]:
        descriptor = message.DESCRIPTOR
        if (fields := self._fields.get(descriptor.full_name)) is None:
            fields = self._fields[descriptor.full_name] = [
                _Field(field.name, field.has_presence, self._for_field(field))
                for field in descriptor.fields
            ]
        self._fields_left -= len(fields)
        if self._fields_left < 0:
            raise Unreadable("too_large", f"the record has over {_MOST_FIELDS:,} fields")
        values = {}
        for name, may_be_unset, convert in fields:
            if not may_be_unset or message.HasField(name):
                value = getattr(message, name)
                values[name] = value if convert is None else convert(value)
        return values

    def _for_field(self, field: Any) -> Convert | None:
        if not field.is_repeated:
            return self._for_one(field)
        entry = field.message_type
        if entry is not None and entry.GetOptions().map_entry:
            convert = self._for_one(entry.fields_by_name["value"]) or (lambda value: value)
            return lambda values: {str(key): convert(values[key]) for key in sorted(values)}
        each = self._for_one(field)
        return list if each is None else lambda values: list(map(each, values))

    def _for_one(self, field: Any) -> Convert | None:
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or f"UNKNOWN_{number}"
        return None if field.message_type is None else self._for_message(field.message_type)

    def _for_message(self, descriptor: Any) -> Convert:
        if descriptor.name == "VariableScaleDecimal":  # Debezium's, nested in each table's message
            return _decimal
        return _WELL_KNOWN.get(descriptor.full_name, self._object)
