"""Reads a DataFrame, a dict or an array as named columns, and makes a `Table` of those."""

import datetime as dt
import json
import warnings
from collections import Counter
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

_NUMBERS_TO_A_SLIP = 20
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class OneRow(NamedTuple):
    """A dict of features, as River passes one."""

    values: Mapping[Any, Any]


class Header(NamedTuple):
    """The labels of some columns."""

    names: list[str]
    has_names: bool  # or else only numbers

    @property
    def is_default(self) -> bool:
        """Whether they are 0, 1, 2 and so on, as in a DataFrame that only wraps an array."""
        return not self.has_names and self.names == positions(len(self.names))

    @property
    def repeated(self) -> str | None:
        return next((name for name, count in Counter(self.names).items() if count > 1), None)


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


def header_of(x: Any) -> Header | None:
    """A DataFrame's, or a dict's keys. None for anything else."""
    if isinstance(x, OneRow):
        if not isinstance(x.values, Mapping):
            raise ValueError(f"x is a {type(x.values).__name__}: it must be a dict of features")
        labels = list(x.values)
    elif nw.dependencies.is_into_dataframe(x):
        labels = x.column_names if nw.dependencies.is_pyarrow_table(x) else list(x.columns)
    else:
        return None
    return Header(list(map(column_name, labels)), not all(map(_is_number, labels)))


def _is_number(label: object) -> bool:
    return isinstance(label, int | np.integer)


def frame_columns(
    x: Any, names: Sequence[str], tags: Collection[str], known: Collection[str]
) -> Columns:
    """Nested values get dotted names, as in an event. But new lists of words are left as tags."""
    found: Columns = {}
    for name, series in zip(names, nw.from_native(x, eager_only=True).iter_columns(), strict=True):
        column = _series_column(series)
        first = None if isinstance(column.values, np.ndarray) else _first_nested(column.values)
        is_words = isinstance(first, _LISTS) and all(isinstance(item, str) for item in first)
        if first is None or name in tags or (is_words and f"{name}.0" not in known):
            found[name] = column
            continue
        rows = [dict(_flattened({name: cell}, "", tags)) for cell in column.values]
        inner = dict.fromkeys(key for row in rows for key in row if not is_null(row[key]))
        found |= {key: Column([row.get(key) for row in rows]) for key in inner}
    return found


def row_columns(row: OneRow, tags: Collection[str] = ()) -> Columns:
    """Nested values get dotted names, as in an event."""
    named = {column_name(key): value for key, value in row.values.items()}
    return {name: Column([value]) for name, value in _flattened(named, "", tags)}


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
    if not (words := [text for text in texts if as_number(text) is None]):
        return "number"
    if len(words) * _NUMBERS_TO_A_SLIP < len(texts):
        warnings.warn(
            f"Column {quoted(name)} is taken for a category, because it has {quoted(words[0])}. "
            "If it holds numbers, mend that value. If not, list the column in `categorical`.",
            stacklevel=7,
        )
    if not is_free_text(texts):
        return "category"
    return "text" if as_number(texts[0]) is not None else None  # The model finds prose itself.


def table_of(columns: Columns, rows: int, tags: Collection[str], markers: Markers) -> Table:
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


def _first_nested(values: Sequence[Any]) -> Any:
    """The first list or dict that isn't empty, if the column starts with such values."""
    for value in values:
        if isinstance(value, (dict, *_LISTS)):
            if len(value):
                return value
        elif not is_null(value) and not is_missing(value):
            break
    return None


def _flattened(
    values: Mapping[Any, Any], prefix: str, tags: Collection[str]
) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{prefix}{key}"
        if name in tags or not isinstance(value, dict | list | tuple | np.ndarray):
            yield name, value
        else:
            inner = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _flattened(inner, f"{name}.", tags)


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
    if isinstance(value, (dict, complex, *_LISTS)):
        raise ValueError(
            f"column {quoted(name)} holds a {type(value).__name__}, where a real number, a "
            "string or a time is needed"
        )
    return str(value)  # such as a UUID, or an interval from pandas.cut


def _tags(value: object, name: str) -> Scalar | None:
    if isinstance(value, dict):
        return json.dumps({str(tag): _plain(count, name) for tag, count in value.items()})
    if isinstance(value, _LISTS):
        return json.dumps([_plain(tag, name) for tag in value]) if len(value) else None
    return _plain(value, name)
