"""JSON Lines, parsed as the service parses a record."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from levbag.events.event import BadEvent
from levbag.events.json_format import parse_json
from levbag.offline.readers.table import BadRow
from levbag.offline.readers.text import Line


class JsonRow(NamedTuple):
    line: int
    text: bytes
    fields: dict[str, Any]


def read_json_lines(lines: Iterator[Line]) -> Iterator[JsonRow | BadRow]:
    for number, line in lines:
        if not (text := line.strip().encode()):
            continue
        try:
            fields = parse_json(text)
        except BadEvent as error:
            yield BadRow(number, error.detail)
            continue
        if isinstance(fields, dict):
            yield JsonRow(number, text, fields)
        else:
            yield BadRow(number, "not a JSON object: put one object on each line")
