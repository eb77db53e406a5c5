"""Half a percent of positives: ranking, calibration, class weights and the threshold."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from levbag_core import Classifier


@cache
def payments(count, seed=1):
    random = np.random.default_rng(seed)
    is_fraud = random.random(count) < 0.005
    rows = random.normal(size=(count, 8))
    rows[is_fraud, :3] += 1.5
    return rows, np.where(is_fraud, "fraud", "ok")


@cache
def trained(**settings):
    if "class_weights" in settings:
        settings["class_weights"] = dict(settings["class_weights"])
    return Classifier(members=10, **settings).fit(*payments(60_000))


def recall(classifier):
    rows, labels = payments(40_000, seed=9)
    return (classifier.predict(rows[labels == "fraud"]) == "fraud").mean()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_default_ranks_them_well_and_gives_their_true_rate(seed):
    rows, labels = payments(100_000, seed)
    chances = Classifier(seed=seed).test_then_train(rows, labels)[:, 0]
    ranking = roc_auc_score(labels == "fraud", chances)
    rate = chances.mean() / (labels == "fraud").mean()
    print(f"ROC AUC {ranking:.3f}, and {rate:.2f} times the true rate")
    assert ranking >= 0.92
    assert rate == pytest.approx(1, abs=0.2)


def test_calibration_mends_a_learner_that_is_too_sure():
    """Naive Bayes counts each copy of a feature as new evidence."""
    random = np.random.default_rng(1)
    labels = random.integers(2, size=20_000)
    rows = np.repeat(random.normal(labels)[:, None], 6, axis=1)
    raw, calibrated = (
        Classifier("hoeffding-tree", max_depth=0, calibrate=calibrate).test_then_train(rows, labels)
        for calibrate in (False, True)
    )
    best = log_loss(labels, 1 / (1 + np.exp(0.5 - rows[:, 0])))
    assert log_loss(labels, raw) > best + 0.3
    assert log_loss(labels, calibrated) < best + 0.02


@pytest.mark.parametrize("learner", ["levbag", "leveraging-bagging"])
def test_a_class_weight_catches_more_of_the_class(learner):
    weighted = trained(learner=learner, class_weights=(("fraud", 100),))
    assert recall(trained(learner=learner)) < 0.3 < 0.6 < recall(weighted)


def test_class_weights_leave_calibrated_probabilities_as_they_are():
    rows, _ = payments(40_000, seed=9)
    chances = trained(learner="levbag", class_weights=(("fraud", 100),)).predict_proba(rows)
    assert (chances == trained(learner="levbag").predict_proba(rows)).all()


@pytest.mark.parametrize(
    ("settings", "column"),
    [({"threshold": 0.02}, 0), ({"threshold": 0.99, "positive_class": "ok"}, 1)],
    ids=["the rarest", "a named one"],
)
def test_the_positive_class_is_predicted_from_the_threshold_on(settings, column, tmp_path):
    rows, _ = payments(40_000, seed=9)
    trained(**settings).save(tmp_path / "model")
    classifier = Classifier.load(tmp_path / "model")
    chances = classifier.predict_proba(rows)
    assert (chances == trained(learner="levbag").predict_proba(rows)).all()
    is_positive = classifier.predict(rows) == classifier.classes_[column]
    assert (is_positive == (chances[:, column] >= settings["threshold"])).all()
    assert 0 < is_positive.sum() < len(rows)


@pytest.mark.parametrize("rare", [1, True, 1.0])
def test_a_class_that_is_not_text_can_be_named(rare):
    rows, labels = np.zeros((1000, 1)), [rare if row % 5 == 0 else 0 * rare for row in range(1000)]
    classifier = Classifier(class_weights={rare: 10}).fit(rows, labels)
    assert classifier.predict([[0.0]]).tolist() == [rare]
