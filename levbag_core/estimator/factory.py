"""Starts or restores the kind of `Fitted` that a `Classifier`'s input or file calls for."""

from numbers import Integral
from typing import Any

import numpy as np

from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.estimator import columns
from levbag_core.estimator.fitted import Fitted
from levbag_core.estimator.named import Named
from levbag_core.estimator.positional import Positional
from levbag_core.learning.artifact import ModelFile
from levbag_core.settings import Settings


def start(parameters: dict[str, Any], x: Any) -> Fitted:
    """`x` is the first rows that it is to learn, or None if there are none yet."""
    listed = {key: _listed(key, parameters.pop(key)) for key in ("categorical", "text")}
    settings, has_names = Settings(**parameters), columns.has_names(x)
    if any(isinstance(column, str) for each in listed.values() for column in each or ()):
        if not has_names and x is not None:
            raise ValueError(
                "categorical or text names a column, but X has no names: pass a DataFrame, or "
                "list column indices, such as [0, 3]"
            )
        return Named.start(settings, listed, has_names=True)
    if listed["text"] or not _is_like_an_array(x):
        return Named.start(settings, listed, has_names)
    return Positional.start(settings, tuple(map(int, listed["categorical"] or ())))


def restore(state: State) -> Fitted:
    """From any model file or snapshot, or from what release 0.1 saved or pickled."""
    file = ModelFile.from_state(state)
    is_positional = file.labels is not None and file.columns is None
    return Positional.restore(file) if is_positional else Named.restore(file)


def _is_like_an_array(x: Any) -> bool:
    """So is a DataFrame that only wraps an array of numbers, or is wider than an event may be."""
    if (names := columns.frame_names(x)) is None:
        return not isinstance(x, columns.OneRow)
    is_bare = not columns.has_names(x) and names == columns.positions(len(names))
    return len(names) > limits.FEATURES or (is_bare and np.asarray(x).dtype.kind in "iuf")


def _listed(parameter: str, value: Any) -> list[int | str] | None:
    """The columns that a parameter lists, each once. One name needs no list."""
    if value is None:
        return None
    given = np.asarray([value] if isinstance(value, str) else value, object)
    if given.ndim != 1 or not all(isinstance(one, str) or _is_index(one) for one in given):
        raise ValueError(
            f"{parameter}: {value!r} must list column names or column indices, such as "
            '["country"] or [0, 3]'
        )
    plain = (str(one) if isinstance(one, str) else int(one) for one in given)
    return [*dict.fromkeys(plain)] or None


def _is_index(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
