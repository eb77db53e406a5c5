"""Chooses a file's reader by what it holds, as names mislead and pipes have none."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import tee
from typing import IO, TYPE_CHECKING

from levbag.codecs.keys import names_the_key
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.json_records import json_records
from levbag.offline.readers.arff import read_arff
from levbag.offline.readers.delimited import read_delimited
from levbag.offline.readers.files import InputFile
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.json_documents import read_json_documents
from levbag.offline.readers.json_lines import read_json_lines
from levbag.offline.readers.lines import Line, Lines, line_length
from levbag.offline.readers.table import look_ahead
from levbag.offline.readers.unsupported import check_is_no_sparse_text
from levbag.offline.records import SourceRows
from levbag.offline.roles import ColumnFlags
from levbag.offline.table_records import table_records
from levbag_core.encoding.values import Markers, as_number

if TYPE_CHECKING:
    from levbag.offline.readers.parquet import ParquetFile

_FORMAT_LINES = 20
_ARFF_HEADER = re.compile(r"@(relation|attribute)\b", re.IGNORECASE)
_JSON_DOCUMENT = re.compile(r"\[\s*([{\[\]]|$)|\{$")
_JSON_OBJECT = re.compile(r'\{\s*["\'}]')
_OBJECT_IN_A_STRING = re.compile(r'"\s*\{(?:\s|\\[nrt])*\\"(?:[^"\\]++|\\.)*+"')
_KEY_AND_OBJECT = re.compile(r'[^\t]*\t\{\s*"')


def read_text(file: InputFile, flags: ColumnFlags, config: InputConfig, hints: Hints) -> SourceRows:
    # Not by lines yet: a JSON array may be one line of any length.
    blocks, ahead = tee(file.text(hints.encoding))
    start = next(filter(None, map(str.lstrip, ahead)), "")
    if _JSON_DOCUMENT.match(start.partition("\n")[0].strip()):
        return json_records(read_json_documents(blocks), flags, config)
    lines = Lines(blocks, file.is_pipe)
    starts = _first_lines(lines)
    if _ARFF_HEADER.match(starts[0]):
        return table_records(read_arff(lines), flags, config)
    has_keys = names_the_key(config.id) and _KEY_AND_OBJECT.match(starts[0]) is not None
    if has_keys or any(map(_JSON_OBJECT.match, starts)):
        return json_records(read_json_lines(lines, has_keys), flags, config)
    if _OBJECT_IN_A_STRING.fullmatch(starts[0]):
        texts = _as_payloads(lines) if config.envelope else lines
        return json_records(read_json_lines(texts, has_keys=False), flags, config)
    if hints.separator is None:
        check_is_no_sparse_text(starts)
    return table_records(read_delimited(lines, _missing_test(config), hints), flags, config)


def _as_payloads(lines: Lines) -> Iterator[Line]:
    """Each JSON string in Connect's wrapping, from which an envelope reads the same row."""
    for number, text in lines:
        is_string = text.lstrip().startswith('"')
        yield number, f'{{"schema":null,"payload":{text}}}' if is_string else text


def open_parquet(stream: IO[bytes]) -> "ParquetFile":
    try:
        from levbag.offline.readers.parquet import ParquetFile
    except ImportError as error:
        raise BadUsage(
            f"this is a Parquet file, which needs an extra: pip install 'levbag[parquet]' ({error})"
        ) from error
    return ParquetFile(stream)


def _first_lines(lines: Lines) -> list[str]:
    """The first lines after ARFF's comments. `lines` is moved on to about there."""
    comment: list[str] = []  # The last may be a CSV header, whose first name begins with "%".
    for _, text in lines:
        if text.lstrip().startswith("%"):
            comment = [text]
        elif text.strip():
            lines.put_back([text])
            head, _ = look_ahead(lines.fork(), _FORMAT_LINES, line_length)
            lines.put_back(comment)
            return [text.strip() for _, text in head]
        elif comment:
            comment.append("")
    raise BadUsage("no valid row: the file is empty")


def _missing_test(config: InputConfig) -> Callable[[str], bool]:
    """Whether a cell would be missing in a column of numbers, and so says nothing of its type."""
    markers = Markers(config.missing)

    def is_missing(cell: str) -> bool:
        number = as_number(cell)
        return (number is not None and math.isnan(number)) or (bool(markers) and cell in markers)

    return is_missing
