"""The settings of `input`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from levbag.config.registry import RegistryProperties
from levbag.config.section import ConfigSection, FieldPath
from levbag.config.units import OneOrMore
from levbag_core.encoding.values import FeatureType, spoken
from levbag_core.features.input_rules import InputRules, feature_name

RecordFormat = Literal["json", "avro", "protobuf", "json-schema"]


def _is_unset(value: object) -> bool:
    """Such a setting is left out of what is stored, which release 0.1 can then still open."""
    return value is None


class InputConfig(ConfigSection, InputRules):
    """How a record becomes an event: its format, and which field is which."""

    format: RecordFormat = "json"
    """How input records are encoded. Every format except `json` needs `schema_registry`."""
    # Left out of every dump, so that it reaches no journal, snapshot or terminal.
    schema_registry: RegistryProperties | None = Field(default=None, exclude=True)
    """The schema registry: its URL alone, or a map with `url`, credentials and TLS files."""
    envelope: Literal["connect", "debezium"] | None = None
    """The wrapper that Kafka Connect or Debezium puts around each row. The paths of fields start
    inside the wrapper."""
    id: FieldPath | None = "id"
    """The field that identifies an event. Use `$key` for the record's key, or `null` if events have
    no id."""
    label: FieldPath = "label"
    """The field that holds the label, which is the event's true class."""
    weight: FieldPath | None = None
    """The field that holds an example's weight in learning. By default every example weighs 1, even
    if it has a field called `weight`, as that could be a feature."""
    time: FieldPath | None = Field(default=None, exclude_if=_is_unset)
    """The field that says when an event happened. By default the record's Kafka timestamp is
    used."""
    day_first: bool | None = Field(default=None, exclude_if=_is_unset)
    """Set `true` if 03/04/2026 is the 3rd of April, or `false` if it is the 4th of March. If this
    is not set, an ambiguous date is rejected."""
    features: dict[str, FeatureType] | None = Field(default=None, min_length=1)
    """The only fields to learn from, each with its type. By default every field is a feature."""
    types: dict[str, FeatureType] = {}
    """The types of some fields. The other fields are still features, and their types are inferred.
    Use either `types` or `features`."""
    ignore: Annotated[list[str], OneOrMore] = []
    """Fields not to learn from, including everything nested in them. They are not stored in the
    journal, except for the field in `metrics.by` and what aggregates need."""
    missing: Annotated[list[str], OneOrMore] = []
    """Additional values to treat as missing, such as `-999`. They apply to labels too."""
    wrong_type: Literal["dead-letter", "missing"] = "dead-letter"
    """What to do when a value doesn't fit its feature's type, such as text in a number field:
    reject the record, or treat the value as missing."""

    @model_validator(mode="after")
    def _check_fields_have_one_use(self) -> Self:
        roles = [path for path in (self.id, self.label, self.weight) if path is not None]
        if len(set(roles)) < len(roles):
            raise ValueError("id, label and weight must be different fields")
        if self.time in roles:
            raise ValueError("time must be another field than id, label and weight")
        if self.time and (kind := self.declared.get(feature_name(self.time), "time")) != "time":
            raise ValueError(
                f"the field in time is declared as {spoken(kind)}: declare it as a time"
            )
        if self.features and self.types:
            raise ValueError("features already gives every type: move the entries of types there")
        return self
