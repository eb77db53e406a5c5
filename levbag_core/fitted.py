"""What a `Classifier` has learned: a `Learner`, and its classes as the caller's own values."""

# ruff: noqa: N803 (scikit-learn calls the table X)

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core import tables
from levbag_core.archive import State
from levbag_core.encoding.schema import Column, Schema
from levbag_core.encoding.values import FeatureType
from levbag_core.encoding.vocabulary import Categories, Vocabulary, vocabulary_key
from levbag_core.evaluation.quality import Quality
from levbag_core.inputs.example import NO_LABEL
from levbag_core.learning import stored
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner
from levbag_core.model import Answers, Model
from levbag_core.settings import Settings
from levbag_core.tables import Scalar

_WINDOW = 1  # A Classifier keeps no scores, and the smallest window takes no room in its file.


class Fitted:
    """Runs a `Learner` on rows whose columns go by position, and on labels of any scalar type."""

    def __init__(
        self, learner: Learner, categorical: tuple[int, ...], labels: Iterable[Scalar] = ()
    ) -> None:
        self.learner = learner
        self.categorical = categorical  # It may list columns that have not come yet.
        self.classes = {label: number for number, label in enumerate(labels)}
        self.class_order = self._sort_classes()

    @classmethod
    def start(cls, settings: Settings, categorical: tuple[int, ...]) -> Self:
        return cls(Learner(settings, _types(categorical), _WINDOW, is_literal=True), categorical)

    def learn(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: ArrayLike | None = None,
    ) -> Answers:
        """Checks the whole batch, then adds all its new columns and classes, then learns it."""
        learner, cells, labels = self.learner, tables.as_cells(X), tables.as_labels(y, "y")
        if len(labels) != len(cells):
            raise ValueError(f"X has {len(cells)} rows, but y has {len(labels)} labels")
        weights = tables.as_weights(sample_weight, len(cells))
        if not learner.takes_negative_weights and (weights < 0).any():
            raise ValueError("sample_weight is negative: set negative_weights to ignore or pair")
        named = labels if classes is None else tables.as_labels(classes, "classes") + labels
        new = [one for one in dict.fromkeys(named) if one is not None and one not in self.classes]
        table = tables.as_table(cells, self.categorical)

        if new or cells.shape[1] > learner.model.n_features:
            self._widen(cells.shape[1], new)
        numbers = [NO_LABEL if label is None else self.classes[label] for label in labels]
        return learner.run_unscored(table, np.array(numbers, np.int32), weights)

    def predict(self, X: ArrayLike) -> Answers:
        cells = tables.as_cells(X)[:, : self.learner.model.n_features]
        return self.learner.predict(tables.as_table(cells, self.categorical))

    def export(self) -> ModelFile:
        input = {"types": _types(self.categorical)}
        return ModelFile(self.learner.export(), input, list(self.classes))

    @classmethod
    def restore(cls, state: State) -> Self:
        """From a model file, or from what release 0.1 saved or pickled."""
        file = _migrated(state) if "classifier" in state.meta else ModelFile.from_state(state)
        if file.labels is None:
            raise ValueError(
                "this is not a Classifier: the service or `levbag evaluate` wrote it, and it knows "
                "its features by name, whereas a Classifier takes them by position"
            )
        types = file.input["types"]
        categorical = tuple(map(tables.column_position, types))
        return cls(Learner.restore(file.learner, types), categorical, file.labels)

    def _widen(self, width: int, labels: list[Scalar]) -> None:
        """Raises `ModelFull`, and changes nothing, unless there is room for all."""
        learner = self.learner
        columns = range(learner.model.n_features, width)
        categories = sum(column in self.categorical for column in columns)
        learner.model.require_room(len(columns) - categories, categories, len(labels))
        for column in columns:
            kind: FeatureType = "category" if column in self.categorical else "number"
            learner.add_feature(tables.column_name(column), kind)
        for label in labels:
            self.classes[label] = len(self.classes)
            learner.add_class(tables.class_name(label))
        self.class_order = self._sort_classes()

    def _sort_classes(self) -> NDArray[np.intp]:
        """The classes' numbers, in the order of `Classifier.classes_`."""
        ordered = sorted(self.classes, key=tables.class_rank)
        return np.array([self.classes[label] for label in ordered], np.intp)


def _types(categorical: Iterable[int]) -> dict[str, FeatureType]:
    return dict.fromkeys(map(tables.column_name, categorical), "category")


def _migrated(state: State) -> ModelFile:
    """Release 0.1 stored a bare model, with lists of its classes and of each column's values."""
    labels, values = state.meta["classifier"]["classes"], state.meta["classifier"]["categories"]
    bare, values = State(state.meta["model"], state.arrays), dict(values)
    model = Model.restore(bare)
    schema = Schema(Vocabulary(0), classes=list(map(tables.class_name, labels)), is_literal=True)
    for column in range(model.n_features):
        categories = None
        if column in values:
            categories = Categories()
            for value in values[column]:
                schema.vocabulary.admit(categories, vocabulary_key(tables.category_text(value)))
        schema.columns.append(Column(tables.column_name(column), categories))
    parts = stored.Parts(bare, Quality(_WINDOW).export(), schema, stored.Tally(model.learned))
    return ModelFile(parts.whole(), {"types": _types(values)}, labels)
