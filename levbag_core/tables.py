"""From the tables and labels that Python callers have to the numbered ones that `Model` takes."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.inputs.categories import CODES

Scalar = str | int | float | bool  # what an archive can store
Codes = dict[Scalar, int]  # values, numbered in order of first appearance


def as_table(x: ArrayLike) -> NDArray[Any]:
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
    return [as_scalar(label, name) for label in labels]


def as_weights(sample_weight: ArrayLike | None, count: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight must be finite")
    return weights


def read_numbers(table: NDArray[Any], categorical: Collection[int], width: int) -> NDArray[Any]:
    """float64[rows, width], with NaN in the categorical columns and those that `table` lacks."""
    if table.dtype.kind in "biuf" and not categorical and table.shape[1] == width:
        return np.ascontiguousarray(table, np.float64)
    rows = np.full((len(table), width), np.nan)
    for column in range(table.shape[1]):
        if column not in categorical:
            try:
                rows[:, column] = table[:, column]
            except (ValueError, TypeError, OverflowError) as error:
                raise ValueError(
                    f"column {column} of X is not numeric ({error}): "
                    f"if it is a category, pass categorical=[{column}]"
                ) from None
    return rows


def read_categories(
    cells: NDArray[Any], column: int, known: Codes, is_learned: list[bool]
) -> tuple[list[float], Codes]:
    """A column's codes, and the values that it adds to `known`.

    Only a row that is learned adds a value. Past the limit of codes, new values are missing.
    """
    added: Codes = {}
    codes: list[float] = []
    for cell, learns in zip(cells.tolist(), is_learned, strict=True):
        value = as_scalar(cell, f"column {column} of X")
        code = None if value is None else known.get(value, added.get(value))
        if code is None and value is not None and learns and len(known) + len(added) < CODES:
            code = added[value] = len(known) + len(added)
        codes.append(math.nan if code is None else code)
    return codes, added


def sorted_classes(classes: Collection[Scalar]) -> NDArray[Any]:
    """The classes in order: numbers, then strings. A mixture keeps each one's own type."""
    ordered = sorted(classes, key=lambda label: (isinstance(label, str), label))
    is_mixed = len({isinstance(label, str) for label in ordered}) > 1
    return np.array(ordered, object if is_mixed else None)
