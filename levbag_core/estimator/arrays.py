"""Checks arrays, lists of rows and sparse matrices, and turns their rows into a `Table`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.table import MOST_CELLS, Table
from levbag_core.estimator.columns import column_name
from levbag_core.estimator.labels import Scalar, as_scalars, is_null
from levbag_core.learning.literal import category_text


def as_matrix(x: Any) -> Any:
    """An array with two dimensions, each cell of its own type, or a SciPy matrix of rows."""
    if hasattr(type(x), "collect"):
        raise ValueError("X is a lazy frame: pass X.collect()")
    is_sparse = hasattr(x, "tocsr")
    matrix: Any = x if is_sparse else np.asarray(x, None if isinstance(x, np.ndarray) else object)
    if matrix.ndim != 2:
        raise ValueError(
            f"X has shape {matrix.shape}, and must be rows of equal length. "
            "Reshape your data: write one row as [row]"
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    return matrix.tocsr() if is_sparse else matrix


def dense_blocks(matrix: Any) -> Iterator[tuple[slice, NDArray[Any]]]:
    """An array whole, or a sparse matrix a few rows at a time, so that it need not fit dense."""
    if isinstance(matrix, np.ndarray):
        yield slice(None), matrix
        return
    size = max(MOST_CELLS // max(matrix.shape[1], 1), 1)
    for start in range(0, max(matrix.shape[0], 1), size):
        rows = slice(start, start + size)
        yield rows, matrix[rows].toarray()


def as_table(cells: NDArray[Any], categorical: tuple[int, ...]) -> Table:
    """The rows under the names of their columns, with the categories as text."""
    numeric, number_names, others, text_names = _layout(cells.shape[1], categorical)
    if cells.dtype.kind in "biuf":
        numbers = np.asarray(cells[:, numeric] if others else cells, np.float64)
    else:
        numbers = np.empty((len(cells), len(numeric)))
        for at, column in enumerate(numeric):
            try:
                numbers[:, at] = [None if is_null(cell) else cell for cell in cells[:, column]]
            except (ValueError, TypeError, OverflowError) as error:
                raise ValueError(
                    f"column {column} of X is not numeric ({error}): "
                    f"if it is a category, pass categorical=[{column}]"
                ) from None
    codes: list[int] = []
    texts: list[str | None] = [None]
    for column in others:
        places: dict[Scalar | None, int] = {None: 0}  # in `texts`
        for value in as_scalars(cells[:, column], f"column {column} of X"):
            if value is not None and value not in places:
                places[value] = len(texts)
                texts.append(category_text(value))
            codes.append(places[value])
    by_row = np.array(codes, np.int32).reshape(len(others), len(cells)).T
    return Table(number_names, numbers, text_names, by_row, np.array(texts, np.object_))


@lru_cache(maxsize=16)  # Naming the columns takes longer than predicting a row.
def _layout(
    width: int, categorical: tuple[int, ...]
) -> tuple[list[int], tuple[str, ...], list[int], tuple[str, ...]]:
    """The positions and names of the numbers, and those of the categories."""
    others = [column for column in categorical if column < width]
    numeric = sorted(set(range(width)).difference(others))
    return numeric, tuple(map(column_name, numeric)), others, tuple(map(column_name, others))
