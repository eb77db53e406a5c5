"""`--features-out`: the features that each event was served with, as Parquet or CSV."""

import csv
import gzip
import importlib.util
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import NONE, EventBatch, objects
from levbag.errors import BadUsage, Failure
from levbag.offline.history.columns import column
from levbag.offline.source import Source
from levbag.offline.spool import Spool
from levbag_core.aggregates.inputs import TIME
from levbag_core.encoding.table import MOST_CELLS, Table
from levbag_core.encoding.values import FeatureType, as_number, as_text

Columns = dict[str, NDArray[Any]]  # of floats, of times, or of texts and None


def check_suffix(path: Path) -> None:
    if not path.name.lower().endswith((".parquet", ".csv", ".csv.gz")):
        raise BadUsage("--features-out must end in .parquet, .csv or .csv.gz.")
    if _is_parquet(path) and importlib.util.find_spec("pyarrow") is None:
        raise BadUsage("Writing Parquet needs an extra: pip install 'levbag[parquet]'.")


class ServedFeatures:
    """Keeps the served events on disk until all columns are known: a new class brings new ones."""

    def __init__(self, source: Source, served: Iterable[EventBatch]) -> None:
        self._has_times = source.timing is not None
        self._has_text: dict[str, bool] = {}  # by feature
        self._spool = Spool(source.name, map(self._noted, filter(len, served)))

    def write(self, path: Path, types: Mapping[str, FeatureType]) -> None:
        """`types` are the model's. A feature that it has not met is a number unless it has text."""
        is_number = {
            name: types[name] == "number" if name in types else not has_text
            for name, has_text in sorted(self._has_text.items())
        }
        parts = (self._columns(part, is_number) for part in self._parts())
        try:
            (_write_parquet if _is_parquet(path) else _write_csv)(path, parts)
        except OSError as error:
            raise Failure(
                f"Cannot write the features to {path}: {error.strerror or error}."
            ) from error

    def close(self) -> None:
        self._spool.close()

    def _noted(self, events: EventBatch) -> EventBatch:
        table = events.features.trimmed()
        self._has_text = dict.fromkeys(table.number_names, False) | self._has_text
        self._has_text |= dict.fromkeys(table.text_names, True)
        return replace(events, features=table, answers=None)

    def _parts(self) -> Iterator[EventBatch]:
        """Of an even size, as each becomes one of Parquet's row groups."""
        step = max(MOST_CELLS // max(len(self._has_text), 8), 1)
        held: list[EventBatch] = []
        for batch in self._spool:
            for start in range(0, len(batch), step):
                part = batch.take(slice(start, start + step))
                if sum(map(len, held)) + len(part) > step:
                    yield EventBatch.concatenate(held)
                    held = []
                held.append(part)
        yield EventBatch.concatenate(held)

    def _columns(self, events: EventBatch, is_number: Mapping[str, bool]) -> Columns:
        columns: Columns = {"id": objects([i if i is None else str(i) for i in events.ids])}
        if self._has_times:
            columns["time"] = column(events, TIME).astype(np.int64).astype("M8[ms]")
        for name, as_numbers in is_number.items():
            title = f"features.{name}" if name in columns else name
            columns[title] = _values(events.features, name, as_numbers)
        return columns


def _values(table: Table, name: str, as_numbers: bool) -> NDArray[Any]:
    values = table.matrix([name])[:, 0] if as_numbers else np.full(len(table), None)
    for rows, distinct, places in table.distinct(name, texts_only=as_numbers):
        spelled = list(map(as_number if as_numbers else as_text, distinct))
        values[rows] = np.array(spelled, values.dtype)[places]
    return values


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _write_csv(path: Path, parts: Iterator[Columns]) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, columns in enumerate(parts):
            if not number:
                writer.writerow(columns)
            writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def _cells(values: NDArray[Any]) -> Any:
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, timezone="UTC").tolist()
    return np.where(_is_missing(values), NONE, values).tolist()


def _write_parquet(path: Path, parts: Iterator[Columns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {"f": pa.float64(), "M": pa.timestamp("ms", "UTC"), "O": pa.string()}
    tables = (
        pa.table(
            {
                name: pa.array(c, kinds[c.dtype.kind], mask=_is_missing(c))
                for name, c in columns.items()
            }
        )
        for columns in parts
    )
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(values == NONE if values.dtype.kind == "O" else np.isnan(values))
