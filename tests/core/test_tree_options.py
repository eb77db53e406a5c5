"""Split criteria, limits, negative weights, decorrelation and the ranking of features."""

import math

import numpy as np
import pytest

from levbag_core import Classifier, generators
from levbag_core.generators.join import CyclingReader
from levbag_core.inputs.decorrelation import RunningCovariance
from levbag_core.tree.layout import Branch, ClassStats
from tests.core.streams import BOOSTERS, checkerboard, hits, new_model, tree_records


def bits(share):
    return -share * math.log2(share) - (1 - share) * math.log2(1 - share)


def worked_tree(**settings):
    """Of 100, 30 are signal. One side has 20 of them among 25, and the other 10 among 75."""
    model = new_model(
        "c", 2, learner="hoeffding-tree", grace_period=100, tie_threshold=1, **settings
    )
    model.learn([[0], [1]], [0, 0], [1e-18, 1e-18])
    model.learn([[0], [0], [1], [1]], [1, 0, 1, 0], [20, 5, 10, 65])
    return tree_records(model, Branch)[0]


@pytest.mark.parametrize(
    ("criterion", "gain"),
    [
        ("entropy", bits(0.3) - 0.25 * bits(20 / 25) - 0.75 * bits(10 / 75)),
        ("gini", 4 * (0.3 * 0.7 - 0.25 * 0.8 * 0.2 - 0.75 * (10 / 75) * (65 / 75))),
        ("significance", (20 / math.sqrt(25) - 30 / math.sqrt(100)) / math.sqrt(100)),
    ],
)
def test_a_worked_gain_and_the_limit_on_it(criterion, gain):
    root = worked_tree(criterion=criterion, min_gain=0.99 * gain)
    assert (root["gain"], root["inside_share"]) == pytest.approx((gain, 0.25), rel=1e-4)
    assert not worked_tree(criterion=criterion, min_gain=1.01 * gain)["children"]


def test_each_side_must_have_had_the_least_weight():
    assert worked_tree(min_leaf_weight=24)["children"]
    assert not worked_tree(min_leaf_weight=26)["children"]


@pytest.mark.parametrize("criterion", ["gini", "significance"])
def test_each_criterion_learns_three_classes(criterion):
    rows, labels = checkerboard(20_000)
    labels[rows[:, 0] > 0.8] = 2
    assert hits(new_model("nn", 3, criterion=criterion), rows, labels)[-2000:].mean() > 0.97


@pytest.mark.parametrize("learner", ["hoeffding-tree", "rf-online-bagging", "regularized-boosting"])
def test_limits_on_depth_and_leaves(learner):
    def nodes(**limit):
        model = new_model("nnnn", 2, learner=learner, **limit)
        rows = np.random.default_rng(1).random((60_000, 4))
        hits(model, rows, rows.sum(axis=1) > 2)
        return tree_records(model, Branch)

    assert len(nodes()) > 15
    assert nodes(max_depth=2)["depth"].max() == 2
    assert (nodes(max_leaves=6)["children"] == 0).sum() == 6


def test_more_cuts_find_a_better_one():
    rows = np.random.default_rng(1).random((20_000, 1))

    def share_below(cuts):
        model = new_model("n", 2, learner="hoeffding-tree", cuts=cuts, max_depth=1)
        hits(model, rows, rows[:, 0] > 0.23)
        return tree_records(model, Branch)[0]["inside_share"]

    assert share_below(1) == pytest.approx(0.5, abs=0.05)
    assert share_below(64) == pytest.approx(0.23, abs=0.06)


def with_counterweights(count=30_000):
    """Where x is 1, three in five are of class 1, but negative weights take most of those back."""
    random = np.random.default_rng(1)
    rows = random.integers(2, size=(count, 1))
    labels = (random.random(count) < 0.6).astype(np.int32)
    is_negative = (rows[:, 0] == 1) & (labels == 1) & (random.random(count) < 0.3)
    labels[(rows[:, 0] == 1) & (random.random(count) < 0.2)] = 1
    return rows, labels, np.where(is_negative, -2.2, 1.0)


@pytest.mark.parametrize("learner", ["hoeffding-tree", "leveraging-bagging", *BOOSTERS])
@pytest.mark.parametrize("kind", ["categories", "numbers"])
def test_negative_weights_are_refused_ignored_or_paired(learner, kind):
    rows, labels, weights = with_counterweights()
    if kind == "numbers":
        rows = rows + np.random.default_rng(2).normal(scale=0.1, size=rows.shape)

    def fitted(treatment, kept=slice(None)):
        classifier = Classifier(learner, 5, negative_weights=treatment)
        classifier.set_params(categorical=[0] if kind == "categories" else None)
        return classifier.fit(rows[kept], labels[kept], weights[kept])

    with pytest.raises(ValueError, match="set negative_weights"):
        fitted(None)
    ignoring, without = fitted("ignore"), fitted(None, kept=weights > 0)
    assert (ignoring.predict_proba(rows) == without.predict_proba(rows)).all()
    assert ignoring.predict([[0], [1]]).tolist() == [1, 1]
    assert fitted("pair").predict([[0], [1]]).tolist() == [1, 0]


def test_inverse_makes_a_mistake_of_negative_weight_lighter():
    labels = np.r_[np.arange(5000) % 5 == 0, 1]

    def cancelled(treatment):
        settings = {"negative_weights": treatment, "learning_rate": 0.5, "members": 2}
        model = new_model("c", 2, learner="adaboost", **settings)
        model.learn(np.zeros((5000, 1)), labels[:-1], np.ones(5000))
        before = class_weights(model)
        model.learn([[0]], [1], [-1])
        return (before - class_weights(model)).sum()

    def class_weights(model):
        tallies = model.export().arrays["tree1.tallies"]
        return tallies.reshape(2, -1)[:, :32].copy().view(ClassStats.dtype)["weight"]

    # alpha is 4, so the weight is multiplied by its root, or divided by it.
    assert cancelled("pair") / cancelled("inverse") == pytest.approx(4, rel=0.1)


def rotated(count, features=8):
    """The classes differ along the one direction in which the data are thin."""
    random = np.random.default_rng(1)
    labels = random.integers(2, size=count)
    axes = random.normal(size=(count, features)) * np.r_[0.1, np.linspace(1, 3, features - 1)]
    axes[:, 0] += 0.4 * labels
    return axes @ np.linalg.qr(random.normal(size=(features, features)))[0], labels


@pytest.mark.parametrize("learner", ["levbag", "hoeffding-tree", "regularized-boosting"])
def test_decorrelation_helps_on_a_rotated_problem(learner):
    settings = {"experts": "trees"} if learner == "levbag" else {"learner": learner}
    plain, decorrelated = (
        hits(new_model("n" * 8, 2, members=25, decorrelate=on, **settings), *rotated(20_000)).mean()
        for on in (False, True)
    )
    print(f"{learner}: {plain:.1%} without, {decorrelated:.1%} with")
    assert decorrelated > max(plain + 0.1, 0.9)


def test_the_factor_is_choleskys_and_copies_and_gaps_do_no_harm():
    rows, labels = rotated(8192)
    rows = np.c_[rows, 2 * rows[:, 0], np.where(labels, np.nan, 1) * rows[:, 1]]
    model = new_model("n" * 10, 2, decorrelate=True)
    assert hits(model, rows, labels)[-2000:].mean() > 0.9
    known = model.export().arrays["correlations"].view(RunningCovariance.dtype)[0]
    lower = np.tril(known["covariance"][:8, :8])
    expected = np.linalg.cholesky(lower + np.tril(lower, -1).T)
    factor = known["factor"][:8, :8]
    found = (np.tril(factor, -1) + np.eye(8)) * np.sqrt(np.diag(factor))
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("learner", ["levbag", "rf-leveraging-bagging", *BOOSTERS])
def test_the_seven_segments_of_led_rank_first(learner):
    rows, labels = CyclingReader(generators.open_stream("LED(50)")).take(20_000)
    ranking = Classifier(learner, categorical=range(24)).fit(rows, labels).feature_importances_
    assert ranking.sum() == pytest.approx(1)
    assert set(np.argsort(-ranking)[:7]) == set(range(7))


def test_a_category_of_many_values_is_ranked_as_one_feature():
    rows = np.random.default_rng(1).integers(40, size=(20_000, 3))
    classifier = Classifier("hoeffding-tree", categorical=[0, 1]).fit(rows[:1], [0])
    assert not classifier.feature_importances_.any()
    assert classifier.partial_fit(rows, rows[:, 1] % 2).feature_importances_[1] > 0.95


@pytest.mark.parametrize("learner", ["levbag", *BOOSTERS])
def test_a_model_outlives_weights_that_cancel_all_it_has_learned(learner):
    rows, labels = checkerboard(8000)
    weights = np.random.default_rng(1).random(3000) * np.where(np.arange(3000) < 100, 1, -1)
    model = new_model("nn", 2, learner=learner, negative_weights="pair")
    probabilities = model.test_then_train(rows[:3000], labels[:3000], weights)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1.0)
    assert hits(model, rows[3000:], labels[3000:])[-500:].mean() > 0.8
