"""The Python face of the learners."""

import doctest
import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from levbag_core import Classifier, archive, classifier
from levbag_core.archive import Damaged
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner
from levbag_core.model import Model
from levbag_core.settings import Settings
from tests.core.streams import checkerboard

RELEASED = Path(__file__).parents[2] / "golden" / "sets" / "0.1"
LOOKALIKES = [1, "1", '"1"', "1.0", "A", "a", " a", "true", "True", "?", "", "\udc80", "x" * 99]


def payments(count, seed=1):
    random = np.random.default_rng(seed)
    amounts, countries = random.random(count), random.choice(["NZ", "AQ", "FR", None], count)
    rows = [list(row) for row in zip(amounts, countries, strict=True)]
    return rows, np.where((amounts > 0.8) | (countries == "AQ"), "fraud", "ok")


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Path(__file__).parents[3] / "docs/reference/python.md"
    for result in doctest.testmod(classifier), doctest.testfile(str(page), module_relative=False):
        assert result.attempted
        assert not result.failed


def test_the_parameters_are_the_settings():
    settings = asdict(Settings())
    del settings["flag_rate"], settings["flag_window"]  # Its predictions may change nothing.
    assert Classifier().get_params() == settings | {"categorical": None, "text": None}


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


def test_it_answers_as_a_model_that_is_given_the_values_numbered_in_order(tmp_path):
    random = np.random.default_rng(1)
    values, names = [*LOOKALIKES, *range(2, 400)], LOOKALIKES[:6]
    picks = np.where(random.random(3000) < 0.5, len(LOOKALIKES), len(values))
    picks, weights = random.integers(picks).tolist(), random.integers(3, size=3000)
    codes, numbered = {}, []
    for pick, weight in zip(picks, weights, strict=True):
        if weight:
            codes.setdefault(pick, len(codes))
        numbered.append([codes.get(pick, np.nan)])
    settings = {"members": 3, "max_memory": "256KiB"}
    model = Model(Settings(**settings))
    model.add_feature(categorical=True)
    for _ in names:
        model.add_class()
    expected = model.test_then_train(numbered, np.remainder(picks, 6), weights)

    rows, labels = [[values[pick]] for pick in picks], [names[pick % 6] for pick in picks]
    first = Classifier(**settings, categorical=[0])
    first.partial_fit(rows[:900], labels[:900], names, weights[:900]).save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    found = loaded.test_then_train(rows[900:], labels[900:], weights[900:])
    assert np.array_equal(found, expected[900:, list(map(names.index, loaded.classes_))])


def test_equal_numbers_are_one_category():
    model = Classifier(categorical=[0]).fit([[1], [0]] * 50, ["one", "zero"] * 50)
    assert model.predict([[1.0], [True], [-0.0], [False]]).tolist() == ["one"] * 2 + ["zero"] * 2


def test_a_class_weight_is_for_the_class_of_that_very_spelling():
    model = Classifier(class_weights={"A": 10}).fit([[None]] * 4, ["a", "a", "a", "A"])
    assert model.predict([[None]]).tolist() == ["A"]


def test_it_saves_a_model_file_whose_learner_can_be_restored(tmp_path):
    Classifier(categorical=[1, 5]).fit(*payments(100)).save(tmp_path / "model")
    file = ModelFile.from_state(archive.unpack((tmp_path / "model").read_bytes()))
    learner = Learner.restore(file.learner, file.input["types"])
    assert learner.feature_types == {"x0": "number", "x1": "category"}
    assert (sorted(learner.classes), learner.learned) == (["fraud", "ok"], 100)
    assert Classifier.load(tmp_path / "model").categorical == [1, 5]


def test_a_pickle_of_release_0_1_opens_as_its_file_does():
    path = RELEASED / "classifiers" / "levbag.levbag"
    loaded, unpickled = Classifier.load(path), Classifier.__new__(Classifier)
    unpickled.__setstate__(loaded.get_params() | {"_fitted": archive.unpack(path.read_bytes())})
    rows, labels = payments(300)
    answers = [one.test_then_train(rows, labels) for one in (loaded, unpickled)]
    assert np.array_equal(*answers)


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
