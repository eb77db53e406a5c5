"""The settings of `aggregates`."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from levbag.config.section import ConfigSection, FieldPath
from levbag.config.units import OneOrMore, parse_duration
from levbag_core.aggregates.layout import Definition
from levbag_core.features.input_rules import feature_name
from levbag_core.settings import parse_size

DEFAULT_MEMORY = "256MiB"
LEAST_MEMORY = 64 * 1024  # bytes
_SHORTEST_SPAN, _LONGEST_SPAN = 0.001, 100 * 365 * 86_400  # seconds

AggregateName = Annotated[str, Field(pattern=r"^[^.\s]{1,64}$")]


def _checked_memory(size: int | str) -> int | str:
    if not LEAST_MEMORY <= parse_size(size) <= 2**40:
        raise ValueError("give 64KiB to 1TiB, with a unit, such as 256MiB")
    return size


AggregatesMemory = Annotated[int | str, AfterValidator(_checked_memory)]


class AggregateConfig(ConfigSection):
    """The history that is kept for each value of a key."""

    by: Annotated[list[FieldPath], OneOrMore, Field(min_length=1, max_length=8)]
    """The field to group events by, such as a customer's id. Several fields form one combined
    key."""
    of: Annotated[list[FieldPath], OneOrMore, Field(max_length=16)] = []
    """Numeric fields to compute each key's mean of."""
    over: Annotated[list[str], OneOrMore, Field(min_length=1, max_length=8)]
    """The time spans to aggregate over, such as `1h` or `30d`. Older events count for less, at a
    rate that the span sets."""

    @field_validator("by", "of")
    @classmethod
    def _check_fields_differ(cls, fields: list[str]) -> list[str]:
        if len(set(map(feature_name, fields))) < len(fields):
            raise ValueError("names a field twice")
        return fields

    @field_validator("over")
    @classmethod
    def _check_spans(cls, spans: list[str]) -> list[str]:
        lengths = list(map(_seconds, spans))
        if not all(_SHORTEST_SPAN <= length <= _LONGEST_SPAN for length in lengths):
            raise ValueError("each span should be from 1ms to 36500d")
        if len(set(lengths)) < len(lengths):
            raise ValueError("has the same span twice")
        return ["".join(span.split()) for span in spans]


def definitions(aggregates: Mapping[str, AggregateConfig]) -> tuple[Definition, ...]:
    """They are equal for configs that differ only in the order of what they list."""
    return tuple(
        Definition(
            name,
            tuple(sorted(map(feature_name, one.by))),
            tuple(sorted(map(feature_name, one.of))),
            tuple((span, 1000 * _seconds(span)) for span in sorted(one.over, key=_seconds)),
        )
        for name, one in sorted(aggregates.items())
    )


def _seconds(span: str) -> float:
    return float(str(parse_duration(span)))
