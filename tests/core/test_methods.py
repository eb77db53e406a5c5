"""What sets each of the paper's methods apart."""

import math

import numpy as np
import pytest

from levbag_core.engines.resampling import weight_table
from levbag_core.settings import Settings
from levbag_core.tree.layout import Node
from tests.core.streams import hits, new_model, tree_records


@pytest.mark.parametrize(
    ("settings", "mean", "variance", "left_out"),
    [
        ({"learner": "online-bagging"}, 1, 1, 1 / math.e),
        ({"learner": "leveraging-bagging"}, 6, 6, math.exp(-6)),
        ({"learner": "leveraging-bagging", "poisson_mean": 2.5}, 2.5, 2.5, math.exp(-2.5)),
        ({"learner": "half-subagging"}, 0.5, 0.25, 0.5),
        ({"learner": "subagging"}, 1 - 1 / math.e, (1 - 1 / math.e) / math.e, 1 / math.e),
        ({"learner": "bagging-wt"}, 2, 1, 0),
        ({"learner": "bayesian-bagging"}, 1, 1, 0),
    ],
)
def test_weights_have_the_papers_distribution(settings, mean, variance, left_out):
    table = weight_table(Settings(**settings).recipe)
    assert (table.mean(), table.var()) == pytest.approx((mean, variance), rel=0.02)
    assert (table == 0).mean() == pytest.approx(left_out, abs=0.001)


def test_me_takes_every_mistake_and_as_many_others():
    """With error e it takes e + (1 - e) e / (1 - e) of the examples."""
    random = np.random.default_rng(1)
    rows, labels = random.random((50_000, 1)), (random.random(50_000) < 0.1).astype(np.int32)
    rows[:, 0] = (rows[:, 0] < 0.5) ^ labels  # The feature tells nothing.
    model = new_model("c", 2, learner="leveraging-bagging-me", members=1, max_depth=0)
    error = 1 - hits(model, rows, labels).mean()
    assert model.drifts == 0
    assert tree_records(model, Node)["examples"][0] / 50_000 == pytest.approx(2 * error, rel=0.15)


def stripes(count, classes, seed=1, features=4):
    rows = np.random.default_rng(seed).random((count, features))
    return rows, (rows[:, 0] * classes).astype(np.int32)


def test_output_codes_tell_many_classes_apart_and_take_a_late_one():
    model = new_model("nnnn", 6, learner="leveraging-bagging-mc", members=25)
    assert hits(model, *stripes(10_000, 6))[-2000:].mean() > 0.95
    rows, labels = stripes(15_000, 6, seed=2)
    labels[rows[:, 1] > 0.8] = model.add_class()
    assert hits(model, rows, labels)[-2000:].mean() > 0.93


def test_a_coded_member_votes_for_half_of_the_classes():
    model = new_model("nnnn", 6, learner="leveraging-bagging-mc", members=1)
    hits(model, *stripes(2000, 6))
    assert set((model.predict(stripes(100, 6)[0]) > 0.3).sum(axis=1)) == {3}


def test_a_forest_leaf_keeps_only_its_own_features():
    rows, labels = stripes(3000, 2, features=256)
    sizes = {}
    for learner in ("leveraging-bagging", "rf-leveraging-bagging"):
        model = new_model("n" * 256, 2, learner=learner, max_depth=0)
        hits(model, rows, labels)
        sizes[learner] = model.export().arrays["tree0.tallies"].nbytes
    assert sizes["rf-leveraging-bagging"] < sizes["leveraging-bagging"] / 12  # 16 of 256


def test_a_forest_finds_a_number_and_a_category_among_many_and_a_late_feature():
    random = np.random.default_rng(1)
    rows = np.c_[random.random((60_000, 12)), random.integers(3, size=(60_000, 13))]
    labels = ((rows[:, 9] > 0.5) & (rows[:, 22] != 1)).astype(np.int32)
    model = new_model("n" * 12 + "c" * 12, 2, learner="rf-leveraging-bagging", members=25)
    assert hits(model, rows[:30_000, :24], labels[:30_000])[-3000:].mean() > 0.95
    model.add_feature(categorical=True)
    labels = (rows[:, 24] == 0).astype(np.int32)
    assert hits(model, rows[30_000:], labels[30_000:])[-3000:].mean() > 0.95
