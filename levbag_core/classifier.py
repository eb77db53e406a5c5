"""The learners behind scikit-learn's interface."""

# ruff: noqa: N803 (scikit-learn calls the table X)

import inspect
import os
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core import archive, tables
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model
from levbag_core.settings import Settings
from levbag_core.tables import Codes


class NotFitted(ValueError, AttributeError):
    """Nothing has been learned yet. Its bases are those of scikit-learn's NotFittedError."""


class _Fitted(NamedTuple):
    model: Model
    classes: Codes
    categories: dict[int, Codes]  # by column


class Classifier:
    """An online classifier: an ensemble of Hoeffding trees that follows drift in bounded memory.

    It learns each row once, in order. New classes, categories and columns may come at any time.
    None and NaN are missing values, and features need no scaling. `categorical` lists the columns
    that hold categories, of any scalar type. `Settings` describes the other parameters.

    >>> from levbag_core import Classifier
    >>> X = [[12.5, "NZ"], [980.0, "AQ"], [30.0, "NZ"], [1200.0, None]] * 50
    >>> y = ["ok", "fraud", "ok", "fraud"] * 50
    >>> classifier = Classifier(members=10, categorical=[1]).partial_fit(X, y)
    >>> classifier.predict([[20.0, "NZ"], [1100.0, "AQ"]]).tolist()
    ['ok', 'fraud']
    """

    def __init__(
        self,
        learner: str = Settings.learner,
        members: int = Settings.members,
        seed: int = Settings.seed,
        *,
        categorical: Sequence[int] | None = None,
        max_memory: int | str = Settings.max_memory,
        poisson_mean: float | None = None,
        drift_confidence: float | None = None,
        grace_period: float | None = None,
        split_confidence: float | None = None,
        tie_threshold: float | None = None,
        max_depth: int | None = None,
    ) -> None:
        # scikit-learn's `clone` needs them stored as given, so they are checked on first use.
        self.learner = learner
        self.members = members
        self.seed = seed
        self.categorical = categorical
        self.max_memory = max_memory
        self.poisson_mean = poisson_mean
        self.drift_confidence = drift_confidence
        self.grace_period = grace_period
        self.split_confidence = split_confidence
        self.tie_threshold = tie_threshold
        self.max_depth = max_depth
        self._fitted: _Fitted | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes so far, sorted: the columns of `predict_proba`."""
        return tables.sorted_classes(self._require_fitted().classes)

    @property
    def n_features_in_(self) -> int:
        """The width of the widest X learned so far."""
        return self._require_fitted().model.n_features

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows in order."""
        fitted = self._start()
        fitted.model.learn(*_admit(fitted, X, y, sample_weight))
        self._fitted = fitted
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows in order. `classes` may name classes that have not come yet."""
        fitted = self._fitted or self._start()
        fitted.model.learn(*_admit(fitted, X, y, sample_weight, classes))
        self._fitted = fitted
        return self

    def test_then_train(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """Learn the rows in order, and return each one's probabilities from just before it was.

        The columns follow `classes_` as it is afterwards. A row labeled None is only predicted.
        """
        fitted = self._fitted or self._start()
        probabilities = fitted.model.test_then_train(*_admit(fitted, X, y, sample_weight))
        self._fitted = fitted
        return self._in_class_order(probabilities)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each row's probability of each of `classes_`."""
        fitted, table = self._require_fitted(), tables.as_table(X)
        table = table[:, : fitted.model.n_features]
        rows, _ = _encode(fitted, table, is_learned=[False] * len(table))
        return self._in_class_order(fitted.model.predict(rows))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's most probable class."""
        if not self._require_fitted().classes:
            raise NotFitted("this Classifier has seen no label yet: call partial_fit with some")
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`."""
        pairs = zip(self.predict(X).tolist(), tables.as_labels(y, "y"), strict=True)
        hits = [predicted == label for predicted, label in pairs]
        return float(np.average(hits, weights=tables.as_weights(sample_weight, len(hits))))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        """Change the constructor's arguments. They take effect at the next `fit`."""
        known = self.get_params()
        if unknown := sorted(parameters.keys() - known.keys()):
            raise ValueError(f"{unknown[0]!r} is not a parameter: they are {', '.join(known)}")
        vars(self).update(parameters)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to a file, which is replaced whole or not at all."""
        archive.write_file(Path(path), _export(self._fitted or self._start()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. No code in it is run."""
        fitted = _restore(archive.unpack(Path(path).read_bytes()))
        classifier = cls(**asdict(fitted.model.settings), categorical=[*fitted.categories] or None)
        classifier._fitted = fitted if fitted.classes or fitted.model.n_features else None
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": self._fitted and _export(self._fitted)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fitted=state["_fitted"] and _restore(state["_fitted"]))

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is installed.
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )

    def _start(self) -> _Fitted:
        parameters = self.get_params()
        categories = _empty_categories(parameters.pop("categorical"))
        return _Fitted(Model(Settings(**parameters)), {}, categories)

    def _require_fitted(self) -> _Fitted:
        if self._fitted is None:
            raise NotFitted("this Classifier has learned nothing yet: call partial_fit or fit")
        return self._fitted

    def _in_class_order(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        classes = self._require_fitted().classes
        return probabilities[:, [classes[label] for label in self.classes_.tolist()]]


def _empty_categories(categorical: Any) -> dict[int, Codes]:
    columns = np.asarray([] if categorical is None else categorical, object)
    if columns.ndim != 1 or not all(
        isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0
        for column in columns
    ):
        raise ValueError(f"categorical: {categorical!r} must list column indices, such as [0, 3]")
    return {int(column): {} for column in columns}


def _admit(
    fitted: _Fitted,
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
    named = dict.fromkeys(
        labels if classes is None else tables.as_labels(classes, "classes") + labels
    )
    new_classes = [label for label in named if label is not None and label not in fitted.classes]
    is_learned = [
        label is not None and weight > 0
        for label, weight in zip(labels, weights.tolist(), strict=True)
    ]
    rows, new_values = _encode(fitted, table, is_learned)
    kinds = [column in fitted.categories for column in range(model.n_features, rows.shape[1])]
    model.require_room(kinds.count(False), kinds.count(True), len(new_classes))

    for is_categorical in kinds:
        model.add_feature(is_categorical)
    for label in new_classes:
        fitted.classes[label] = model.add_class()
    for column, values in new_values.items():
        fitted.categories[column].update(values)
    codes = [NO_LABEL if label is None else fitted.classes[label] for label in labels]
    return rows, np.array(codes, np.int32), weights


def _encode(
    fitted: _Fitted, table: NDArray[Any], is_learned: list[bool]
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


def _export(fitted: _Fitted) -> archive.State:
    meta, arrays = fitted.model.export()
    categories = [[column, list(values)] for column, values in fitted.categories.items()]
    names = {"classes": list(fitted.classes), "categories": categories}
    return archive.State({"classifier": names, "model": meta}, arrays)


def _restore(state: archive.State) -> _Fitted:
    if "classifier" not in state.meta:
        raise ValueError("this archive is not a Classifier: Classifier.save did not write it")
    names = state.meta["classifier"]
    return _Fitted(
        Model.restore(archive.State(state.meta["model"], state.arrays)),
        _numbered(names["classes"]),
        {column: _numbered(values) for column, values in names["categories"]},
    )


def _numbered(values: list[tables.Scalar]) -> Codes:
    return {value: code for code, value in enumerate(values)}
