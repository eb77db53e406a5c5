"""The caller's labels and weights: checked, and kept as the caller's own values."""

import math
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.estimator import interop
from levbag_core.evaluation.stream_warnings import order_warnings, weight_warnings

Scalar = str | int | float | bool  # what an archive can store
_MOST_FRACTIONS = 20  # different ones, among labels that are still taken for classes
_FEWEST_WEIGHTS = 20  # in one call, for a warning about their mean


def is_null(value: object) -> bool:
    """Whether it is None, or one of the two that pandas has in its place."""
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_scalar(value: object, what: str) -> Scalar | None:
    """A label or a category as a plain Python value, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Scalar):
        return None if isinstance(value, float) and not math.isfinite(value) else value
    if is_null(value):
        return None
    if isinstance(value, complex):
        raise ValueError(f"Complex data not supported: {what} holds {value!r}")
    raise ValueError(f"{what} holds {value!r}: it must be a string, a number or a boolean")


def as_scalars(cells: NDArray[Any], what: str) -> list[Scalar | None]:
    values: list[Any] = cells.tolist()
    if cells.dtype.kind in "biuU" or (
        cells.dtype == np.float64 and all(map(math.isfinite, values))
    ):
        return values
    return [as_scalar(value, what) for value in values]


def as_labels(y: ArrayLike | None, name: str = "y") -> list[Scalar | None]:
    if y is None:
        raise ValueError("a Classifier requires y to be passed, but the target y is None")
    # As an array, a polars Series of integers with a gap would hold floats.
    labels = np.asarray(y.to_list() if hasattr(y, "to_list") else y, object)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
        notice = "A column-vector y was passed when a 1d array was expected. Its column is used."
        warnings.warn(notice, interop.conversion_warning(), stacklevel=4)
    if labels.ndim != 1:
        raise ValueError(f"{name} has shape {labels.shape}: it must be a flat list of labels")
    return as_scalars(labels, name)


def check_are_classes(labels: Sequence[Scalar | None]) -> None:
    fractions = {label for label in labels if type(label) is float and not label.is_integer()}
    if len(fractions) > max(_MOST_FRACTIONS, len(labels) // 2):
        raise ValueError(
            "Unknown label type: y is continuous, and a Classifier predicts classes, not quantities"
        )


def warn_if_sorted(labels: Sequence[Scalar | None]) -> None:
    given = [label for label in labels if label is not None]
    runs = sum(1 for _ in groupby(given))
    for warning in order_warnings(Counter(given).values(), runs):
        warnings.warn(warning, stacklevel=3)


def as_weights(sample_weight: ArrayLike | None, count: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight must be finite")
    return weights


def warn_if_unscaled(weights: NDArray[np.float64]) -> None:
    if (rows := int(np.count_nonzero(weights))) >= _FEWEST_WEIGHTS:
        for warning in weight_warnings(float(np.abs(weights).sum()), rows):
            warnings.warn(warning, stacklevel=4)


def class_rank(label: Scalar) -> tuple[bool, Scalar]:
    """Sorts numbers before strings."""
    return isinstance(label, str), label


def sorted_classes(classes: Collection[Scalar]) -> NDArray[Any]:
    """The classes in order. A mixture keeps each one's own type."""
    ordered = sorted(classes, key=class_rank)
    is_mixed = len({isinstance(label, str) for label in ordered}) > 1
    return np.array(ordered, object if is_mixed else None)
