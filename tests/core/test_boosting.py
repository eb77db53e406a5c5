"""The boosters against worked cases and XGBoost, and on many classes and drift."""

import math

import numpy as np
import pytest
import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from levbag_core import Classifier
from levbag_core.engines.gradient.layout import Stage
from levbag_core.engines.hoeffding.members import Member
from levbag_core.model import ModelFull
from levbag_core.tree.layout import Branch
from tests.core.streams import BOOSTERS, checkerboard, delayed_hits, hits, new_model, tree_records

DRAWS = 128  # With 64 cuts, so many examples go to drawing them.


def stump(kinds, rows, labels, classes=2, **settings):
    """One gradient tree that tries one split, on all the rows after those that draw its cuts.

    The labels are said to be so late that only the decay rate which doesn't forget is served.
    """
    defaults = {"learner": "regularized-boosting", "members": 1, "learning_rate": 1, "cuts": 64}
    defaults |= {"max_depth": 1, "calibrate": False, "grace_period": len(rows) - DRAWS}
    model = new_model(kinds, classes, **defaults | {"split_confidence": 0.5} | settings)
    # Blank to the trees, these show the model each column's range or values.
    primer = np.tile([[0.0], [1.0], [2.0], [3.0]], (6, len(kinds)))
    primed = new_model(kinds, classes, **defaults | settings)
    primed.learn(primer, np.zeros(len(primer)), np.ones(len(primer)))
    state = model.export()
    state.arrays.update({name: primed.export().arrays[name] for name in ("columns", "features")})
    model = type(model).restore(state)
    model.answer(rows, labels, np.ones(len(rows)), np.full(len(rows), 10**6))
    return model


def gain_of(model, examples):
    root = tree_records(model, Branch)[0]
    return root["gain"] * examples if root["children"] else None


def log_odds(model, rows):
    chances = model.predict(rows)
    return np.log(chances[:, 1] / chances[:, 0])


def worked_case():
    """Half are of class 1. After the draws, 24 of the 32 with x = 1 are, and 8 of the others."""
    labels = np.arange(DRAWS + 64) % 2
    rows = np.where(np.arange(DRAWS + 64) // 2 % 4 == 0, 1 - labels, labels)
    return rows[:, None].astype(float), labels


def test_a_worked_case_of_logistic_loss():
    """Each side has G = -+(24 - 16), and H = 32 / 4."""
    model = stump("c", *worked_case(), l2_penalty=2)
    assert gain_of(model, 64) == pytest.approx((8**2 / 10 + 8**2 / 10) / 2, rel=1e-3)
    assert log_odds(model, [[0], [1]]) == pytest.approx([-8 / 10, 8 / 10], rel=1e-3)


def test_a_worked_case_of_squared_loss():
    model = stump("c", *worked_case(), l2_penalty=8, loss="squared", learning_rate=0.5)
    assert gain_of(model, 64) == pytest.approx(8**2 / 40, rel=1e-3)
    assert model.predict([[0], [1]])[:, 1] == pytest.approx([0.4, 0.6], rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "splits"),
    [
        ({"min_gain": 6.3}, True),
        ({"min_gain": 6.5}, False),
        ({"min_leaf_weight": 7.9}, True),
        ({"min_leaf_weight": 8.1}, False),
        ({"max_leaves": 1}, False),
        ({"split_confidence": 1e-6}, False),
    ],
)
def test_a_split_must_pass_each_limit(settings, splits):
    assert (gain_of(stump("c", *worked_case(), l2_penalty=2, **settings), 64) is not None) == splits


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_stump_is_xgboosts_over_the_same_cuts(seed, loss):
    """Every number has four values, so both try every cut. Some values are missing."""
    random = np.random.default_rng(seed)
    labels = np.arange(DRAWS + 320) % 2  # The starting score stays at even odds.
    leaning = random.normal(size=(len(labels), 11)) + random.normal(size=11) * labels[:, None] / 2
    rows = np.digitize(leaning, [-0.7, 0, 0.7]).astype(float)
    rows[random.random(rows.shape) < 0.05 + 0.2 * (labels[:, None] == seed % 2)] = np.nan
    model = stump("n" * 11, rows, labels, l2_penalty=3, loss=loss)

    objective = "binary:logistic" if loss == "logistic" else "reg:squarederror"
    table = xgboost.DMatrix(rows[DRAWS:], labels[DRAWS:], nthread=1)
    settings = {"objective": objective, "max_depth": 1, "eta": 1, "lambda": 3, "base_score": 0.5}
    oracle = xgboost.train(settings | {"tree_method": "exact", "nthread": 1}, table, 1)
    (gain,) = oracle.get_score(importance_type="gain").values()
    assert gain_of(model, 320) == pytest.approx(gain / 2, rel=1e-3)  # XGBoost leaves out the half.
    np.testing.assert_allclose(model.predict(rows[DRAWS:])[:, 1], oracle.predict(table), atol=1e-3)


def test_gradient_boosting_fits_each_trees_step():
    """A sound tree's beta is about 1, and that of a tree which has only noise to fit about 0."""
    model = new_model("nn", 2, learner="gradient-boosting", learning_rate=0.5)
    rows, labels = checkerboard(20_000)
    hits(model, rows, labels ^ (np.random.default_rng(2).random(20_000) < 0.1))
    steps = model.export().arrays["stages"].view(Stage.dtype)["step"]
    assert steps[0] == pytest.approx(0.5, abs=0.05)
    model = new_model("nn", 2, learner="gradient-boosting", learning_rate=0.5, members=25)
    hits(model, rows, np.random.default_rng(2).integers(2, size=20_000))
    assert np.median(model.export().arrays["stages"].view(Stage.dtype)["step"]) < 0.1


@pytest.mark.parametrize("beta", [0.5, 1])
def test_adaboost_hands_on_mistakes_heavier_and_keeps_the_sum(beta):
    """A member can only answer the commoner class, so the first is wrong a fifth of the time."""
    labels = (np.arange(20_000) % 5 == 0).astype(np.int32)
    model = new_model("c", 2, learner="adaboost", members=2, learning_rate=beta)
    hits(model, np.zeros((20_000, 1)), labels)
    first, second = model.export().arrays["members"].view(Member.dtype)
    assert first["missed_weight"] / first["seen_weight"] == pytest.approx(0.2, abs=0.01)
    assert second["seen_weight"] == pytest.approx(first["seen_weight"], rel=0.02)
    mistakes = 0.2 * math.pow(0.8 / 0.2, beta)
    share = second["missed_weight"] / second["seen_weight"]
    assert share == pytest.approx(mistakes / (mistakes + 0.8), abs=0.02)


@pytest.mark.parametrize(
    "settings",
    [
        *({"learner": learner} for learner in BOOSTERS),
        {"learner": "regularized-boosting", "loss": "logistic"},
        {"learner": "regularized-boosting", "loss": "squared"},
    ],
    ids=str,
)
def test_many_classes_a_late_one_and_a_drift_to_other_features(settings):
    model = new_model("nnnn", 5, members=25, **settings)
    rows = np.random.default_rng(1).random((90_000, 4))
    labels = ((rows[:, 0] + rows[:, 1]) * 2.5).astype(np.int32)
    assert hits(model, rows[:40_000], labels[:40_000])[-3000:].mean() > 0.9
    before = model.drifts
    labels = ((rows[:, 2] + rows[:, 3]) * 2.5).astype(np.int32)
    labels[rows[:, 2] < 0.1] = model.add_class()
    assert hits(model, rows[40_000:], labels[40_000:])[20_000:].mean() > 0.9
    assert model.drifts > before
    assert model.feature_ranking()[2:].sum() > 0.5


def test_quick_paces_are_not_served_when_labels_are_late():
    """Labels come in runs of 50, and the feature is right four times in five."""
    random = np.random.default_rng(1)
    labels = np.repeat(random.integers(2, size=600), 50).astype(np.int32)
    rows = (labels ^ (random.random(30_000) < 0.2))[:, None].astype(float)
    prompt, late = (new_model("c", 2, learner="regularized-boosting") for _ in range(2))
    assert hits(prompt, rows, labels).mean() > 0.93
    assert delayed_hits(late, rows, labels, 500)[2000:].mean() > 0.78


def higgs(data_dir):
    table = np.genfromtxt(
        data_dir / "atlas-higgs-10k.csv.gz", None, delimiter=",", names=True, encoding="ascii"
    )
    rows = np.column_stack([table[name] for name in table.dtype.names if name[:3] in "DER PRI"])
    return np.where(rows == -999, np.nan, rows), table["Label"] == "s"


@pytest.mark.parametrize("name", ["higgs", "breast cancer"])
def test_in_five_passes_it_ranks_about_as_well_as_batch_xgboost(data_dir, name):
    rows, labels = higgs(data_dir) if name == "higgs" else load_breast_cancer(return_X_y=True)
    rows, held, labels, truth = train_test_split(rows, labels, test_size=0.3, random_state=1)
    ours, random = Classifier("regularized-boosting"), np.random.default_rng(1)
    for _ in range(5):
        order = random.permutation(len(rows))
        ours.partial_fit(rows[order], labels[order])
    batch = xgboost.XGBClassifier(n_jobs=1).fit(rows, labels)
    own, other = (roc_auc_score(truth, each.predict_proba(held)[:, 1]) for each in (ours, batch))
    print(f"ROC AUC {own:.3f}, XGBoost's {other:.3f}")
    assert own > other - 0.02


@pytest.mark.parametrize("learner", BOOSTERS)
def test_with_no_known_value_the_answer_is_the_class_prior(learner):
    model, labels = new_model("n", 2, learner=learner), np.arange(100) % 10 == 0
    model.learn(np.ones((100, 1)), labels, np.ones(100))
    np.testing.assert_allclose(model.predict([[1.0], [np.nan]]), [[0.9, 0.1]] * 2)


@pytest.mark.parametrize(("weight", "grace_period"), [(1.0, 10_000), (0.005, 50)])
def test_a_window_that_weighs_less_than_the_grace_period_still_splits(weight, grace_period):
    rows = np.random.default_rng(1).random((10_000, 1))
    model = new_model("n", 2, learner="regularized-boosting", grace_period=grace_period)
    assert hits(model, rows, rows[:, 0] > 0.5, weight)[-1000:].mean() > 0.85


@pytest.mark.parametrize("classes", [2, 3])
def test_the_widest_gradient_trees_that_memory_admits_can_split(classes):
    model = new_model("", classes, learner="regularized-boosting", max_memory="128KiB", cuts=32)
    while model.has_room(1, 0, 0):
        model.add_feature(False)
    with pytest.raises(ModelFull, match="max_memory"):
        model.add_feature(False)
    rows = np.random.default_rng(1).random((2000, model.n_features))
    assert hits(model, rows, rows[:, 0] > 0.5)[-500:].mean() > 0.9
