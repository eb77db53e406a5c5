"""JSON whose objects are not one to a line: an array of them, or one after another, indented."""

import json
import re
from collections.abc import Iterator

from levbag.errors import BadUsage
from levbag.offline.readers.json_lines import JsonRow, json_row
from levbag.offline.readers.table import BadRow
from levbag_core.encoding import limits

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_LEAST_READ = 2**16  # characters
_find_end = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode


def read_json_documents(blocks: Iterator[str]) -> Iterator[JsonRow | BadRow]:
    """Raises `BadUsage` at broken JSON, after which no object's start can be trusted."""
    window = _Window(blocks)
    open_arrays = 0
    while True:
        between = _BETWEEN_OBJECTS.match(window.text, window.start)
        assert between is not None
        open_arrays += between[0].count("[") - between[0].count("]")
        window.take(between.end())
        if window.start < len(window.text):
            line = window.line
            yield json_row(line, _take_value(window).encode())
        elif not window.extend():
            break
    if open_arrays > 0:
        raise BadUsage(f"cut short on line {window.line}: the JSON array is not closed")


def _take_value(window: "_Window") -> str:
    while True:
        try:
            return window.take(_find_end(window.text, window.start)[1])
        except RecursionError:
            raise BadUsage(
                f"line {window.line}: nested deeper than the limit of {limits.NESTING} levels"
            ) from None
        except json.JSONDecodeError as error:
            line = window.line + window.text.count("\n", window.start, error.pos)
            if len(window.text) - window.start > limits.RECORD_BYTES:
                raise BadUsage(
                    f"line {window.line}: this object is broken ({error.msg}, on line {line}), "
                    f"or over the limit of {limits.RECORD_BYTES:,} bytes"
                ) from None
            if not window.extend():
                raise BadUsage(f"line {line}: the JSON is broken: {error.msg}") from None


class _Window:
    """A buffer of JSON text. What is not yet parsed is `text` from `start`, which is on `line`."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self.text = ""
        self.start = 0
        self.line = 1

    def take(self, end: int) -> str:
        taken, self.start = self.text[self.start : end], end
        self.line += taken.count("\n")
        return taken

    def extend(self) -> bool:
        """Double it, so that a long object is parsed only a few times. False at the file's end."""
        parts = [self.text[self.start :]]
        wanted = max(len(parts[0]), _LEAST_READ)
        for block in filter(None, self._blocks):
            parts.append(block)
            if (wanted := wanted - len(block)) <= 0:
                break
        self.text, self.start = "".join(parts), 0
        return len(parts) > 1
