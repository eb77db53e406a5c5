"""Lines of JSON as records. They are events already, so they stay as they are, but for an id."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from levbag.config.schema import InputConfig
from levbag.events import limits
from levbag.events.event import Value
from levbag.events.fields import take
from levbag.events.keys import RECORD_KEY
from levbag.events.values import as_text, is_missing
from levbag.offline.readers.json_lines import JsonRow
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.records import Record, Records, amended
from levbag.offline.roles import (
    ColumnFlags,
    could_be_classes,
    find_column,
    find_columns,
    usual_label,
)

_SAMPLE_ROWS = 1000


def json_records(
    rows: Iterator[JsonRow | BadRow], flags: ColumnFlags, config: InputConfig
) -> Records:
    """The config is made to name the file's own fields. Types are left to the service's rules."""
    head, rows = look_ahead(rows, _SAMPLE_ROWS)
    objects = [row.fields for row in head if isinstance(row, JsonRow)]
    paths = list(dict.fromkeys(path for fields in objects for path in _paths(fields)))
    changes: dict[str, Any] = {}
    for role, wanted in (("label", flags.label), ("id", flags.id), ("weight", flags.weight)):
        if wanted is not None and objects:
            changes[role] = find_column(wanted, paths, f"--{role}")
    if flags.ignore and objects:
        features = list(dict.fromkeys(path.removeprefix("features.") for path in paths))
        ignored = find_columns(flags.ignore, features, "--ignore")
        changes["ignore"] = [*config.ignore, *ignored]
    config = amended(config, **changes)
    if flags.label is None and config.label == "label":
        config = amended(config, label=_default_label(objects, config) or config.label)
    return Records(_records(rows, config.id), config, config.label, notes=())


def _paths(fields: dict[str, Any], depth: int = 0) -> Iterator[str]:
    for key, value in fields.items():
        yield key
        if isinstance(value, dict) and depth < limits.NESTING:
            yield from (f"{key}.{path}" for path in _paths(value, depth + 1))


def _default_label(objects: Sequence[dict[str, Any]], config: InputConfig) -> str | None:
    """The usual name, else a flat object's last field if it could be a class."""
    taken = {config.id, config.weight, *config.ignore, *(config.features or ())}
    keys = list(dict.fromkeys(key for fields in objects for key in fields if key not in taken))
    if (usual := usual_label(keys)) or any(type(o.get("features")) is dict for o in objects):
        return usual
    last = [key for key in max(objects, key=len, default={}) if key not in taken][-1:]
    return next((key for key in last if _are_classes(o.get(key) for o in objects)), None)


def _are_classes(values: Iterable[Any]) -> bool:
    values = list(values)
    return all(isinstance(value, Value) for value in values) and could_be_classes(values)


def _records(rows: Iterator[JsonRow | BadRow], id_path: str | None) -> Iterator[Record | BadRow]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, BadRow):
            yield row
        elif id_path is None or id_path == RECORD_KEY:
            yield Record(row.line, str(number).encode(), row.text)
        elif not is_missing(event_id := take(row.fields, id_path)):
            yield Record(row.line, as_text(event_id)[: limits.ID_LENGTH].encode(), row.text)
        else:
            value = msgspec.json.encode({id_path: number} | row.fields)
            yield Record(row.line, str(number).encode(), value)
