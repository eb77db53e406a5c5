"""The tables of the config file's settings, from the pydantic models."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from docgen.markdown import code, one_of, prose, table
from levbag.config.kafka import RESERVED
from levbag.config.schema import Config
from levbag.config.section import ConfigSection
from levbag.config.units import parse_duration
from levbag_core.settings import Settings

_HEADER = ("Key", "Type", "Default", "Description")
_TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    str: "string",
    SecretStr: "string",
    Path: "path",
    int | str: "size",
    Settings: "[model settings](model-settings.md)",
}


def parts() -> dict[str, str]:
    """A table of the top-level keys, one for each section, and the reserved Kafka properties."""
    fields = sorted(Config.model_fields.items(), key=lambda item: not item[1].is_required())
    tables = {"top level": [_row(key, field) for key, field in fields]}
    tables |= {key: rows for key, field in fields if (rows := list(_rows_under(key, field)))}
    reserved = "\n".join(f"- {code(name)}" for name in sorted(RESERVED))
    return {name: table(_HEADER, rows) for name, rows in tables.items()} | {"reserved": reserved}


def _rows_under(key: str, field: FieldInfo) -> Iterator[Sequence[str]]:
    if (section := _section_of(field)) is None:
        return
    prefix = f"{key}.NAME" if get_origin(field.annotation) is dict else key
    for name, child in section.model_fields.items():
        yield _row(f"{prefix}.{name}", child)
        yield from _rows_under(f"{prefix}.{name}", child)


def _row(key: str, field: FieldInfo) -> Sequence[str]:
    if not field.description:
        raise ValueError(f"The setting {key} has no description: put a docstring under it.")
    if _section_of(field):
        kind = "section" if "." in key else f"[section](#{key})"
    elif _is_duration(field):
        kind = "duration" + _range(field)
    else:
        kind = _type_name(field.annotation) + _range(field)
    return code(key), kind, _default(field), prose(field.description)


def _section_of(field: FieldInfo) -> type[ConfigSection] | None:
    for candidate in (field.annotation, *get_args(field.annotation)):
        if isinstance(candidate, type) and issubclass(candidate, ConfigSection):
            return candidate
    return None


def _type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated or type(None) in arguments:
        return _type_name(arguments[0])
    if origin is Literal:
        return one_of(arguments)
    if origin is list:
        return f"list of {_type_name(arguments[0])}s"
    if origin is dict:
        return f"map of name to {_type_name(arguments[1])}"
    return _TYPE_NAMES[annotation]


def _is_duration(field: FieldInfo) -> bool:
    return _constraint(field, "func") is parse_duration


def _constraint(field: FieldInfo, name: str) -> Any:
    return next((getattr(one, name) for one in field.metadata if hasattr(one, name)), None)


def _range(field: FieldInfo) -> str:
    low, high = _constraint(field, "ge"), _constraint(field, "le")
    if high is None:
        return "" if low is None else f", at least {low:,}"
    return f", up to {_duration(high)}" if _is_duration(field) else f", {low:,} to {high:,}"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, ConfigSection | Settings):
        return ""
    return code(_duration(field.default) if _is_duration(field) else field.default)


def _duration(seconds: int) -> str:
    units = {"d": 86_400, "h": 3600, "m": 60}
    for unit, length in units.items():
        if seconds > length and seconds % length == 0:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"
