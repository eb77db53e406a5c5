"""Reads a DataFrame, a dict or an array as named columns, and makes a `Table` of those."""

import datetime as dt
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.table import EXACT_INTEGERS, Table
from levbag_core.encoding.text import is_free_text
from levbag_core.encoding.values import (
    FeatureType,
    Markers,
    as_number,
    as_text,
    is_missing,
    quoted,
)
from levbag_core.estimator.labels import Scalar, is_null

_LISTS = (list, tuple, set, frozenset, np.ndarray)


class OneRow(NamedTuple):
    """A dict of features, as River passes one."""

    values: Mapping[Any, Any]


class Column(NamedTuple):
    """One column's values, and whether its dtype makes it a category."""

    values: NDArray[np.float64] | Sequence[Any]
    is_category: bool = False


Columns = dict[str, Column]


def column_name(label: object) -> str:
    """A column that has only a number is named as scikit-learn names those of an array."""
    return f"x{label}" if _is_number(label) else str(label)


def positions(count: int) -> list[str]:
    """The names of an array's columns."""
    return list(map(column_name, range(count)))


def frame_names(x: Any) -> list[str] | None:
    """A DataFrame's names for its columns. None for anything else, or if a name is used twice."""
    if not nw.dependencies.is_into_dataframe(x):
        return None
    labels = x.column_names if nw.dependencies.is_pyarrow_table(x) else x.columns
    names = list(map(column_name, labels))
    return names if len(set(names)) == len(names) else None


def has_names(x: Any) -> bool:
    """Whether it is a dict or a DataFrame whose columns have names, and not just numbers."""
    if isinstance(x, OneRow):
        return not isinstance(x.values, Mapping) or not all(map(_is_number, x.values))
    return frame_names(x) is not None and not all(map(_is_number, x.columns))


def _is_number(label: object) -> bool:
    return isinstance(label, int | np.integer)


def frame_columns(x: Any, names: Sequence[str]) -> Columns:
    frame = nw.from_native(x, eager_only=True)
    return dict(zip(names, map(_series_column, frame.iter_columns()), strict=True))


def row_columns(row: OneRow, whole: Collection[str] = ()) -> Columns:
    """Nested values get dotted names, as in an event, except under the names in `whole`."""
    if not isinstance(row.values, Mapping):
        raise ValueError(f"x is a {type(row.values).__name__}: it must be a dict of features")
    named = {column_name(key): value for key, value in row.values.items()}
    return {name: Column([value]) for name, value in _flattened(named, "", whole)}


def array_columns(cells: NDArray[Any], names: Sequence[str]) -> Columns:
    """The columns beyond `names` are named for their positions."""
    names = [*names, *positions(cells.shape[1])[len(names) :]]
    columns = cells.T.astype(np.float64) if cells.dtype.kind == "f" else cells.T.tolist()
    return dict(zip(names, map(Column, columns), strict=False))


def guess_type(name: str, column: Column, reads_strings: bool) -> FeatureType | None:
    """As `evaluate` types a file's column. None leaves it to the model, as for an event's field."""
    if column.is_category:
        return "category"
    if isinstance(column.values, np.ndarray):
        return "number" if np.isfinite(column.values).any() else None
    values = [value for value in column.values if not is_null(value) and not is_missing(value)]
    if values and isinstance(values[0], dt.date | np.datetime64):
        return "time"
    if values and isinstance(values[0], _LISTS):
        return "tags"
    if not values or not reads_strings:
        return None
    texts = list(dict.fromkeys(as_text(_plain(value, name)) for value in values))
    if None not in map(as_number, texts):
        return "number"
    if not is_free_text(texts):
        return "category"
    return "text" if as_number(texts[0]) is not None else None  # The model finds prose itself.


def as_table(columns: Columns, rows: int, tags: Collection[str], markers: Markers) -> Table:
    """The values in `markers` are missing."""
    numbers: dict[str, Any] = {}
    codes: dict[str, list[int]] = {}
    texts: list[str | None] = [None]
    for name, (values, _) in columns.items():
        if isinstance(values, np.ndarray) or all(map(_fits_a_float, values)):
            numbers[name] = values
            continue
        read = _tags if name in tags else _plain
        cells = [value if type(value) is str else _text(read(value, name)) for value in values]
        distinct = [one for one in dict.fromkeys(cells) if one is not None]
        distinct = [one for one in distinct if one not in markers] if markers else distinct
        places = {text: place for place, text in enumerate(distinct, len(texts))}
        codes[name] = [0 if cell is None else places.get(cell, 0) for cell in cells]
        texts += distinct
    matrix = np.array([*numbers.values()], np.float64).reshape(len(numbers), rows).T.copy()
    if markers:
        matrix[np.isin(matrix, markers.numbers)] = np.nan
    by_row = np.array([*codes.values()], np.int32).reshape(len(codes), rows).T
    return Table(tuple(numbers), matrix, tuple(codes), by_row, np.array(texts, np.object_))


def _series_column(series: "nw.Series[Any]") -> Column:
    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer():
        numbers = np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
        if dtype.is_float() or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return Column(numbers)
    return Column(series.to_list(), isinstance(dtype, nw.Categorical | nw.Enum | nw.Boolean))


def _flattened(
    values: Mapping[Any, Any], prefix: str, whole: Collection[str]
) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{prefix}{key}"
        if name in whole or not isinstance(value, dict | list | tuple):
            yield name, value
        else:
            inner = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _flattened(inner, f"{name}.", whole)


def _fits_a_float(value: object) -> bool:
    is_small_integer = type(value) is int and abs(value) < EXACT_INTEGERS
    return is_small_integer or value is None or isinstance(value, float)


def _text(value: Scalar | None) -> str | None:
    return None if is_missing(value) else as_text(value)


def _plain(value: object, name: str) -> Scalar | None:
    """The value as it would be in an event."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")  # In nanoseconds, its item is an integer.
    if isinstance(value, np.generic):
        value = value.item()
    if is_null(value):
        return None
    if isinstance(value, Scalar):
        return value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, (dict, *_LISTS)):
        raise ValueError(
            f"column {quoted(name)} holds a {type(value).__name__}, where single values are "
            "needed: give each value in it a column of its own, as pandas.json_normalize does"
        )
    return str(value)  # such as a UUID, or an interval from pandas.cut


def _tags(value: object, name: str) -> Scalar | None:
    if isinstance(value, dict):
        return json.dumps({str(tag): _plain(count, name) for tag, count in value.items()})
    if isinstance(value, _LISTS):
        return json.dumps([_plain(tag, name) for tag in value]) if len(value) else None
    return _plain(value, name)
