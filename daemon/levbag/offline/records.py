"""What every kind of source hands over: its rows, and the `input:` config that matches them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
from pydantic import ValidationError

from levbag.config.input import InputConfig
from levbag.config.problems import describe
from levbag.errors import BadUsage
from levbag.offline.decoding import RecordChunk, SourceRecord
from levbag.offline.event_chunks import EventChunk
from levbag.offline.readers.table import CHUNK_ROWS, BadRow, look_ahead

Item = SourceRecord | BadRow | EventChunk


class OwnColumns(NamedTuple):
    """What a file calls the columns that its records hold apart from their features."""

    id: str | None = None
    weight: str | None = None
    beside_features: Sequence[str] = ()  # the other fields of JSON that has a `features` object


@dataclass(frozen=True)
class SourceRows:
    """A source's rows, with the `input:` config under which they mean what the source means."""

    rows: Iterator[Item]
    """JSON comes record by record, and a table in chunks."""
    input: InputConfig
    label: str | None
    """What the file calls its label."""
    notes: list[str] = field(default_factory=list)
    """The guesses that were made. Reading on may add to them."""
    fraction_read: Callable[[], float | None] = lambda: None
    label_time: str | None = None
    """The field that says when each label became known."""
    kept: dict[str, str] = field(default_factory=dict)
    """The fields that times and aggregates are read from, each with what asks for it."""
    columns: OwnColumns = field(default_factory=OwnColumns)
    only_class: str | None = None
    """The class of every row, in a file of labels that has only ids and times."""
    has_ids: bool = True
    """False if every id is known to be a row's number."""


def made_up_id(number: int, has_labels_apart: bool) -> str | int:
    """For a row without an id. A bare number could take the label of the event with that id."""
    return f"no id, row {number}" if has_labels_apart else number


def in_chunks(items: Iterator[Item]) -> Iterator[EventChunk | RecordChunk]:
    for item in items:
        if isinstance(item, EventChunk):
            yield item
            continue
        # A source that has one record has nothing else.
        rest = cast(Iterator[SourceRecord | BadRow], items)
        rows, _ = look_ahead(chain([item], rest), CHUNK_ROWS, _length)
        problems = {at: row.problem for at, row in enumerate(rows) if isinstance(row, BadRow)}
        yield RecordChunk(np.array([row.line for row in rows]), problems, rows)


def _length(row: SourceRecord | BadRow) -> int:
    return len(row.value) if isinstance(row, SourceRecord) else 0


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
