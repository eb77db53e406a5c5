"""What a `Classifier` has learned: a `Learner`, and its classes as the caller's own values."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.estimator import labels
from levbag_core.estimator.labels import Scalar
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner
from levbag_core.model import Answers


class Targets(NamedTuple):
    """What some rows are to teach."""

    labels: list[Scalar | None]
    weights: NDArray[np.float64]
    announced: list[Scalar | None]  # classes to add before the first row

    @classmethod
    def of(
        cls, y: ArrayLike, weights: ArrayLike | None, classes: ArrayLike | None = None
    ) -> "Targets":
        found = labels.as_labels(y)
        labels.check_are_classes(found)
        announced = [] if classes is None else labels.as_labels(classes, "classes")
        return cls(found, labels.as_weights(weights, len(found)), announced)


class Fitted(ABC):
    """A subclass finds the columns of the caller's rows: by their position, or by their name."""

    has_names = False  # or else `names` has only those of an array's columns
    has_own_labels = True  # or else `evaluate` or the service trained it

    def __init__(self, learner: Learner, classes: Iterable[Scalar]) -> None:
        self.learner = learner
        self._set_classes(classes)

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The columns so far."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The `categorical` and `text` of a `Classifier` that would read columns as this does."""

    @abstractmethod
    def learn(self, x: Any, targets: Targets) -> NDArray[np.float64]:
        """Checks the whole batch, then learns it. Returns what `test_then_train` is to give."""

    @abstractmethod
    def predict(self, x: Any) -> Answers: ...

    @abstractmethod
    def importances(self) -> NDArray[np.float64]:
        """For each of `names`."""

    @abstractmethod
    def export(self) -> ModelFile: ...

    def own_labels(self, given: list[Scalar | None]) -> list[Scalar | None]:
        """The labels as they are, or would be, in `classes`."""
        return given

    def _set_classes(self, classes: Iterable[Scalar]) -> None:
        self.classes = {label: number for number, label in enumerate(classes)}
        ordered = sorted(self.classes, key=labels.class_rank)
        # The classes' numbers, in the order of `Classifier.classes_`.
        self.class_order = np.array([self.classes[label] for label in ordered], np.intp)

    def _new_classes(self, found: Iterable[Scalar | None]) -> list[Scalar]:
        return [one for one in dict.fromkeys(found) if one is not None and one not in self.classes]

    def _check(self, targets: Targets, rows: int) -> None:
        if len(targets.labels) != rows:
            raise ValueError(f"X has {rows} rows, but y has {len(targets.labels)} labels")
        if not self.learner.takes_negative_weights and (targets.weights < 0).any():
            raise ValueError("sample_weight is negative: set negative_weights to ignore or pair")
