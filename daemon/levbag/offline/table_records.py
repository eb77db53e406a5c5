"""A table's rows as events: `{"id": ..., "features": {...}, "label": ...}`.

Features have an object of their own, so that no column's name can be mistaken for the envelope's.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from levbag.codecs.keys import names_the_key
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.offline.readers.table import BadRow, Column, Row, Table, sample
from levbag.offline.records import Record, Records, amended
from levbag.offline.roles import ColumnFlags, Roles, assign_roles, could_be_classes
from levbag.offline.wrapping import key_for, wrapped
from levbag_core.encoding.values import FeatureType, is_missing, quoted


def table_records(table: Table, flags: ColumnFlags, config: InputConfig) -> Records:
    """The envelope's fields are named as `config` names them, so a service under it reads them."""
    columns = {column.name: column for column in table.columns}
    roles = assign_roles(list(columns), flags, config)
    sampled, rows = sample(table.rows, len(columns))
    if roles.label is not None and roles.label_is_guessed:
        _check_guess(table, list(columns).index(roles.label), sampled)

    kinds = {name: config.declared.get(name, columns[name].kind) for name in roles.features}
    nested = tuple(f"{name}." for name in roles.features if columns[name].is_json)
    inner = {name: kind for name, kind in config.declared.items() if name.startswith(nested)}
    if config.features:
        kinds = {name: kind for name, kind in kinds.items() if not columns[name].is_json}
    matching = _matching_config(config, roles, kinds | inner)
    notes = [
        f"column {quoted(name)} {columns[name].remark}"
        for name in roles.features
        if columns[name].remark and kinds.get(name) == columns[name].kind
    ]
    names = (name.removeprefix("features.") for name in config.declared if name not in columns)
    if absent := [name for name in names if name not in columns and name not in inner]:
        notes.append(f"the config has features that the file lacks, such as {quoted(absent[0])}")
    envelope = _Envelope(table.columns, roles, matching)
    return Records(envelope.wrap(rows), matching, roles.label, [*table.notes, *notes])


def _check_guess(table: Table, index: int, sampled: Sequence[Row]) -> None:
    column = table.columns[index]
    if column.is_json:
        doubt = "holds lists or maps"
    elif table.declares_classes and column.kind == "number":
        doubt = "is declared as a number or a date"
    elif not could_be_classes(row.cells[index] for row in sampled):
        doubt = "has too many different values"
    else:
        return
    raise BadUsage(
        f"the last column, {quoted(column.name)}, {doubt}, so it doesn't pass for a class; "
        "name the label's column with --label"
    )


def _matching_config(
    config: InputConfig, roles: Roles, kinds: dict[str, FeatureType | None]
) -> InputConfig:
    known = {name: kind for name, kind in kinds.items() if kind is not None}
    # A column with no value yet gets its type from its first one, so the list must stay open.
    closed = len(known) == len(kinds)
    matching = amended(
        config,
        id=config.id or (roles.id and "id"),
        weight=config.weight or (roles.weight and "weight"),
        features=known if closed else None,
        types={} if closed else known,
        ignore=roles.ignored,
    )
    if "features" in (matching.id, matching.label, matching.weight):
        raise BadUsage("events keep their features under 'features'; name that column with a flag")
    return matching


class _Envelope:
    def __init__(self, columns: Sequence[Column], roles: Roles, config: InputConfig) -> None:
        index_of = {column.name: index for index, column in enumerate(columns)}

        def field(name: str, column: str, is_number: bool) -> tuple[str, int, Callable[[str], Any]]:
            index = index_of[column]
            if columns[index].is_json:
                return name, index, msgspec.Raw
            return name, index, _number_reader(columns[index].to_number) if is_number else _text

        self._config = config
        self._id_field = None if names_the_key(config.id) else config.id
        self._id_index = None if roles.id is None else index_of[roles.id]
        self._features = [
            field(name, name, config.declared.get(name) == "number") for name in roles.features
        ]
        self._others = []
        if roles.label is not None:
            self._others.append(field(config.label, roles.label, is_number=False))
        if roles.weight is not None and config.weight is not None:
            self._others.append(field(config.weight, roles.weight, is_number=True))

    def wrap(self, rows: Iterator[Row | BadRow]) -> Iterator[Record | BadRow]:
        for number, row in enumerate(rows, 1):
            yield row if isinstance(row, BadRow) else self._record(row, number)

    def _record(self, row: Row, number: int) -> Record:
        cells = row.cells
        event_id = number if self._id_index is None else _text(cells[self._id_index]) or number
        event: dict[str, Any] = {}
        if self._id_field is not None:
            event[self._id_field] = event_id
        event["features"] = {name: read(cells[index]) for name, index, read in self._features}
        for name, index, read in self._others:
            event[name] = read(cells[index])
        return Record(row.line, key_for(event_id, self._config.id), wrapped(event, self._config))


def _text(cell: str) -> str | None:
    return None if cell in ("", "?") else cell


def _number_reader(to_number: Callable[[str], float]) -> Callable[[str], float | str | None]:
    def read(cell: str) -> float | str | None:
        try:
            number = to_number(cell)
        except ValueError:
            # Whether other text is missing or a fault is the decoder's to say, as in the service.
            return None if is_missing(cell) else cell
        return number if math.isfinite(number) else None

    return read
