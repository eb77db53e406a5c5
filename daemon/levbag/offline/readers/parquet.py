"""Parquet, a batch of rows at a time. It needs pyarrow, which is an extra."""

from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from levbag.errors import BadUsage
from levbag.offline.readers.cells import Cells, CodedCells, NumberCells
from levbag.offline.readers.table import UNNAMED_INDEX, Chunk, SourceColumn, SourceTable, chunk_rows
from levbag_core.encoding.values import quoted

_BUFFER_BYTES = 2**16  # for each column; without it, a row group is read whole
_PANDAS_INDEX = "__index_level_0__"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class ParquetFile:
    """A Parquet file as a table. Structs become dotted columns, and times become seconds."""

    def __init__(self, stream: IO[bytes]) -> None:
        try:
            self._file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise BadUsage(f"this Parquet file is damaged or cut short: {error}") from error
        self._rows_read = 0

    def fraction_read(self) -> float:
        return self._rows_read / max(int(self._file.metadata.num_rows), 1)

    def table(self, whole: Collection[str] = ()) -> SourceTable:
        """A struct that is named in `whole` stays one column, as a map does."""
        fields = _flattened(self._file.schema_arrow.empty_table(), whole).schema
        has_id = UNNAMED_INDEX in map(str.casefold, fields.names)
        columns: dict[str, SourceColumn] = {}
        kept = []
        for index, field in enumerate(fields):
            if field.name == _PANDAS_INDEX and has_id:
                continue
            name = UNNAMED_INDEX if field.name == _PANDAS_INDEX else field.name
            if name in columns:
                raise BadUsage(f"two columns are called {quoted(name)}; give each its own name")
            columns[name] = _column(name, field.type)
            kept.append(index)
        if not columns:
            raise BadUsage("no valid row: this Parquet file has no columns")
        return SourceTable(list(columns.values()), self._chunks(kept, whole))

    def _chunks(self, kept: list[int], whole: Collection[str]) -> Iterator[Chunk]:
        try:
            for batch in self._file.iter_batches(chunk_rows(len(kept)), use_threads=False):
                table = _flattened(pa.Table.from_batches([batch]), whole).select(kept)
                columns = [_cells(column.chunk(0)) for column in table.columns]
                first, self._rows_read = self._rows_read, self._rows_read + len(table)
                yield Chunk(np.arange(first, self._rows_read) + 1, columns)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise BadUsage(f"cannot be read after row {self._rows_read}: {error}") from error


def _flattened(table: Any, whole: Collection[str]) -> Any:
    columns, names = [], []
    for index, field in enumerate(table.schema):
        part = table.select([index])
        if pa.types.is_struct(field.type) and field.name not in whole:
            part = _flattened(part.flatten(), whole)
        columns += part.columns
        names += part.column_names
    return pa.table(columns, names=names)


def _column(name: str, kind: Any) -> SourceColumn:
    if pa.types.is_dictionary(kind):
        return SourceColumn(name, "category")
    if pa.types.is_null(kind) or _is_nested(kind):
        return SourceColumn(name, None, is_json=_is_nested(kind))
    return SourceColumn(
        name, "number" if _is_number(kind) or pa.types.is_temporal(kind) else "category"
    )


def _is_number(kind: Any) -> bool:
    return any(
        is_a(kind) for is_a in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    )


def _is_nested(kind: Any) -> bool:
    return bool(pa.types.is_nested(getattr(kind, "storage_type", kind)))


def _cells(values: Any) -> Cells:
    if _is_nested(values.type):
        items = values.to_pylist(maps_as_pydicts="lossy")
        return [msgspec.json.encode(_plain(item)).decode() for item in items]
    if pa.types.is_temporal(values.type):
        values = _seconds(values)
    if pa.types.is_integer(values.type) or pa.types.is_float64(values.type):
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
        return NumberCells(numbers, lambda: _spelled(values))
    return _spelled(values)


def _spelled(values: Any) -> Cells:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()  # Its dictionary is that of a whole row group.
    elif _is_number(values.type) or pa.types.is_boolean(values.type):
        # Arrow spells a 32-bit 0.1 as a CSV file would, where Python would give 0.10000000149.
        values = values.cast(pa.string())
    if values.type not in (pa.string(), pa.large_string()):
        return [_text(value) for value in values.to_pylist()]
    encoded = values.fill_null("").dictionary_encode()
    return CodedCells(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def _seconds(times: Any) -> Any:
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("ms"))
    counts = times.cast(pa.int32() if times.type.bit_width == 32 else pa.int64()).to_pylist()
    per_second = _PER_SECOND[times.type.unit]
    return pa.array([count and count / per_second for count in counts], pa.float64())


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def _plain(value: object) -> object:
    """What is in a list or a map, as JSON holds it."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {_text(key): _plain(item) for key, item in value.items()}
        case Decimal():
            return float(value)
        case datetime():
            return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        case date():
            return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    return _text(value)
