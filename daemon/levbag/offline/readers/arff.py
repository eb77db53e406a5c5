"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from levbag.errors import BadUsage
from levbag.offline.readers.cells import Cells, as_coded, different_texts
from levbag.offline.readers.chunking import read_chunks, unquoted_columns
from levbag.offline.readers.lines import Line, Lines
from levbag.offline.readers.table import BadRow, Row, SourceColumn, SourceTable
from levbag_core.encoding.values import quoted

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+((?>{_QUOTED}|[^\s{{]++))\s*(.+)", re.IGNORECASE)
_KEYWORD = re.compile(r"@(attribute|relation|data)\b", re.IGNORECASE)
_LABEL_FIRST = re.compile(r":.*-C 1\b")  # MEKA's option in the relation's name
_LONGEST_DECLARATION = 2**18  # characters, when it is spread over lines
_UP_TO_COMMENT = re.compile(rf"(?:{_QUOTED}|\\.|[^%])*+")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_VALUE = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*(?:,|$)")
_NEEDS_CARE = re.compile(r"""['"%{\s]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p",
    "Z": "%z", "z": "%Z",
}  # fmt: skip
_MISSING = "?"


@dataclass(frozen=True)
class _Attribute:
    """One `@attribute` line of the header."""

    column: SourceColumn
    values: frozenset[str] | None = None
    """What a nominal attribute may hold."""
    omitted: str = "0"
    """What it holds in a sparse row that leaves it out."""


def read_arff(lines: Lines) -> SourceTable:
    """Read a table whose types are those of its header. Dates become seconds since 1970."""
    attributes: dict[str, _Attribute] = {}
    is_label_first = False
    for number, text in _declarations(lines):
        if text.lower() == "@data" and attributes:
            declared = list(attributes.values())
            columns = [attribute.column for attribute in declared]
            split = partial(_regular_columns, declared)
            chunks = read_chunks(lines, len(columns), split, _rows(lines, declared))
            label = columns[0].name if is_label_first else None
            return SourceTable(columns, chunks, declares_classes=True, label=label)
        if text.lower().startswith("@relation"):
            is_label_first = _LABEL_FIRST.search(text) is not None
            continue
        try:
            attribute = _attribute(text)
        except ValueError as error:
            raise BadUsage(f"line {number}: {error}") from None
        if attributes.setdefault(attribute.column.name, attribute) is not attribute:
            raise BadUsage(f"line {number}: {quoted(attribute.column.name)} is declared twice")
    raise BadUsage("no valid row: the ARFF header has no @data line")


def _declarations(lines: Lines) -> Iterator[Line]:
    """The header's declarations, each on one line. It reads no line beyond the one given."""
    for number, line in lines:
        text = _without_comment(line)
        while _may_go_on(text) and (ahead := next(lines, None)):
            more = _without_comment(ahead[1])
            if _KEYWORD.match(more):
                lines.put_back([ahead[1]])
                break
            # In a list of values, a line's end separates two of them as a comma does.
            is_between = "{" in text and text[-1] not in "{," and more[:1] not in ("", ",", "}")
            text = f"{text}{',' if is_between else ' '}{more}".rstrip()
        if text:
            yield number, text


def _may_go_on(text: str) -> bool:
    """Whether a name, a type, the end of a list of values or a date's format is still to come."""
    if not text.lower().startswith(("@attribute", "@relation")) or len(text) > _LONGEST_DECLARATION:
        return False
    if match := _ATTRIBUTE.fullmatch(text):
        return match[2].lower() == "date" or (match[2][0] == "{" and match[2][-1] != "}")
    return text.lower() == "@relation" or text.lower().startswith("@attribute")


def _attribute(text: str) -> _Attribute:
    if not (match := _ATTRIBUTE.fullmatch(text)):
        raise ValueError(f"expected '@attribute NAME TYPE', found {quoted(text)}")
    name, declared = _unquoted(match[1]), match[2]
    if declared.startswith("{") and declared.endswith("}"):
        values = [_unquoted(value) for value in _split(declared[1:-1])] or [_MISSING]
        return _Attribute(
            SourceColumn(name, "category"), frozenset([*values, _MISSING, ""]), values[0]
        )
    kind, *details = declared.split(maxsplit=1)
    match kind.lower():
        case "numeric" | "real" | "integer":
            return _Attribute(SourceColumn(name, "number"))
        case "string":
            return _Attribute(SourceColumn(name, "category"), omitted=_MISSING)
        case "date":
            reader = _date_reader(_unquoted(details[0]) if details else None)
            return _Attribute(SourceColumn(name, "number", reader))
    raise ValueError(
        f"{quoted(name)} has the type {quoted(kind)}, which levbag cannot learn from; "
        "use numeric, string, date or a list of values in braces"
    )


def _date_reader(java_pattern: str | None) -> Callable[[str], float]:
    def translate(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1]
        if field[0] not in _DATE_FIELDS:
            raise ValueError(f"{quoted(field[0])} in a date format is not supported")
        return _DATE_FIELDS[field[0]]

    pattern = java_pattern and re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, java_pattern)

    def seconds(cell: str) -> float:
        moment = datetime.strptime(cell, pattern) if pattern else datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return seconds


def _regular_columns(attributes: Sequence[_Attribute], lines: list[str]) -> list[Cells] | None:
    """The columns, if every line is a good, dense row with no quote or comment."""
    columns = unquoted_columns([line.strip(", \t") for line in lines], ",", "'\"%{")
    # Words in a lone cell are values of their own, and an empty last cell may be no value.
    if not columns or not 1 < len(columns) == len(attributes) or "" in different_texts(columns[-1]):
        return None
    for index, attribute in enumerate(attributes):
        if attribute.values:
            columns[index] = cells = as_coded(columns[index])
            if not attribute.values.issuperset(cells.distinct):
                return None
    return columns


def _rows(lines: Lines, attributes: Sequence[_Attribute]) -> Iterator[Row | BadRow]:
    nominal = [(index, each.values) for index, each in enumerate(attributes) if each.values]
    for number, line in lines:
        try:
            cells = _cells(line, attributes)
            if not cells:
                continue
            if len(cells) != len(attributes):
                raise ValueError(f"expected {len(attributes)} values, found {len(cells)}")
            for index, values in nominal:
                if cells[index] not in values:
                    name = quoted(attributes[index].column.name)
                    raise ValueError(f"the header has no value {quoted(cells[index])} for {name}")
        except ValueError as error:
            yield BadRow(number, str(error))
        else:
            yield Row(number, cells)


def _cells(line: str, attributes: Sequence[_Attribute]) -> list[str]:
    text = line.strip(", \t")  # MOA ends each row with a comma
    if text and not _NEEDS_CARE.search(text):
        return text.split(",")
    text = _without_comment(text)
    if re.search(r",\s*\{[^{}]*\}$", text):
        raise ValueError("weights in braces are not read; make them a column and use --weight")
    if text.startswith("{") and text.endswith("}"):
        return _sparse_cells(text[1:-1], attributes)
    values = _split(text)
    if len(values) == 1:
        values = _WORD.findall(text)
    return [_unquoted(value) for value in values]


def _sparse_cells(text: str, attributes: Sequence[_Attribute]) -> list[str]:
    cells = [attribute.omitted for attribute in attributes]
    for entry in _split(text):
        index, *value = entry.split(maxsplit=1) or [""]
        if not (value and index.isdecimal() and int(index) < len(cells)):
            raise ValueError(
                f"expected an index below {len(cells)} and a value, found {quoted(entry)}"
            )
        cells[int(index)] = _unquoted(value[0])
    return cells


def _split(text: str) -> list[str]:
    """Split at the commas outside quotes."""
    return [match[1].strip() for match in _VALUE.finditer(text.strip()) if match[0]]


def _without_comment(line: str) -> str:
    match = _UP_TO_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
