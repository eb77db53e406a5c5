"""A table's rows as events: `{"id": ..., "features": {...}, "label": ...}`."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import msgspec
import numpy as np

from levbag.codecs.embedded_json import embedded_object
from levbag.codecs.envelopes import CHANGE_MARKERS
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.event_chunks import EventChunk, FieldValues
from levbag.offline.history.label_columns import for_labels_file
from levbag.offline.readers.cells import (
    Cells,
    CodedCells,
    NumberCells,
    as_coded,
    as_texts,
    different_texts,
    plain_numbers,
    text_length,
)
from levbag.offline.readers.numbers import with_decimal_point
from levbag.offline.readers.table import (
    SAMPLE_CHARACTERS,
    Chunk,
    SourceColumn,
    SourceTable,
    sample_rows,
)
from levbag.offline.records import OwnColumns, SourceRows, amended, made_up_id
from levbag.offline.roles import (
    ColumnFlags,
    RawColumns,
    Roles,
    assign_roles,
    could_be_classes,
    no_kept_column,
    raw_columns,
)
from levbag_core.encoding.table import EXACT_INTEGERS
from levbag_core.encoding.text import PROSE_SAMPLE, is_free_text
from levbag_core.encoding.values import FeatureType, infer_type, is_missing, quoted

_NO_TEXT = ("", "?")
_JSON_SAMPLE = 10  # cells
_CODE = re.compile(r"^(0\d+|\d{16,})$", re.MULTILINE)


def table_records(table: SourceTable, flags: ColumnFlags, config: InputConfig) -> SourceRows:
    """The envelope's fields are named as `config` names them, so a service under it reads them."""
    columns = {column.name: column for column in table.columns}
    if flags.is_labels_file:
        flags, config = for_labels_file(list(columns), flags, config)
    raw = raw_columns(list(columns), flags, config)
    kept = _kept_columns(columns, raw)
    if markers := _change_markers(columns, flags, config):
        config = amended(config, ignore=[*config.ignore, *markers])
        kept += markers
    roles = assign_roles(list(columns), flags, config, table.label)
    chunks = table.chunks
    if roles.label is not None and roles.label_is_guessed:
        index = list(columns).index(roles.label)
        head, chunks = _head(chunks, sample_rows(len(columns)))
        _check_guess(table, index, _sample(head, index, sample_rows(len(columns))))

    kinds = {name: config.declared.get(name, columns[name].kind) for name in roles.features}
    guessed = [name for name in kinds if kinds[name] == "category" and name not in config.declared]
    if guessed:
        head, chunks = _head(chunks, sample_rows(len(columns)))
        places = {name: place for place, name in enumerate(columns)}
        kinds |= {name: _category_or_text(head, places[name]) for name in guessed}
    if raw.time in kinds:
        kinds[raw.time] = config.declared.get(raw.time, "time")
    nested = tuple(f"{name}." for name in roles.features if columns[name].is_json)
    inner = {name: kind for name, kind in config.declared.items() if name.startswith(nested)}
    if config.features:
        kinds = {n: kind for n, kind in kinds.items() if kind == "tags" or not columns[n].is_json}
    ignored = [*roles.ignored, *(name for name in kept if name not in roles.features)]
    matching = _matching_config(config, replace(roles, ignored=ignored), kinds | inner, raw.time)
    notes = [
        f"column {quoted(name)} {columns[name].remark}"
        for name in roles.features
        if columns[name].remark and kinds.get(name) == columns[name].kind
    ]
    names = (name.removeprefix("features.") for name in config.declared if name not in columns)
    if absent := [name for name in names if name not in columns and name not in inner]:
        notes.append(f"the config has features that the file lacks, such as {quoted(absent[0])}")
    readers = {
        name: _reader(columns[name], kinds.get(name), flags, raw)
        for name in (*roles.features, *kept)
    }
    events = _events(chunks, table.columns, roles, readers, matching, flags.has_labels_apart)
    notes = [*table.notes, *roles.notes, *notes]
    own = OwnColumns(roles.id, roles.weight)
    return SourceRows(
        events,
        matching,
        matching.label if flags.only_class else roles.label,
        notes,
        label_time=raw.label_time,
        kept=raw.kept,
        columns=own,
        only_class=flags.only_class,
        has_ids=roles.id is not None,
    )


def _change_markers(
    columns: dict[str, SourceColumn], flags: ColumnFlags, config: InputConfig
) -> list[str]:
    """The columns that mark deleted rows. They are no features, but the envelope needs them."""
    if config.envelope is None:
        return []
    taken = {flags.label or config.label, *config.declared}
    return [name for name in CHANGE_MARKERS if name in columns and name not in taken]


def _kept_columns(columns: dict[str, SourceColumn], raw: RawColumns) -> list[str]:
    """A field may also be inside a column of lists or maps."""
    kept = []
    for field, asked_by in raw.kept.items():
        around = (
            name for name in columns if columns[name].is_json and field.startswith(f"{name}.")
        )
        if (name := field if field in columns else next(around, None)) is None:
            raise no_kept_column(field, list(columns), asked_by)
        kept.append(name)
    return kept


def _reader(
    column: SourceColumn, kind: FeatureType | None, flags: ColumnFlags, raw: RawColumns
) -> Callable[[Cells], FieldValues]:
    """`kind` is None for a column that is no feature, or whose type is still open."""
    name = column.name
    is_number = kind == "number"
    if kind == "time" or name in (raw.time, raw.label_time):
        is_number = column.kind == "number"
    elif kind is None:
        is_number = any(name in one.of for one in flags.aggregates)
    if is_number and not column.is_json and any(name in one.by for one in flags.aggregates):
        return partial(_key_numbers, column)
    if is_number and not column.is_json and flags.keeps_codes:
        return partial(_numbers_or_codes, column)
    return partial(_values, column, is_number=is_number)


def _head(chunks: Iterator[Chunk], rows: int) -> tuple[list[Chunk], Iterator[Chunk]]:
    """The chunks with the first rows, and an iterator over all chunks."""
    head, room = [], SAMPLE_CHARACTERS
    while rows > 0 and room > 0 and (chunk := next(chunks, None)):
        head.append(chunk)
        rows -= len(chunk.lines)
        room -= sum(map(text_length, chunk.columns))
    return head, chain(head, chunks)


def _sample(head: list[Chunk], index: int, rows: int) -> list[str]:
    """One column's cells in the good rows among the first ones."""
    cells = []
    for chunk in head:
        texts = as_texts(chunk.columns[index])[:rows]
        cells += [text for at, text in enumerate(texts) if at not in chunk.problems]
        rows -= len(texts)
    return cells


def _category_or_text(head: list[Chunk], index: int) -> FeatureType | None:
    """Prose gets no type, so that the model recognises it here just as it would in the service."""
    cells = chain.from_iterable(as_coded(chunk.columns[index]).distinct for chunk in head)
    values = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    if not is_free_text(values):
        return "category"
    # A first value that spells a number would make the feature a number.
    return "text" if "number" in map(infer_type, values[:PROSE_SAMPLE]) else None


def _check_guess(table: SourceTable, index: int, sampled: list[str]) -> None:
    column = table.columns[index]
    if not column.is_json and sampled and all(map(embedded_object, sampled[:_JSON_SAMPLE])):
        raise BadUsage(
            f"the last column, {quoted(column.name)}, holds JSON objects. If they are the rows, "
            "save them as JSON Lines; if not, name the label's column with --label"
        )
    if column.is_json:
        doubt = "holds lists or maps"
    elif table.declares_classes and column.kind == "number":
        doubt = "is declared as a number or a date"
    elif not could_be_classes(sampled):
        doubt = "has too many different values"
    else:
        return
    raise BadUsage(
        f"the last column, {quoted(column.name)}, {doubt}, so it doesn't pass for a class; "
        "name the label's column with --label"
    )


def _matching_config(
    config: InputConfig, roles: Roles, kinds: dict[str, FeatureType | None], time: str | None
) -> InputConfig:
    known = {name: kind for name, kind in kinds.items() if kind is not None}
    # A column with no value yet gets its type from its first one, so the list must stay open.
    closed = 0 < len(known) == len(kinds)
    matching = amended(
        config,
        id=config.id or (roles.id and "id"),
        weight=config.weight or (roles.weight and "weight"),
        features=known if closed else None,
        types={} if closed else known,
        ignore=list(dict.fromkeys(roles.ignored)),
        time=time,
    )
    if "features" in (matching.id, matching.label, matching.weight):
        raise BadUsage("events keep their features under 'features'; name that column with a flag")
    return matching


def _events(
    chunks: Iterator[Chunk],
    columns: Sequence[SourceColumn],
    roles: Roles,
    readers: dict[str, Callable[[Cells], FieldValues]],
    config: InputConfig,
    has_labels_apart: bool,
) -> Iterator[EventChunk]:
    column_of = {column.name: column for column in columns}
    first = 1
    for chunk in chunks:
        cells = dict(zip(column_of, chunk.columns, strict=True))
        ids: Sequence[str | int] = range(first, first + len(chunk.lines))
        first += len(ids)
        if roles.id is not None:
            own = enumerate(as_texts(cells[roles.id]), first - len(ids))
            ids = [made_up_id(n, has_labels_apart) if text in _NO_TEXT else text for n, text in own]
        features = {name: read(cells[name]) for name, read in readers.items()}
        label = weight = None
        if roles.label is not None:
            label = _values(column_of[roles.label], cells[roles.label], is_number=False).texts
        if roles.weight is not None:
            weight = _values(column_of[roles.weight], cells[roles.weight], is_number=True)
        yield EventChunk(config, chunk.lines, chunk.problems, ids, features, label, weight)


def _values(column: SourceColumn, cells: Cells, is_number: bool) -> FieldValues:
    if column.is_json or not is_number:
        distinct, codes = as_coded(cells)
        read = msgspec.Raw if column.is_json else lambda cell: None if cell in _NO_TEXT else cell
        return FieldValues(texts=CodedCells(list(map(read, distinct)), codes))
    is_as_programs_write = column.to_number in (float, with_decimal_point)
    found = plain_numbers(cells) if is_as_programs_write else as_coded(cells)
    if not isinstance(found, CodedCells):
        return FieldValues(found)
    numbers, texts = zip(*(_number(column.to_number, cell) for cell in found.distinct), strict=True)
    others = CodedCells(list(texts), found.codes) if any(texts) else None
    return FieldValues(np.take(numbers, found.codes), others)


def _key_numbers(column: SourceColumn, cells: Cells) -> FieldValues:
    """Digits stay text, which the model reads as a number: as keys, 007 is not 7."""
    distinct, codes = as_coded(cells)
    found = ((math.nan, c) if c.isdecimal() else _number(column.to_number, c) for c in distinct)
    numbers, texts = zip(*found, strict=True)
    return FieldValues(np.take(numbers, codes), CodedCells(list(texts), codes))


def _numbers_or_codes(column: SourceColumn, cells: Cells) -> FieldValues:
    if isinstance(cells, NumberCells):
        has_codes = bool((cells.numbers >= EXACT_INTEGERS).any())
    else:
        has_codes = _CODE.search("\n".join(different_texts(cells))) is not None
    return _key_numbers(column, cells) if has_codes else _values(column, cells, is_number=True)


def _number(to_number: Callable[[str], float], cell: str) -> tuple[float, str | None]:
    try:
        return to_number(cell), None
    except ValueError:
        # Whether other text is missing or a fault is the model's to say, as in the service.
        return math.nan, None if is_missing(cell) else cell
