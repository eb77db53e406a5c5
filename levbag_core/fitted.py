"""What a `Classifier` has learned: a model, and the user's own classes and categories."""

# ruff: noqa: N803 (scikit-learn calls the table X)

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core import archive, tables
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model
from levbag_core.tables import Codes


class Fitted(NamedTuple):
    model: Model
    classes: Codes
    categories: dict[int, Codes]  # by column


def empty_categories(categorical: Any) -> dict[int, Codes]:
    columns = np.asarray([] if categorical is None else categorical, object)
    if columns.ndim != 1 or not all(
        isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0
        for column in columns
    ):
        raise ValueError(f"categorical: {categorical!r} must list column indices, such as [0, 3]")
    return {int(column): {} for column in columns}


def admit(
    fitted: Fitted,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    classes: ArrayLike | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.float64]]:
    """Check a whole batch, and only then widen the model for it. Returns rows, labels, weights."""
    model, table, labels = fitted.model, tables.as_table(X), tables.as_labels(y, "y")
    if len(labels) != len(table):
        raise ValueError(f"X has {len(table)} rows, but y has {len(labels)} labels")
    weights = tables.as_weights(sample_weight, len(table))
    if not model.takes_negative_weights and (weights < 0).any():
        raise ValueError("sample_weight is negative: set negative_weights to ignore or pair")
    named = dict.fromkeys(
        labels if classes is None else tables.as_labels(classes, "classes") + labels
    )
    new_classes = [label for label in named if label is not None and label not in fitted.classes]
    is_learned = [
        label is not None and weight > 0
        for label, weight in zip(labels, weights.tolist(), strict=True)
    ]
    rows, new_values = encode(fitted, table, is_learned)
    kinds = [column in fitted.categories for column in range(model.n_features, rows.shape[1])]
    model.require_room(kinds.count(False), kinds.count(True), len(new_classes))

    for is_categorical in kinds:
        model.add_feature(is_categorical)
    for label in new_classes:
        fitted.classes[label] = model.add_class()
        model.prefer(fitted.classes[label], model.settings.preference(label))
    for column, values in new_values.items():
        fitted.categories[column].update(values)
    codes = [NO_LABEL if label is None else fitted.classes[label] for label in labels]
    return rows, np.array(codes, np.int32), weights


def encode(
    fitted: Fitted, table: NDArray[Any], is_learned: list[bool]
) -> tuple[NDArray[np.float64], dict[int, Codes]]:
    """The model's rows, and the categories that learning them would add."""
    width = max(table.shape[1], fitted.model.n_features)
    rows, new_values = tables.read_numbers(table, fitted.categories, width), {}
    for column, known in fitted.categories.items():
        if column < table.shape[1]:
            codes, new_values[column] = tables.read_categories(
                table[:, column], column, known, is_learned
            )
            rows[:, column] = codes
    return rows, new_values


def export(fitted: Fitted) -> archive.State:
    meta, arrays = fitted.model.export()
    categories = [[column, list(values)] for column, values in fitted.categories.items()]
    names = {"classes": list(fitted.classes), "categories": categories}
    return archive.State({"classifier": names, "model": meta}, arrays)


def restore(state: archive.State) -> Fitted:
    if "classifier" not in state.meta:
        raise ValueError("this archive is not a Classifier: Classifier.save did not write it")
    names = state.meta["classifier"]
    model = Model.restore(archive.State(state.meta["model"], state.arrays))
    for code, label in enumerate(names["classes"]):
        model.prefer(code, model.settings.preference(label))
    return Fitted(
        model,
        _numbered(names["classes"]),
        {column: _numbered(values) for column, values in names["categories"]},
    )


def _numbered(values: list[tables.Scalar]) -> Codes:
    return {value: code for code, value in enumerate(values)}
