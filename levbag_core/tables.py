"""Checks the arrays and lists that Python callers have, and turns their rows into a `Table`."""

import json
import math
from collections.abc import Collection
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.encoding.table import Table
from levbag_core.encoding.values import as_number, as_text, category_key
from levbag_core.settings import spelled

Scalar = str | int | float | bool  # what an archive can store


def as_positions(categorical: Any) -> tuple[int, ...]:
    """The columns that the `categorical` parameter lists, each once."""
    columns = np.asarray([] if categorical is None else categorical, object)
    if columns.ndim != 1 or not all(
        isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0
        for column in columns
    ):
        raise ValueError(f"categorical: {categorical!r} must list column indices, such as [0, 3]")
    return tuple(dict.fromkeys(map(int, columns)))


def as_cells(x: ArrayLike) -> NDArray[Any]:
    """`x` with two dimensions, each cell of its own type."""
    table = x if isinstance(x, np.ndarray) else np.asarray(x, object)
    if table.ndim != 2:
        raise ValueError(
            f"X has shape {table.shape}: it must be rows of equal length, so write one row as [row]"
        )
    return np.asarray(table)


def as_scalar(value: object, what: str) -> Scalar | None:
    """A label or a category as a plain Python value, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if not isinstance(value, Scalar):
        raise ValueError(f"{what} holds {value!r}: it must be a string, a number or a boolean")
    return value


def as_labels(y: ArrayLike, name: str) -> list[Scalar | None]:
    labels = np.asarray(y, object)
    if labels.ndim != 1:
        raise ValueError(f"{name} has shape {labels.shape}: it must be a flat list of labels")
    return _as_scalars(labels, name)


def as_weights(sample_weight: ArrayLike | None, count: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight must be finite")
    return weights


def as_table(cells: NDArray[Any], categorical: tuple[int, ...]) -> Table:
    """The rows under the names of their columns, with the categories as text."""
    numeric, number_names, others, text_names = _layout(cells.shape[1], categorical)
    if cells.dtype.kind in "biuf":
        numbers = np.asarray(cells[:, numeric] if others else cells, np.float64)
    else:
        numbers = np.empty((len(cells), len(numeric)))
        for at, column in enumerate(numeric):
            try:
                numbers[:, at] = cells[:, column]
            except (ValueError, TypeError, OverflowError) as error:
                raise ValueError(
                    f"column {column} of X is not numeric ({error}): "
                    f"if it is a category, pass categorical=[{column}]"
                ) from None
    codes: list[int] = []
    texts: list[str | None] = [None]
    for column in others:
        places: dict[Scalar | None, int] = {None: 0}  # in `texts`
        for value in _as_scalars(cells[:, column], f"column {column} of X"):
            if value is not None and value not in places:
                places[value] = len(texts)
                texts.append(category_text(value))
            codes.append(places[value])
    by_row = np.array(codes, np.int32).reshape(len(others), len(cells)).T
    return Table(number_names, numbers, text_names, by_row, np.array(texts, np.object_))


def column_name(position: int) -> str:
    """As scikit-learn names the columns of an array."""
    return f"x{position}"


def column_position(name: str) -> int:
    return int(name.removeprefix("x"))


@lru_cache(maxsize=4096)
def category_text(value: Scalar) -> str:
    """Text that the encoder takes for one category exactly when Python finds two values equal.

    A string is quoted if the encoder would trim it, or take it for a number or for missing.
    """
    if not isinstance(value, str):
        return as_text(value if isinstance(value, float) else int(value))
    is_plain = value.isprintable() and not value.startswith('"') and as_number(value) is None
    return value if is_plain and category_key(value) == value else json.dumps(value)


def class_name(label: Scalar) -> str:
    """A label as the settings spell it, in text that can be stored as UTF-8."""
    return spelled(label).encode(errors="backslashreplace").decode()


def class_rank(label: Scalar) -> tuple[bool, Scalar]:
    """Sorts numbers before strings."""
    return isinstance(label, str), label


def sorted_classes(classes: Collection[Scalar]) -> NDArray[Any]:
    """The classes in order. A mixture keeps each one's own type."""
    ordered = sorted(classes, key=class_rank)
    is_mixed = len({isinstance(label, str) for label in ordered}) > 1
    return np.array(ordered, object if is_mixed else None)


def _as_scalars(cells: NDArray[Any], what: str) -> list[Scalar | None]:
    values: list[Any] = cells.tolist()
    if cells.dtype.kind in "biuU" or (
        cells.dtype == np.float64 and all(map(math.isfinite, values))
    ):
        return values
    return [as_scalar(value, what) for value in values]


@lru_cache(maxsize=16)  # Naming the columns takes longer than predicting a row.
def _layout(
    width: int, categorical: tuple[int, ...]
) -> tuple[list[int], tuple[str, ...], list[int], tuple[str, ...]]:
    """The positions and names of the numbers, and those of the categories."""
    others = [column for column in categorical if column < width]
    numeric = sorted(set(range(width)).difference(others))
    return numeric, tuple(map(column_name, numeric)), others, tuple(map(column_name, others))
