"""JSON Lines, parsed as the service parses a record."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from levbag.batch.refusals import BadEvent
from levbag.codecs.envelopes import not_an_object
from levbag.codecs.json_format import parse_json
from levbag.offline.readers.lines import Line
from levbag.offline.readers.table import BadRow
from levbag_core.encoding import limits

# How Kafka's console consumer and kcat print a key or a value that isn't there.
_ABSENT = (b"", b"null", b"NULL")


class JsonRow(NamedTuple):
    """One object of a JSON file, as it was written and as it was parsed."""

    line: int
    text: bytes
    fields: dict[str, Any]
    key: bytes | None = None


def read_json_lines(lines: Iterator[Line], has_keys: bool) -> Iterator[JsonRow | BadRow]:
    """With `has_keys`, a line is a record's key, a tab and its value. Tombstones are skipped."""
    for number, line in lines:
        key, text = b"", line.encode()
        if has_keys and b"\t" in text:
            key, text = text.split(b"\t", 1)
        if (text := text.strip()) not in _ABSENT:
            yield json_row(number, text, None if key in _ABSENT else key)


def json_row(line: int, text: bytes, key: bytes | None = None) -> JsonRow | BadRow:
    if len(text) > limits.RECORD_BYTES:
        return BadRow(line, f"the record is over the limit of {limits.RECORD_BYTES:,} bytes")
    try:
        fields = parse_json(text)
    except BadEvent as error:
        return BadRow(line, error.detail)
    if isinstance(fields, dict):
        return JsonRow(line, text, fields, key)
    return BadRow(line, not_an_object(fields).detail)
