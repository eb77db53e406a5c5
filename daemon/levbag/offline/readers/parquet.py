"""Parquet, a batch of rows at a time. It needs pyarrow, which is an extra."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from levbag.errors import BadUsage
from levbag.offline.readers.table import UNNAMED_INDEX, Column, Row, Table
from levbag_core.encoding.values import quoted

_BATCH_CELLS = 200_000
_MOST_BATCH_ROWS = 4096
_BUFFER_BYTES = 2**16  # for each column; without it, a row group is read whole
_PANDAS_INDEX = "__index_level_0__"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class ParquetFile:
    """Types are the file's own. Structs become dotted columns, and times become seconds."""

    def __init__(self, stream: IO[bytes]) -> None:
        try:
            self._file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise BadUsage(f"this Parquet file is damaged or cut short: {error}") from error
        self._rows_read = 0

    def fraction_read(self) -> float:
        return self._rows_read / max(int(self._file.metadata.num_rows), 1)

    def table(self) -> Table:
        fields = _flattened(self._file.schema_arrow.empty_table()).schema
        has_id = UNNAMED_INDEX in map(str.casefold, fields.names)
        columns: dict[str, Column] = {}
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
        return Table(list(columns.values()), self._rows(kept))

    def _rows(self, kept: list[int]) -> Iterator[Row]:
        size = min(_BATCH_CELLS // len(kept) + 1, _MOST_BATCH_ROWS)
        try:
            for batch in self._file.iter_batches(size, use_threads=False):
                table = _flattened(pa.Table.from_batches([batch])).select(kept)
                for cells in zip(*map(_cells, table.columns), strict=True):
                    self._rows_read += 1
                    yield Row(self._rows_read, cells)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise BadUsage(f"cannot be read after row {self._rows_read}: {error}") from error


def _flattened(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _column(name: str, kind: Any) -> Column:
    if pa.types.is_dictionary(kind):
        return Column(name, "category")
    if pa.types.is_null(kind) or _is_nested(kind):
        return Column(name, None, is_json=_is_nested(kind))
    return Column(name, "number" if _is_number(kind) or pa.types.is_temporal(kind) else "category")


def _is_number(kind: Any) -> bool:
    return any(
        is_a(kind) for is_a in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    )


def _is_nested(kind: Any) -> bool:
    return bool(pa.types.is_nested(getattr(kind, "storage_type", kind)))


def _cells(values: Any) -> list[str]:
    kind = values.type
    if _is_nested(kind):
        items = values.to_pylist(maps_as_pydicts="lossy")
        return [msgspec.json.encode(_plain(item)).decode() for item in items]
    if pa.types.is_temporal(kind):
        values = _seconds(values)
    if _is_number(values.type) or pa.types.is_boolean(kind):
        # Arrow spells a 32-bit 0.1 as a CSV file would, where Python would give 0.10000000149.
        values = values.cast(pa.string())
    return [_text(value) for value in values.to_pylist()]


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
