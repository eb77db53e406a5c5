"""Lines of JSON as records. They are events already, so they stay as they are, but for an id."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from levbag.codecs.envelopes import CHANGE_MARKERS
from levbag.codecs.fields import take
from levbag.codecs.keys import names_the_key
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.decoding import SourceRecord
from levbag.offline.embedded_rows import with_rows_unpacked
from levbag.offline.history.label_columns import for_labels_file
from levbag.offline.readers.json_lines import JsonRow
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.records import OwnColumns, SourceRows, amended, made_up_id
from levbag.offline.roles import (
    ColumnFlags,
    check_has_ids,
    could_be_classes,
    find_column,
    find_columns,
    for_events_file,
    label_note,
    raw_columns,
    same_name,
    usual_label,
    usual_label_notes,
)
from levbag.offline.wrapping import key_field, key_for, row_in
from levbag_core.encoding import limits
from levbag_core.encoding.values import Value, as_text, is_missing, quoted
from levbag_core.features.input_rules import feature_name

_SAMPLE_ROWS = 1000


def json_records(
    rows: Iterator[JsonRow | BadRow], flags: ColumnFlags, config: InputConfig
) -> SourceRows:
    """The config is made to name the file's own fields. Types are left to the service's rules."""
    rows, notes = with_rows_unpacked(rows, flags, config)
    head, rows = look_ahead(rows, _SAMPLE_ROWS, _length)
    inner = (row_in(row.fields, config) for row in head if isinstance(row, JsonRow))
    objects = [row for row in inner if row is not None]
    notes += _envelope_notes(objects, config, flags.takes_config)
    paths = list(dict.fromkeys(path for fields in objects for path in _paths(fields)))
    features = list(dict.fromkeys(path.removeprefix("features.") for path in paths))
    if flags.is_labels_file and objects:
        flags, config = for_labels_file(features, flags, config)
    flags, raw = for_events_file(paths, flags), raw_columns(features, flags, config)
    changes: dict[str, Any] = {"ignore": [*config.ignore, *raw.never_features]}
    for role, wanted in (("label", flags.label), ("id", flags.id), ("weight", flags.weight)):
        if role == "label" and wanted and _may_come_later(wanted, flags, len(head)):
            changes[role] = same_name(wanted, paths) or wanted
        elif wanted is not None and objects:
            changes[role] = find_column(wanted, paths, f"--{role}")
    if "id" not in changes and config.id == "id" and "id" not in paths:
        changes["id"] = next((path for path in paths if path.lower() == "id"), "id")
    if flags.ignore and objects:
        changes["ignore"] += find_columns(flags.ignore, features, "--ignore")
    if raw.time != feature_name(config.time or ""):
        changes["time"] = raw.time
    config = amended(config, **changes)
    check_has_ids(
        flags, not objects or names_the_key(config.id) or config.id in features + paths, paths
    )
    if flags.label is None and config.label == "label":
        guess = _guessed_label(objects, paths, config, flags, raw.kept)
        config = amended(config, label=guess or config.label)
        if guess and usual_label([guess]) is None:
            notes.append(label_note(guess))
        elif guess and flags.may_guess_label:
            fullest = max(objects, key=len)
            notes += usual_label_notes(guess, list(fullest))
    if len(head) == 1 and objects and config.label not in paths:
        _check_is_no_container(objects[0])
    return SourceRows(
        _records(rows, config, flags.has_labels_apart),
        config,
        config.label,
        notes,
        label_time=raw.label_time,
        kept=raw.kept,
        columns=_own_columns(objects, [*paths, *features], config),
        only_class=flags.only_class,
    )


def _own_columns(
    objects: Sequence[dict[str, Any]], paths: Sequence[str], config: InputConfig
) -> OwnColumns:
    roles = {"features", config.id, config.label, config.weight, *config.ignore}
    outer = (key for row in objects if type(row.get("features")) is dict for key in row)
    beside = [key for key in dict.fromkeys(outer) if key not in roles]
    return OwnColumns(config.id if config.id in paths else None, config.weight, beside)


def _length(row: JsonRow | BadRow) -> int:
    return len(row.text) if isinstance(row, JsonRow) else 0


def _check_is_no_container(fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        if type(value) is list and len(value) > 1 and all(type(item) is dict for item in value):
            raise BadUsage(
                f"this is one object, whose rows seem to be in {quoted(name)}; "
                "make that array the whole file"
            )


def _envelope_notes(
    objects: Sequence[dict[str, Any]], config: InputConfig, takes_config: bool
) -> list[str]:
    if config.envelope is not None or not objects:
        return []
    payload = objects[0].get("payload") if "schema" in objects[0] else None
    change = payload if type(payload) is dict else objects[0]
    kind = "debezium" if {"op", "after"} <= change.keys() else payload and "connect"
    if kind and not takes_config:
        inner = "(.payload // .).after // empty" if kind == "debezium" else ".payload"
        raise BadUsage(
            "the rows are in an envelope, which this command doesn't read: take them out, as "
            f"jq -rc '{inner}' does, and afterwards add input.envelope: {kind} to the config"
        )
    cure = f"lend a --config with input.envelope: {kind}"
    return [f"the rows seem to be in an envelope; to read what is in it, {cure}"] if kind else []


def _paths(fields: dict[str, Any], depth: int = 0) -> Iterator[str]:
    for key, value in fields.items():
        yield key
        if isinstance(value, dict) and depth < limits.NESTING:
            yield from (f"{key}.{path}" for path in _paths(value, depth + 1))


def _may_come_later(label: str, flags: ColumnFlags, sampled: int) -> bool:
    """Whether a field that the sample lacks is more likely to come after it than to be a typo."""
    return sampled == _SAMPLE_ROWS and (flags.has_inline_labels or usual_label([label]) is not None)


def _guessed_label(
    objects: Sequence[dict[str, Any]],
    paths: Sequence[str],
    config: InputConfig,
    flags: ColumnFlags,
    kept: Iterable[str],
) -> str | None:
    """The first label may come after the sample, so a config that names its field is obeyed."""
    if flags.config_names_label:
        return same_name("label", paths)
    if not flags.may_guess_label:
        return usual_label(paths)
    guess = _default_label(objects, config, kept)
    if flags.has_inline_labels and guess and not any(is_missing(o.get(guess)) for o in objects):
        return same_name("label", paths)  # The events themselves have no label.
    return guess


def _default_label(
    objects: Sequence[dict[str, Any]], config: InputConfig, kept: Iterable[str]
) -> str | None:
    """The usual name, else a flat object's last field if it could be a class."""
    taken = {config.id, config.weight, *config.ignore, *(config.features or ()), *kept}
    taken.update(CHANGE_MARKERS)
    keys = list(dict.fromkeys(key for fields in objects for key in fields if key not in taken))
    if (usual := usual_label(keys)) or any(type(o.get("features")) is dict for o in objects):
        return usual
    last = [key for key in max(objects, key=len, default={}) if key not in taken][-1:]
    return next((key for key in last if _are_classes(o.get(key) for o in objects)), None)


def _are_classes(values: Iterable[Any]) -> bool:
    values = list(values)
    return all(isinstance(value, Value) for value in values) and could_be_classes(values)


def _records(
    rows: Iterator[JsonRow | BadRow], config: InputConfig, has_labels_apart: bool
) -> Iterator[SourceRecord | BadRow]:
    for number, row in enumerate(rows, 1):
        spare_id = made_up_id(number, has_labels_apart)
        yield row if isinstance(row, BadRow) else _record(row, spare_id, config)


def _record(row: JsonRow, spare_id: str | int, config: InputConfig) -> SourceRecord:
    """Without the record's own key, `$key.ref` is the row's `ref`, as a primary key would be."""
    if row.key is not None:
        return SourceRecord(row.line, row.key, row.text)
    fields = row_in(row.fields, config)
    path = key_field(config.id) if names_the_key(config.id) else config.id
    if fields is None or path is None:
        return SourceRecord(row.line, key_for(spare_id, config.id), row.text)
    if not is_missing(found := take(fields, path)):
        event_id = found if type(found) is int else as_text(found)[: limits.ID_LENGTH]
        return SourceRecord(row.line, key_for(event_id, config.id), row.text)
    if names_the_key(config.id):
        return SourceRecord(row.line, key_for(spare_id, config.id), row.text)
    fields[path] = spare_id
    return SourceRecord(row.line, key_for(spare_id, config.id), msgspec.json.encode(row.fields))
