"""A synthetic stream as a table."""

import math
from collections.abc import Iterator

from levbag.offline.readers.table import Column, Row, Table
from levbag_core.generators import Stream


def read_stream(stream: Stream) -> Table:
    """The stream's features, and its class in a last column. Numbers survive exactly."""
    columns = [
        Column(name, "category" if categorical else "number")
        for name, categorical in stream.features.items()
    ]
    return Table([*columns, Column("label", "category")], _rows(stream))


def _rows(stream: Stream) -> Iterator[Row]:
    number = 0
    spellings = [_category if categorical else _number for categorical in stream.features.values()]
    for rows, labels in stream.batches():
        for values, label in zip(rows.tolist(), labels.tolist(), strict=True):
            number += 1
            cells = [spell(value) for spell, value in zip(spellings, values, strict=True)]
            yield Row(number, [*cells, stream.classes[label]])


def _number(value: float) -> str:
    return "" if math.isnan(value) else repr(value)


def _category(value: float) -> str:
    return "" if math.isnan(value) else str(int(value))
