"""A `Classifier` that was first given an array, and so finds its columns by their position."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.values import FeatureType, quoted
from levbag_core.estimator import arrays, columns
from levbag_core.estimator.columns import OneRow, column_name
from levbag_core.estimator.fitted import Fitted, Targets
from levbag_core.estimator.labels import Scalar
from levbag_core.inputs.example import NO_LABEL
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner
from levbag_core.learning.literal import WINDOW, class_name
from levbag_core.model import Answers, ModelFull
from levbag_core.settings import Settings


class Positional(Fitted):
    """Its learner is literal, and gets all of a batch's new columns and classes before its rows."""

    def __init__(
        self, learner: Learner, categorical: tuple[int, ...], classes: Iterable[Scalar] = ()
    ) -> None:
        super().__init__(learner, classes)
        self._categorical = categorical  # It may list columns that have not come yet.

    @classmethod
    def start(cls, settings: Settings, categorical: tuple[int, ...]) -> Self:
        return cls(Learner(settings, _types(categorical), WINDOW, is_literal=True), categorical)

    @classmethod
    def restore(cls, file: ModelFile) -> Self:
        types = file.input["types"]
        categorical = tuple(int(name.removeprefix("x")) for name in types)
        return cls(Learner.restore(file.learner, types), categorical, file.labels or ())

    def export(self) -> ModelFile:
        input = {"types": _types(self._categorical)}
        return ModelFile(self.learner.export(), input, list(self.classes))

    @property
    def names(self) -> list[str]:
        return columns.positions(self.learner.model.n_features)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"categorical": [*self._categorical] or None}

    def learn(self, x: Any, targets: Targets) -> NDArray[np.float64]:
        matrix = self._matrix(x)
        self._check(targets, matrix.shape[0])
        new = self._new_classes([*targets.announced, *targets.labels])
        parts: list[NDArray[np.float64]] = []
        # Only a sparse matrix has a second block, and no value of one can be refused.
        for rows, cells in arrays.dense_blocks(matrix):
            table = arrays.as_table(cells, self._categorical)
            if not parts and (new or cells.shape[1] > self.learner.model.n_features):
                self._widen(cells.shape[1], new)
            numbers = [NO_LABEL if y is None else self.classes[y] for y in targets.labels[rows]]
            classes, weights = np.array(numbers, np.int32), targets.weights[rows]
            parts.append(self.learner.run_unscored(table, classes, weights).probabilities)
        return np.concatenate(parts)

    def predict(self, x: Any) -> Answers:
        blocks = arrays.dense_blocks(self._matrix(x)[:, : self.learner.model.n_features])
        parts = [self.learner.predict(arrays.as_table(b, self._categorical)) for _, b in blocks]
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def importances(self) -> NDArray[np.float64]:
        return self.learner.model.feature_ranking()

    def _matrix(self, x: Any) -> Any:
        """The columns of a dict or a DataFrame go by their numbers, if that is what they have."""
        if isinstance(x, OneRow):
            row = {name: column.values for name, column in columns.row_columns(x).items()}
            if unknown := sorted(row.keys() - self.names):
                raise ValueError(
                    f"x has the key {quoted(unknown[0])}, but this Classifier was fitted on an "
                    "array, so the keys must be the indices of that array's columns"
                )
            return self._in_order(row, 1)
        matrix, names = arrays.as_matrix(x), columns.frame_names(x)
        if names and set(names).issubset(self.names):
            return self._in_order(dict(zip(names, matrix.T, strict=True)), len(matrix))
        if self.names and columns.has_names(x):
            warnings.warn(
                "X has feature names, but this Classifier was fitted without them, so its columns "
                "are taken in their order. Fit it on a DataFrame to have them matched by name.",
                stacklevel=4,
            )
        return matrix

    def _in_order(self, named: dict[str, Any], rows: int) -> NDArray[np.object_]:
        cells = np.full((rows, len(names := self.names)), None)
        for position, name in enumerate(names):
            cells[:, position] = named.get(name)
        return cells

    def _widen(self, width: int, labels: list[Scalar]) -> None:
        """Raises `ModelFull`, and changes nothing, unless there is room for all."""
        learner = self.learner
        new = range(learner.model.n_features, width)
        categories = sum(column in self._categorical for column in new)
        try:
            learner.model.require_room(len(new) - categories, categories, len(labels))
        except ModelFull as error:
            hint = ". If the columns count words, pass the texts themselves and list them in `text`"
            raise ModelFull(f"{error}{hint * (len(new) > 1000)}") from None
        for column in new:
            kind: FeatureType = "category" if column in self._categorical else "number"
            learner.add_feature(column_name(column), kind)
        for label in labels:
            learner.add_class(class_name(label))
        self._set_classes([*self.classes, *labels])


def _types(categorical: Iterable[int]) -> dict[str, FeatureType]:
    return dict.fromkeys(map(column_name, categorical), "category")
