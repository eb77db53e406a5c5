"""The learners behind the interfaces of scikit-learn and River."""

# ruff: noqa: N803 (scikit-learn calls the table X)

import copy
import inspect
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core import archive
from levbag_core.estimator import factory, interop, labels
from levbag_core.estimator.columns import OneRow
from levbag_core.estimator.fitted import Fitted, Targets
from levbag_core.estimator.interop import NotFitted
from levbag_core.settings import Settings

__all__ = ["Classifier", "NotFitted"]

Rows = Any  # a pandas or polars DataFrame, an array, a list of rows, or a SciPy sparse matrix


class Classifier:
    """An online classifier: an ensemble of trees that follows drift in bounded memory.

    It learns each row once, in order. New classes, categories and columns may come at any time.
    Missing values need no filling, and numbers no scaling. The columns of a DataFrame are matched
    by name, and typed by their dtypes. `categorical` lists more columns that hold categories, and
    `text` those that hold free text, by name or by index. `Settings` describes the rest.

    >>> from levbag_core import Classifier
    >>> X = [[12.5, "NZ"], [980.0, "AQ"], [30.0, "NZ"], [1200.0, None]] * 50
    >>> y = ["ok", "fraud", "ok", "fraud"] * 50
    >>> classifier = Classifier(members=10, categorical=[1]).partial_fit(X, y)
    >>> classifier.predict([[20.0, "NZ"], [1100.0, "AQ"]]).tolist()
    ['ok', 'fraud']
    """

    _supervised = _multiclass = True  # River reads these.

    def __init__(
        self,
        learner: str = Settings.learner,
        members: int = Settings.members,
        seed: int = Settings.seed,
        *,
        categorical: Sequence[int | str] | None = None,
        text: Sequence[int | str] | None = None,
        experts: Sequence[str] | str | None = None,
        max_memory: int | str = Settings.max_memory,
        threads: int = Settings.threads,
        class_weights: Mapping[Any, float] | None = None,
        threshold: float | None = None,
        positive_class: object = None,
        calibrate: bool | None = None,
        poisson_mean: float | None = None,
        drift_confidence: float | None = None,
        grace_period: float | None = None,
        split_confidence: float | None = None,
        tie_threshold: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_gain: float | None = None,
        min_leaf_weight: float | None = None,
        cuts: int | None = None,
        criterion: str | None = None,
        negative_weights: str | None = None,
        decorrelate: bool | None = None,
        learning_rate: float | None = None,
        l2_penalty: float | None = None,
        loss: str | None = None,
    ) -> None:
        # scikit-learn's `clone` needs them stored as given, so they are checked on first use.
        self.learner = learner
        self.members = members
        self.seed = seed
        self.categorical = categorical
        self.text = text
        self.experts = experts
        self.max_memory = max_memory
        self.threads = threads
        self.class_weights = class_weights
        self.threshold = threshold
        self.positive_class = positive_class
        self.calibrate = calibrate
        self.poisson_mean = poisson_mean
        self.drift_confidence = drift_confidence
        self.grace_period = grace_period
        self.split_confidence = split_confidence
        self.tie_threshold = tie_threshold
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_gain = min_gain
        self.min_leaf_weight = min_leaf_weight
        self.cuts = cuts
        self.criterion = criterion
        self.negative_weights = negative_weights
        self.decorrelate = decorrelate
        self.learning_rate = learning_rate
        self.l2_penalty = l2_penalty
        self.loss = loss
        self._fitted: Fitted | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes so far, sorted: the columns of `predict_proba`."""
        return labels.sorted_classes(self._require_fitted().classes)

    @property
    def n_features_in_(self) -> int:
        """How many columns have come so far."""
        return len(self._require_fitted().names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns' names, in the order in which they came. Absent if they had none."""
        if not (fitted := self._require_fitted()).has_names:
            raise AttributeError("this Classifier was fitted on columns that had no names")
        return np.array(fitted.names, np.object_)

    @property
    def feature_types_(self) -> dict[str, str]:
        """What each feature was taken for: number, category, text or tags."""
        return {**self._require_fitted().learner.feature_types}

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of what the trees' splits have gained. All 0 before the first."""
        return self._require_fitted().importances()

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows in order."""
        targets = Targets.of(y, sample_weight)
        labels.warn_if_sorted(targets.labels)
        if self._fitted is not None and not self._fitted.has_own_labels:
            warnings.warn(
                "fit forgets the loaded model, with its input settings and aggregates, and takes "
                "every column of X for a feature. To go on learning, call partial_fit.",
                stacklevel=2,
            )
        self._learn(X, targets, None)
        return self

    def partial_fit(
        self,
        X: Rows,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows in order. `classes` may name classes that have not come yet."""
        self._learn(X, Targets.of(y, sample_weight, classes), self._fitted)
        return self

    def test_then_train(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """Learn the rows in order, and return each one's probabilities from just before it was.

        The columns follow `classes_` as it is afterwards. A row labeled None is only predicted.
        """
        targets = Targets.of(y, sample_weight)
        labels.warn_if_sorted(targets.labels)
        return self._in_class_order(self._learn(X, targets, self._fitted))

    def predict_proba(self, X: Rows) -> NDArray[np.float64]:
        """Each row's probability of each of `classes_`."""
        return self._in_class_order(self._require_fitted().predict(X).probabilities)

    def predict(self, X: Rows) -> NDArray[Any]:
        """Each row's class: the most probable, unless `class_weights` or `threshold` is set."""
        fitted = self._require_fitted()
        if not fitted.classes:
            raise interop.not_fitted(
                "this Classifier has seen no label yet: call partial_fit with some"
            )
        by_number = self.classes_[np.argsort(fitted.class_order)]
        return np.asarray(by_number[fitted.predict(X).choices])

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`, on the rows that have a label."""
        truths = self._require_fitted().own_labels(labels.as_labels(y))
        hits = [one == other for one, other in zip(self.predict(X).tolist(), truths, strict=True)]
        has_label = [truth is not None for truth in truths]
        weights = labels.as_weights(sample_weight, len(hits)) * has_label
        return float(np.average(hits, weights=weights)) if weights.any() else 0.0

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn one dict of features, with the label `y` and the weight `w`."""
        self._learn(OneRow(x), Targets.of([y], [w]), self._fitted)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """The probability of each class for one dict of features. Empty before the first label."""
        if self._fitted is None:
            return {}
        found = self._fitted.predict(OneRow(x)).probabilities[0].tolist()
        return dict(zip(self._fitted.classes, found, strict=True))

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        """The class of one dict of features, as in `predict`. None before the first label."""
        if self._fitted is None or not self._fitted.classes:
            return None
        return [*self._fitted.classes][self._fitted.predict(OneRow(x)).choices[0]]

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

    def clone(
        self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """As in River: a copy with other parameters, which has learned nothing unless asked."""
        twin = copy.deepcopy(self) if include_attributes else type(self)(**self.get_params())
        return twin.set_params(**new_params or {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which is replaced whole or not at all. The service can import it."""
        (self._fitted or factory.start(self.get_params(), None)).export().write(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` or `evaluate --save` wrote, or a snapshot. No code in it is run."""
        fitted = factory.restore(archive.unpack(Path(path).read_bytes()))
        known = inspect.signature(cls).parameters
        settings = {k: v for k, v in asdict(fitted.learner.settings).items() if k in known}
        classifier = cls(**settings, **fitted.parameters)
        classifier._fitted = fitted if fitted.classes or fitted.names else None
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": self._fitted and self._fitted.export().as_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.experts = self.text = None  # Release 0.1 had no such parameters.
        vars(self).update(state, _fitted=state["_fitted"] and factory.restore(state["_fitted"]))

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
            input_tags=InputTags(allow_nan=True, categorical=True, string=True, sparse=True),
        )

    @property
    def _last_step(self) -> object:
        # River's metrics take a model only if it, or this attribute, is a classifier of River's.
        return interop.river_classifier()

    def _learn(self, x: Rows, targets: Targets, fitted: Fitted | None) -> NDArray[np.float64]:
        """With no `fitted` it starts afresh, but keeps what it had if the rows are refused."""
        fitted = fitted or factory.start(self.get_params(), x)
        probabilities = fitted.learn(x, targets)
        self._fitted = fitted
        labels.warn_if_unscaled(targets.weights)
        return probabilities

    def _require_fitted(self) -> Fitted:
        if self._fitted is None:
            raise interop.not_fitted(
                "this Classifier has learned nothing yet: call partial_fit or fit"
            )
        return self._fitted

    def _in_class_order(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        return probabilities[:, self._require_fitted().class_order]
