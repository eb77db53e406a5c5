"""scikit-learn's conventions, and its tools."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks, shuffle

from levbag_core import Classifier
from levbag_core.classifier import NotFitted
from levbag_core.estimator import arrays
from tests.core.streams import payment_frame

PAGE = Path(__file__).parents[3] / "docs/reference/python.md"


@pytest.mark.filterwarnings("ignore")
def test_it_fails_just_the_checks_that_the_manual_lists():
    differences = PAGE.read_text().partition("apart from these checks")[2]
    results = estimator_checks.check_estimator(Classifier(), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed == set(re.findall(r"`(check_\w+)`", differences))
    assert sum(result["status"] == "passed" for result in results) > 45


class FixedWidth(Classifier):
    def predict(self, X):  # noqa: N803
        return super().predict(self._of_the_same_width(X))

    def predict_proba(self, X):  # noqa: N803
        return super().predict_proba(self._of_the_same_width(X))

    def _of_the_same_width(self, rows):
        if np.shape(rows)[1] != self.n_features_in_:
            raise ValueError("another width")
        return rows


@pytest.mark.filterwarnings("ignore")
def test_only_the_width_of_x_keeps_it_from_the_main_check():
    estimator_checks.check_classifiers_train("FixedWidth", FixedWidth())


def test_it_can_be_cloned_piped_and_searched():
    original = Classifier(members=3, categorical=[1]).partial_fit([[1.0, "NZ"]], ["ok"])
    assert repr(clone(original)) == "Classifier(members=3, categorical=[1])"
    assert not hasattr(clone(original), "classes_")
    pipeline = make_pipeline(StandardScaler(), Classifier())
    search = GridSearchCV(pipeline, {"classifier__members": [3, 9]}, cv=3)
    assert search.fit(*shuffle(*load_iris(return_X_y=True), random_state=1)).best_score_ > 0.9


def test_a_data_frame_is_cross_validated_as_it_is_or_one_hot():
    frame, labels = payment_frame(900)
    assert cross_val_score(Classifier(members=3), frame, labels, scoring="roc_auc").min() > 0.97
    one_hot = make_pipeline(OneHotEncoder(), Classifier(members=3))
    is_polar = frame["country"].eq("AQ").fillna(False).astype(int)
    assert cross_val_score(one_hot, frame[["country"]], is_polar, cv=2).min() == 1


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_what_its_dense_array_does(kind, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_CELLS", 1000)
    dense = np.random.default_rng(1).poisson(0.2, (400, 30))
    labels = dense[:, 7] > 0
    models = Classifier(members=3), Classifier(members=3)
    expected = models[0].test_then_train(dense, labels)
    assert np.array_equal(models[1].test_then_train(kind(dense), labels), expected)
    assert np.array_equal(models[1].predict_proba(kind(dense)), models[0].predict_proba(dense))
    assert models[1].score(kind(dense), labels) > 0.95


def test_the_error_of_an_unfitted_one_is_ours_and_theirs_also_from_a_worker():
    with pytest.raises(NotFitted) as caught:
        Classifier().predict([[1.0]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)


def test_sorted_rows_and_tiny_weights_get_a_warning(recwarn):
    rows, labels = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="sorted by class"):
        Classifier(members=1).fit(rows, labels)
    rows, labels = shuffle(rows, labels, random_state=1)
    with pytest.warns(UserWarning, match="divide the weights by their mean"):
        Classifier(members=1).fit(rows, labels, np.full(150, 1 / 150))
    Classifier(members=1).fit(rows, labels, np.linspace(0, 2, 150))
    assert not recwarn.list
