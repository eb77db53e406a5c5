"""The rules for decoding one record. Checks that need the model's types are in the pipeline."""

import math
from collections.abc import Collection
from typing import Any

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.envelopes import CHANGE_MARKERS, Envelope, not_an_object
from levbag.codecs.fields import Flattener, peek, respelled, take
from levbag.codecs.json_format import parse_json
from levbag.codecs.keys import id_in_key, names_the_key
from levbag.config.input import InputConfig
from levbag.features import segments
from levbag_core.encoding import limits
from levbag_core.encoding.spellings import FeatureNames
from levbag_core.encoding.values import Markers, as_number, as_text, is_missing, quoted
from levbag_core.features.input_rules import feature_name, with_parents

_HAS_A_SCHEMA_ID = (
    "the record is not JSON, and starts like one with a Schema Registry id: set input.format to "
    "avro, protobuf or json-schema, with input.schema_registry"
)


# JSON, a document that a registry's format gave, or why that format could not be read.
Payload = bytes | dict[str, Any] | BadEvent


class Decoder:
    """Makes an `Event` of a record. Its methods raise `BadEvent` for one that must be refused."""

    def __init__(
        self,
        config: InputConfig,
        labels_only: bool = False,
        kept: Collection[str] = (),
        segment_by: str | None = None,
    ) -> None:
        """With `labels_only` it reads the id and the label, and nothing else can be at fault.

        The fields in `kept` are among the features, even if the config leaves them out. The field
        `segment_by` is copied to `segments.DECODED`, which changes nothing else about the event.
        """
        if config.envelope is not None:
            markers = CHANGE_MARKERS.keys() - config.declared.keys()
            config = config.model_copy(update={"ignore": [*config.ignore, *sorted(markers)]})
        self._labels_only = labels_only
        self._segment_by = segment_by and feature_name(segment_by)
        self._ignored = config.ignored - with_parents(filter(None, [*kept, self._segment_by]))
        self.has_envelope = config.envelope is not None
        self._id_path = config.id
        self.has_id_in_key = names_the_key(config.id)
        self._envelope = config.envelope and Envelope(config)
        self._label_path = config.label
        self._weight_path = config.weight
        named = (*config.declared, *kept)
        self._declared = {name.partition(".")[0] for name in named} - {"features"}
        self._roles = {*filter(None, (config.id, config.label, config.weight))} - self._declared
        self.markers = Markers(config.missing) or None
        self._flatten = Flattener(config, kept).flatten
        self._tags = config.tags
        paths = filter(None, (config.id, config.label, config.weight, segment_by, *named))
        self._names = FeatureNames.of_paths([*paths, *config.ignore])

    def decode(self, value: bytes, key: bytes | None = None) -> Event:
        return self.from_fields(self.parse(value, key), key)

    def from_fields(self, fields: dict[str, Any], key: bytes | None = None) -> Event:
        """The event in a parsed record. It takes `fields` apart."""
        if self._names:
            fields = respelled(fields, self._names)
        if self._labels_only:
            return Event(self.id_of(fields, key), {}, self.as_label(take(fields, self._label_path)))
        nested, segment = fields.get("features"), None
        if (by := self._segment_by) is not None and (segment := peek(nested, by)) is None:
            segment = peek(fields, by)
        if type(nested) is dict and not self._roles.isdisjoint(nested):
            self._lift_roles(nested, fields)
        event_id = self.id_of(fields, key)
        label = self.as_label(take(fields, self._label_path))
        weight = 1.0 if self._weight_path is None else _weight(fields, self._weight_path)
        if type(nested) is not dict:
            nested = fields
        elif len(fields) > 1:
            nested = {name: fields[name] for name in self._declared & fields.keys()} | nested
        features = self._flatten(nested)
        if segment is not None:
            features[segments.DECODED] = segment
        if (markers := self.markers) is not None:
            features = {name: value for name, value in features.items() if value not in markers}
        return Event(event_id, features, label, weight)

    def _lift_roles(self, nested: dict[str, Any], fields: dict[str, Any]) -> None:
        """An id, label or weight inside `features` must not be learned from."""
        for name in self._roles & nested.keys():
            if (value := nested.pop(name)) is not None and fields.get(name) is None:
                fields[name] = value

    def is_whole(self, path: tuple[str | int, ...]) -> bool:
        """Whether the field at this path has no features inside: it is ignored, or holds tags."""
        name = ".".join(map(str, path)).removeprefix("features.")
        roles = (self._id_path, self._label_path, self._weight_path)
        has_role = any(
            f"{role}.".removeprefix("features.").startswith(f"{name}.") for role in roles
        )
        is_whole = self._labels_only or name in self._ignored or name in self._tags
        return is_whole and name != "features" and not has_role

    def parse(self, value: bytes | dict[str, Any], key: bytes | None) -> dict[str, Any]:
        """The record's fields, out of their envelope."""
        fields = value
        if isinstance(value, bytes):
            check_size(value, key)
            try:
                fields = parse_json(value)
            except BadEvent as refusal:
                if value.startswith(b"\0\0") and len(value) > 5:  # a magic byte, and a usual id
                    raise BadEvent(refusal.reason, _HAS_A_SCHEMA_ID) from None
                raise
        if self._envelope is not None:
            return self._envelope.row(fields)
        if type(fields) is not dict:
            raise not_an_object(fields)
        return fields

    def id_of(self, fields: dict[str, Any], key: bytes | None) -> str | int | None:
        if self._id_path is None:
            return None
        if self.has_id_in_key:
            value = id_in_key(key, self._id_path, is_enveloped=self._envelope is not None)
        else:
            value = take(fields, self._id_path)
        if type(value) is str and len(value) <= limits.ID_LENGTH:
            return value or None
        if type(value) is int and value.bit_length() < 64:
            return value
        if is_missing(value):
            return None
        if type(value) in (int, float) and len(text := as_text(value)) <= limits.ID_LENGTH:
            return text
        raise BadEvent(
            Reason.BAD_ID,
            f"the id in {quoted(self._id_path)} must be a number or text of at most "
            f"{limits.ID_LENGTH} characters: mend it, or point input.id at another field",
        )

    def as_label(self, value: Any) -> str | None:
        if isinstance(value, dict | list):
            raise BadEvent(
                Reason.BAD_LABEL,
                f"the label in {quoted(self._label_path)} is an object or a list: "
                "point input.label at a single value",
            )
        if is_missing(value) or (self.markers is not None and value in self.markers):
            return None
        return as_text(value)


def check_size(value: bytes, key: bytes | None) -> None:
    if len(value) > limits.RECORD_BYTES or (key and len(key) > limits.KEY_BYTES):
        raise BadEvent(
            Reason.TOO_LARGE,
            f"the record is over the limit of {limits.RECORD_BYTES} bytes for a value "
            f"or {limits.KEY_BYTES} for a key",
        )


def _weight(fields: dict[str, Any], path: str) -> float:
    value = take(fields, path)
    if is_missing(value):
        return 1.0
    weight = None if isinstance(value, dict | list) else as_number(value)
    if weight is None or math.isnan(weight) or abs(weight) > limits.WEIGHT:
        raise BadEvent(
            Reason.BAD_WEIGHT,
            f"the weight in {quoted(path)} must be a number no larger than {limits.WEIGHT:g}",
        )
    return weight
