"""The payments generator as a table, spelled as an export from a database would be."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag.offline.readers.cells import CodedCells, NumberCells
from levbag.offline.readers.table import Chunk, SourceColumn, SourceTable
from levbag_core.generators.payments import (
    CLASSES,
    CUSTOMERS,
    SHOPS,
    TERMINALS,
    PaymentBatch,
    Payments,
)

TIME, LABEL_TIME = "time", "label_time"

COLUMNS = [
    SourceColumn("id", "number"),
    SourceColumn(TIME, "time"),
    SourceColumn("customer", "category"),
    SourceColumn("terminal", "category"),
    SourceColumn("shop", "category"),
    SourceColumn("amount", "number"),
    SourceColumn("label", "category"),
    SourceColumn(LABEL_TIME, "time"),
]
_CUSTOMERS = [f"c{number:03}" for number in range(CUSTOMERS)]
_TERMINALS = [f"t{number:03}" for number in range(TERMINALS)]


class PaymentsTable:
    """A row for each payment. One whose label is not yet known has no label and no label time."""

    def __init__(self, payments: Payments) -> None:
        self._payments = payments
        self._days_read = 0

    def fraction_read(self) -> float:
        return self._days_read / self._payments.days

    def table(self) -> SourceTable:
        return SourceTable(COLUMNS, self._chunks())

    def _chunks(self) -> Iterator[Chunk]:
        first = 1
        for batch in self._payments.batches():
            self._days_read += 1
            yield _chunk(batch, first)
            first += len(batch.times)


def as_object(cells: Sequence[str]) -> dict[str, Any]:
    """A row as a JSON object has it: with numbers as numbers, and without its empty cells."""
    return {
        column.name: json.loads(cell) if column.kind == "number" else cell
        for column, cell in zip(COLUMNS, cells, strict=True)
        if cell
    }


def _chunk(batch: PaymentBatch, first: int) -> Chunk:
    ids = first + np.arange(len(batch.times))
    labels = np.where(np.isnat(batch.label_times), 2, batch.is_fraud)
    return Chunk(
        ids,
        [
            list(map(str, ids.tolist())),
            _times(batch.times),
            CodedCells(_CUSTOMERS, batch.customers),
            CodedCells(_TERMINALS, batch.terminals),
            CodedCells(list(SHOPS), batch.shops),
            NumberCells(batch.amounts, lambda: [f"{x:.2f}" for x in batch.amounts.tolist()]),
            CodedCells([*CLASSES, ""], labels),
            _times(batch.label_times),
        ],
    )


def _times(times: NDArray[np.datetime64]) -> list[str]:
    texts = np.datetime_as_string(times, timezone="UTC")
    return list(np.where(np.isnat(times), "", texts).tolist())
