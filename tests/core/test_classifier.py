"""The Python face of the learners."""

import doctest
import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import shuffle

from levbag_core import Classifier, classifier
from levbag_core.archive import Damaged
from levbag_core.settings import Settings
from tests.core.streams import checkerboard


def payments(count, seed=1):
    random = np.random.default_rng(seed)
    amounts, countries = random.random(count), random.choice(["NZ", "AQ", "FR", None], count)
    rows = [list(row) for row in zip(amounts, countries, strict=True)]
    return rows, np.where((amounts > 0.8) | (countries == "AQ"), "fraud", "ok")


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Path(__file__).parents[2] / "docs" / "python.md"
    for result in doctest.testmod(classifier), doctest.testfile(str(page), module_relative=False):
        assert result.attempted
        assert not result.failed


def test_the_parameters_are_the_settings():
    assert Classifier().get_params() == asdict(Settings()) | {"categorical": None}


def test_scikit_learn_can_clone_pipe_and_search_it():
    original = Classifier(members=3, categorical=[1]).partial_fit(*payments(10))
    assert repr(clone(original)) == "Classifier(members=3, categorical=[1])"
    assert not hasattr(clone(original), "classes_")
    pipeline = make_pipeline(StandardScaler(), Classifier())
    search = GridSearchCV(pipeline, {"classifier__members": [3, 9]}, cv=3)
    assert search.fit(*shuffle(*load_iris(return_X_y=True), random_state=1)).best_score_ > 0.9


@pytest.mark.parametrize("classes", [["a", "b"], [-1, 7], [False, True], [0.5, 2.5], [3, "x"]])
def test_labels_come_back_as_given_and_classes_are_sorted(classes, tmp_path):
    Classifier().partial_fit([[9], [0]] * 20, classes[::-1] * 20).save(tmp_path / "model")
    model = Classifier.load(tmp_path / "model")
    assert repr(model.classes_.tolist()) == repr(classes)
    assert model.predict([[0], [9]]).tolist() == classes
    assert model.predict_proba([[0], [9]]).argmax(axis=1).tolist() == [0, 1]


def test_string_categories_are_learned_whatever_the_batch_cuts():
    rows, labels = payments(3000)
    whole, cut = Classifier(categorical=[1]), Classifier(categorical=[1])
    whole.fit(rows, labels)
    for start in range(0, 3000, 7):
        cut.partial_fit(rows[start : start + 7], labels[start : start + 7])
        cut.predict([[0.5, f"new {start}"]])
    assert whole.score(*payments(500, seed=2)) > 0.97
    assert np.array_equal(whole.predict_proba(rows), cut.predict_proba(rows))


def test_test_then_train_answers_before_it_learns_and_skips_missing_labels():
    rows, labels = payments(300)
    batch, single = Classifier(categorical=[1]), Classifier(categorical=[1])
    labels = [None if index % 5 == 4 else label for index, label in enumerate(labels)]
    for model in (batch, single):
        model.partial_fit(rows[:1], labels[:1], classes=["ok", "fraud"])
    for row, label, answer in zip(rows, labels, batch.test_then_train(rows, labels), strict=True):
        assert np.array_equal(single.predict_proba([row])[0], answer)
        if label is not None:
            single.partial_fit([row], [label])


def test_wider_rows_add_features_and_narrower_ones_lack_them():
    rows, labels = checkerboard(6000)
    model = Classifier().partial_fit(rows[:500, :1], labels[:500]).partial_fit(rows, labels)
    assert (model.n_features_in_, model.score(rows, labels) > 0.95) == (2, True)
    assert np.array_equal(model.predict_proba([[0.1]]), model.predict_proba([[0.1, None, 5]]))


def test_sample_weights_count():
    model = Classifier().fit([[None]] * 2, ["a", "b"], sample_weight=[1, 3])
    np.testing.assert_allclose(model.predict_proba([[None]]), [[0.25, 0.75]])


def test_a_saved_or_pickled_classifier_carries_on_identically(tmp_path):
    model = Classifier(members=4, categorical=[1], max_memory="8MiB").fit(*payments(1000))
    model.save(tmp_path / "model")
    copies = Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = model.test_then_train(*payments(1000, seed=2))
    for copy in copies:
        assert copy.get_params() == model.get_params()
        assert np.array_equal(copy.test_then_train(*payments(1000, seed=2)), expected)


def test_a_damaged_file_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps("anything"))
    with pytest.raises(Damaged):
        Classifier.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [1.0, "NZ"]}, "write one row as"),
        ({"X": [[1.0, "new"], [1.0]]}, "equal length"),
        ({"X": [[1.0, "new", "abc"]]}, r"categorical=\[2\]"),
        ({"X": [[1.0, {}]]}, "column 1 of X holds"),
        ({"X": [[1.0, "new"] + [0.0] * 5000]}, "max_memory"),
        ({"y": ["a", "b"]}, "1 rows, but y has 2"),
        ({"y": [b"bytes"]}, "y holds"),
        ({"sample_weight": [-1]}, "set negative_weights"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, message):
    model = Classifier(categorical=[1], max_memory="1MiB").fit(*payments(50))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**{"X": [[1.0, "new"]], "y": ["new"]} | arguments)
    assert pickle.dumps(model) == before


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="learned nothing yet"):
        Classifier().predict([[1.0]])
    with pytest.raises(ValueError, match="did you mean 'levbag'"):
        Classifier("levbog").fit([[1.0]], [0])
    with pytest.raises(ValueError, match="column indices"):
        Classifier(categorical=["country"]).fit([[1.0]], [0])
    with pytest.raises(ValueError, match="'trees' is not a parameter"):
        Classifier().set_params(trees=3)
