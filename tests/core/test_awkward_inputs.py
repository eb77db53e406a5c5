"""Streams that break online learners."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from levbag_core.drift.adwin import Detector
from levbag_core.engines.shared import ClassTotals, ModelCounters
from levbag_core.model import Model
from levbag_core.tree.layout import STATS_BYTES, Gaussians, Node
from tests.core.streams import checkerboard, hits, in_order_of_appearance, new_model, tree_records

# The other presets differ from these in how members are fed, not in how values are taken.
each_kind = pytest.mark.parametrize("learner", ["levbag", "leveraging-bagging", "hoeffding-tree"])


@each_kind
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1e-25, 0), (1, 1.7e9)])
def test_scaling_or_shifting_a_feature_keeps_the_accuracy(learner, scale, shift):
    rows, labels = checkerboard(20_000)
    plain = hits(new_model("nn", 2, learner=learner), rows, labels).mean()
    rows[:, 0] = rows[:, 0] * scale + shift
    assert plain > 0.9
    moved = hits(new_model("nn", 2, learner=learner), rows, labels).mean()
    assert moved == pytest.approx(plain, abs=0.002)


@each_kind
@pytest.mark.parametrize("huge", [1e300, -1e300, 1e20, 1e6])
@pytest.mark.parametrize("where", [[0], [1], [2], [50], [300, 2000, 7000]])
def test_a_huge_value_does_no_lasting_harm(learner, huge, where):
    rows, labels = checkerboard(40_000)
    rows[where, 0] = huge
    assert hits(new_model("nn", 2, learner=learner), rows, labels)[-5000:].mean() > 0.97


def test_a_feature_that_changes_its_unit_for_good_is_followed():
    rows, labels = checkerboard(30_000)
    rows[10_000:, 0] *= 1e6
    assert hits(new_model("nn", 2), rows, labels)[-5000:].mean() > 0.97


def test_a_number_that_is_nearly_always_zero_is_still_learned():
    labels = (np.arange(20_000) % 500 == 499).astype(np.int32)
    assert hits(new_model("n", 2), 250.0 * labels[:, None], labels)[5000:].all()


@each_kind
def test_a_feature_that_is_always_missing_changes_nothing(learner):
    rows, labels = checkerboard(5000)
    padded = np.c_[np.full((5000, 2), np.nan), rows]
    # It changes which random weights the network starts from.
    settings = {"experts": "trees"} if learner == "levbag" else {"learner": learner}
    assert np.array_equal(
        hits(new_model("ncnn", 2, **settings), padded, labels),
        hits(new_model("nn", 2, **settings), rows, labels),
    )


@pytest.mark.parametrize("cut", [0.25, 0.75])
def test_a_missing_split_feature_goes_to_the_heavier_child(cut):
    rows, _ = checkerboard(5000)
    model = new_model("nn", 2, learner="hoeffding-tree", max_depth=1)
    hits(model, rows, (rows[:, 0] > cut).astype(np.int32))
    assert model.predict([[np.nan, 0.5]])[0, int(cut < 0.5)] > 0.85


@each_kind
def test_a_feature_and_a_class_that_come_late_are_learned(learner):
    rows, labels = checkerboard(130_000, features=3)
    model = new_model("nn", 2, learner=learner)
    hits(model, rows[:100_000, :2], labels[:100_000])
    assert (model.add_feature(False), model.add_class()) == (2, 2)
    labels[rows[:, 2] > 0.7] = 2
    assert hits(model, rows[100_000:], labels[100_000:])[-5000:].mean() > 0.9


@each_kind
def test_a_category_that_is_unique_in_every_row_costs_no_accuracy(learner):
    rows, labels = checkerboard(65_536)
    plain = hits(new_model("nn", 2, learner=learner), rows, labels).mean()
    model = new_model("nnc", 2, learner=learner)
    assert hits(model, np.c_[rows, np.arange(65_536)], labels).mean() > plain - 0.002
    arrays = model.export().arrays
    assert sum(part.nbytes for name, part in arrays.items() if ".sample_" not in name) < 2**20


@pytest.mark.parametrize("classes", [2, 10])
def test_a_category_with_thousands_of_values_is_useful_and_costs_a_leaf_little(classes):
    random = np.random.default_rng(1)
    values = in_order_of_appearance(random.integers(3000, size=60_000))
    labels = random.integers(classes, size=3000)[values]
    model = new_model("c", classes, max_depth=0)
    assert hits(model, values[:, None], labels)[-10_000:].mean() > 0.95
    assert model.export().arrays["tree0.tallies"].nbytes < 4 * classes * 450


def test_depth_is_bounded_when_the_label_flips_along_a_counter():
    counter = np.arange(50_000.0)
    model = new_model("n", 2, learner="hoeffding-tree", tie_threshold=1, max_depth=20)
    hits(model, counter[:, None], (counter // 10 % 2).astype(np.int32))
    assert tree_records(Model.restore(model.export()), Node)["depth"].max() == 20


def test_rare_positives_are_ranked_well_by_trees_that_split():
    random = np.random.default_rng(1)
    labels = (random.random(100_000) < 0.005).astype(np.int32)
    rows = random.normal(size=(100_000, 8)) + np.outer(labels, [1.5] * 3 + [0] * 5)
    model = new_model("n" * 8, 2, members=25)
    probabilities = model.test_then_train(rows, labels, np.ones(100_000))
    assert len(tree_records(model, Node)) > 10
    assert roc_auc_score(labels, probabilities[:, 1]) > 0.9


@each_kind
def test_counters_past_two_to_the_31_stay_right(learner):
    rows, labels = checkerboard(4096)
    model = new_model("nn", 2, learner=learner)
    hits(model, rows, labels)
    state, head_start = model.export(), 2**32 - 8192
    for counter in ("learned", "trained"):
        state.arrays["progress"].view(ModelCounters.dtype)[counter] += head_start
    for counter in ("count", "start_count"):
        state.arrays["detectors"].view(Detector.dtype)[counter] += head_start
    old = Model.restore(state)
    rows, labels = checkerboard(30_000, seed=2)
    assert hits(old, rows, 1 - labels).mean() == pytest.approx(
        hits(model, rows, 1 - labels).mean(), abs=0.02
    )
    assert old.learned == model.learned + head_start > 2**32


def test_sums_past_two_to_the_24_stay_right():
    # In plain float32 the first class would stop gaining weight, and its mean would stop moving.
    model = new_model("n", 1, learner="hoeffding-tree")
    model.learn([[0.0], [0.0], [0.0], [1.0], [1.0], [0.0]], [0] * 6, [1] * 5 + [2**25])
    ones = np.ones(2**17)
    for _ in range(16):
        model.learn(ones[:, None], np.zeros(2**17, np.int32), ones)
    state = model.export().arrays
    assert state["classes"].view(ClassTotals.dtype)["weight"][0] == 2**25 + 5 + 2**21
    gaussians = state["tree0.tallies"][STATS_BYTES:].view(Gaussians.dtype)[0]
    assert gaussians["mean"][0] == pytest.approx(1.0, abs=0.01)


@pytest.mark.parametrize("weight", [1e-300, 1e-6, 1e6, 1e300])
def test_extreme_weights_give_sound_probabilities(weight):
    rows, _ = checkerboard(2000)
    labels = (rows[:, 0] > 0.5).astype(np.int32)
    assert hits(new_model("nn", 2, max_depth=0), rows, labels, weight)[500:].mean() > 0.95
    assert len(hits(new_model("nn", 2), rows, labels, weight)) == 2000


def test_a_class_that_is_constant_by_chance_does_not_outweigh_a_common_one():
    """The common class has the value 2 a hundred times as often."""
    rows = np.r_[np.arange(1000) % 5, 2, 2][:, None]
    model = new_model("n", 2, learner="hoeffding-tree", max_depth=0)
    model.learn(rows, np.arange(1002) >= 1000, np.ones(1002))
    assert model.predict([[2]])[0, 1] < 0.1


def test_every_kind_of_missing_value_leaves_the_experts_the_same_bytes():
    def exported(missing):
        model = new_model("nc", 2, experts="all", members=2)
        rows = np.array([[missing, 1.0], [0.5, missing], [2.0, 0.0]] * 50)
        model.learn(rows, np.arange(len(rows)) % 2, np.ones(len(rows)))
        return {name: array.tobytes() for name, array in model.export().arrays.items()}

    assert exported(np.nan) == exported(-np.nan) == exported(np.inf)
