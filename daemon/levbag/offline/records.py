"""Rows as Kafka records, with the `input:` config under which they mean what the file means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from levbag.config.problems import describe
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.offline.readers.table import BadRow


class Record(NamedTuple):
    line: int
    key: bytes | None
    value: bytes


@dataclass(frozen=True)
class Records:
    rows: Iterator[Record | BadRow]
    input: InputConfig
    label: str | None
    """What the file calls its label."""
    notes: Sequence[str]


def for_json(config: InputConfig) -> InputConfig:
    """Rows always become JSON: `input.format` concerns only the service's topics."""
    return InputConfig.model_validate(config.model_dump(exclude={"format"}))


def amended(config: InputConfig, **changes: object) -> InputConfig:
    try:
        return InputConfig.model_validate(config.model_dump() | changes)
    except ValidationError as error:
        raise BadUsage(f"the columns cannot be used so:\n{describe(error, InputConfig)}") from None
