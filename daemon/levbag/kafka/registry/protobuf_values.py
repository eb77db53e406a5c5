"""A Protobuf message as plain values.

Protobuf's own JSON won't do: it writes 64-bit numbers, times and NaN as text, and decimals as
Base64, all of which would pass for categories.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import cache
from typing import Any

from google.protobuf.json_format import MessageToDict

from levbag.decimals import decimal
from levbag.kafka.registry.errors import UnreadableRecord
from levbag.kafka.registry.plain import plain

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


def _decimal(number: Any) -> Any:
    return plain(decimal(number.value, number.scale))


def _written_decimal(number: Any) -> Any:
    """Google's is text, in which empty means zero. A whole one stays exact, as it may be an id."""
    text = number.value or "0"
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else plain(float(text))


_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{kind}Value": lambda one: plain(one.value) for kind in _WRAPPED},
    **{f"google.protobuf.{kind}": MessageToDict for kind in ("Struct", "Value", "ListValue")},
    "google.protobuf.Timestamp": _milliseconds,
    "google.protobuf.Duration": _milliseconds,
    "google.type.Date": _days,
    "google.type.Decimal": _written_decimal,
    "confluent.type.Decimal": _decimal,
}


class MessageConverter:
    """Turns the messages of one descriptor pool into plain values, on one thread."""

    def __init__(self) -> None:
        self._by_type = dict(_WELL_KNOWN)
        self._fields_left = 0

    def for_record(self, descriptor: Any) -> Convert:
        """For messages that are a whole record, so that each has the full limit on fields."""
        convert = self._for_message(descriptor)

        def convert_record(message: Any) -> Any:
            self._fields_left = _MOST_FIELDS
            return convert(message)

        return convert_record

    def _for_message(self, descriptor: Any) -> Convert:
        if descriptor.name == "VariableScaleDecimal":  # Debezium's, nested in each table's message
            return _decimal
        if descriptor.full_name in self._by_type:
            return self._by_type[descriptor.full_name]
        names = [field.name for field in descriptor.fields]
        optional = [field for field in descriptor.fields if field.has_presence]
        # Asking whether a field is set is slow, and most read as zero or empty when they are not.
        may_be_unset = [field.name for field in optional]
        always_ask = [f.name for f in optional if f.message_type or f.default_value]

        @cache  # on first use, as types may refer to each other, and in long chains
        def converted() -> list[tuple[str, Convert]]:
            return [(f.name, own) for f in descriptor.fields if (own := self._for_field(f))]

        def convert(message: Any) -> dict[str, Any]:
            self._fields_left -= len(names)
            if self._fields_left < 0:
                raise UnreadableRecord("too_large", f"the record has over {_MOST_FIELDS:,} fields")
            values = {name: plain(getattr(message, name)) for name in names}
            for name in always_ask if all(values.values()) else may_be_unset:
                if not message.HasField(name):
                    del values[name]
            for name, convert_field in converted():
                if name in values:
                    values[name] = convert_field(values[name])
            return values

        self._by_type[descriptor.full_name] = convert
        return convert

    def _for_field(self, field: Any) -> Convert | None:
        if not field.is_repeated:
            return self._for_one(field)
        entry = field.message_type
        if entry is not None and entry.GetOptions().map_entry:
            convert = self._for_one(entry.fields_by_name["value"]) or plain
            return lambda values: {str(key): convert(values[key]) for key in sorted(values)}
        each = self._for_one(field) or plain
        return lambda values: list(map(each, values))

    def _for_one(self, field: Any) -> Convert | None:
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or f"UNKNOWN_{number}"
        return None if field.message_type is None else self._for_message(field.message_type)
