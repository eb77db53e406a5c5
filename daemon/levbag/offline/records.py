"""Rows as Kafka records, with the `input:` config under which they mean what the file means."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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


class Opened(NamedTuple):
    """A source's records, and what can be said of it while they are read."""

    name: str
    records: Records
    fraction_read: Callable[[], float | None]
    notes: list[str]  # Reading on may add to them.


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts a source's name before what is found wrong with it."""
    try:
        yield
    except BadUsage as error:
        raise BadUsage(f"{name}: {error}") from error


def for_json(config: InputConfig) -> InputConfig:
    """Rows always become JSON: `input.format` concerns only the service's topics."""
    return InputConfig.model_validate(config.model_dump(exclude={"format"}))


def amended(config: InputConfig, **changes: object) -> InputConfig:
    try:
        return InputConfig.model_validate(config.model_dump() | changes)
    except ValidationError as error:
        raise BadUsage(f"the columns cannot be used so:\n{describe(error, InputConfig)}") from None
