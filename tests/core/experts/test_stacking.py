"""Stacking trusts the experts whose served answers were good, and models keep what they had."""

from dataclasses import replace

import numpy as np
import pytest

from levbag_core.archive import Damaged, NewerFormat
from levbag_core.encoding.table import Table
from levbag_core.experts.served import Served
from levbag_core.learning.learner import STORED, Learner, Steps
from levbag_core.model import Model
from levbag_core.retuning import retuned
from levbag_core.settings import Settings
from tests.core.streams import checkerboard, hits, new_model, packed


def taught_with(served_answers, rows, labels, experts=("trees", "network")):
    """A model that is told of late labels whose events had been given these answers."""
    model, count = new_model("nn", 2, experts=list(experts)), len(labels)
    answers = np.stack([1 - served_answers, served_answers], axis=-1).astype(np.float32)
    served = Served(answers, np.arange(count), np.ones(count, np.bool_))
    model.answer(rows, labels, np.ones(count), served=served)
    return model


@pytest.mark.parametrize("good", [0, 1])
def test_the_weights_follow_the_served_answers_and_not_those_that_experts_give_now(good):
    rows, labels = checkerboard(4000)
    answers = np.random.default_rng(1).uniform(0.05, 0.95, (4000, 2))
    answers[:, good] = np.where(labels, 0.8, 0.2)
    weights = list(taught_with(answers, rows, labels).expert_weights.values())
    assert weights[good] > 1.5
    assert weights[1 - good] < 0.1


def test_the_weights_are_those_of_a_logistic_regression_on_the_answers():
    random = np.random.default_rng(2)
    shared, (one, other) = random.normal(size=60_000), random.normal(size=(2, 60_000))
    logits = np.c_[shared + 0.5 * one, shared + 0.5 * other]
    labels = random.random(60_000) < 1 / (1 + np.exp(-logits @ [0.3, 0.9]))
    model = taught_with(1 / (1 + np.exp(-logits)), random.random((60_000, 2)), labels)
    np.testing.assert_allclose(list(model.expert_weights.values()), [0.3, 0.9], atol=0.2)


def test_a_label_whose_event_no_expert_answered_moves_no_weight():
    rows, labels = checkerboard(500)
    model = taught_with(np.full((500, 2), np.nan), rows, labels)
    assert model.expert_weights == {"trees": 0.5, "network": 0.5}
    assert (model.predict(rows).argmax(axis=1) == labels).mean() > 0.8


def test_one_sure_mistake_does_not_throw_the_weights_away():
    rows, labels = checkerboard(400)
    answers = np.where(labels, 1 - 1e-6, 1e-6)[:, None].repeat(2, axis=1)
    answers[300] = 1 - answers[300]
    weights = taught_with(answers, rows, labels).expert_weights
    assert sum(weights.values()) > 0.5


def test_answers_from_when_only_a_rare_class_had_come_move_no_weight():
    rows, _ = checkerboard(2000)
    model, labels = new_model("nn", 2, experts=["trees", "network"]), np.arange(2000) % 50 == 0
    answers = np.tile(np.float32([np.nan, 1]), (2000, 2, 1))
    served = Served(answers, np.arange(2000), np.ones(2000, np.bool_))
    model.answer(rows, labels, np.ones(2000), served=served)
    np.testing.assert_allclose(list(model.expert_weights.values()), 0.5, atol=0.01)


@pytest.mark.parametrize("earlier", [0, 5000])
def test_the_answers_of_a_model_that_was_replaced_move_no_weight(earlier):
    rows, labels = checkerboard(1500)
    table, names = Table.from_columns({"x": rows[:, 0], "y": rows[:, 1]}), list(map(str, labels))
    good, bad = (Learner(Settings(members=3), {}) for _ in range(2))
    good.run(Steps(table, names, np.ones(1500), np.arange(1500)))
    bad.run(Steps(table, list(map(str, 1 - labels)), np.ones(1500), np.arange(1500)))
    served = bad.run(Steps(table, [None] * 1500, np.ones(1500), np.arange(1500))).answers
    good.earlier, before = earlier, good.model.expert_weights
    good.run(Steps(table, names, np.ones(1500), np.full(1500, STORED)), served)
    assert (good.model.expert_weights == before) == (earlier != bad.earlier)


def test_one_huge_weight_does_not_stop_the_experts_learning():
    rows, labels = checkerboard(8000)
    labels[2000:], weights = 1 - labels[2000:], np.where(np.arange(8000) == 100, 1e9, 1.0)
    model = new_model("nn", 2, experts=["network", "neighbors"])
    answers = model.test_then_train(rows, labels, weights)
    assert (answers.argmax(axis=1) == labels)[6000:].mean() > 0.9


def test_infinite_and_huge_values_are_missing_to_every_expert():
    rows, labels = checkerboard(1500)
    random = np.random.default_rng(0)
    rows = np.column_stack([rows, random.integers(5, size=1500)])
    is_missing = random.random(rows.shape) < 0.1
    strange = random.choice([np.inf, -np.inf, 1e300, -1e31], rows.shape)
    plain, other = (
        new_model("nnc", 2, experts="all").test_then_train(
            np.where(is_missing, filling, rows), labels, np.ones(1500)
        )
        for filling in (np.nan, strange)
    )
    assert (other == plain).all()


def test_features_that_trickle_in_are_taken_in_together_wherever_batches_are_cut():
    rows, labels = checkerboard(1200, features=12)

    def run(size):
        model, answers, widths = new_model("nn", 2), [], set()
        for start in range(0, 1200, size):
            if start >= 400 and start % 40 == 0 and model.n_features < 12:
                model.add_feature(False)
            part = slice(start, start + size)
            batch = rows[part, : model.n_features], labels[part], np.ones(size)
            answers.append(model.test_then_train(*batch))
            widths.add(len(model.export().arrays["network.knots"]))
            model = Model.restore(model.export()) if size < 10 else model
        return np.concatenate(answers).tobytes(), packed(model), widths

    assert run(40) == run(8)
    assert run(40)[2] == {2, 3, 9, 12}


def test_experts_that_have_caught_up_with_a_change_are_heard_while_old_answers_still_come():
    rows, labels = checkerboard(4000)
    wrong = np.where(labels, 0.01, 0.99)[:, None].repeat(2, axis=1)
    model = taught_with(wrong, rows, labels)
    assert (model.predict(rows).argmax(axis=1) == labels).mean() > 0.95


def bookings(count, random):
    """A cancellation is known soon, and a stay only on its day, which the row gives away."""
    risk, lead = random.random(count), random.uniform(0, count / 4, count)
    labels = (random.random(count) < risk**2).astype(np.int32)
    known_at = np.arange(count) + np.where(labels, lead * random.random(count) ** 3, lead)
    return np.c_[risk, np.arange(count) + lead], labels, known_at


def test_labels_that_come_early_for_one_class_fool_the_trees_but_not_the_stack():
    count = 24_000
    rows, labels, known_at = bookings(count, np.random.default_rng(3))
    order = np.argsort(np.r_[np.arange(count), known_at + 0.5], kind="stable")
    event, is_late = order % count, order >= count
    learned = np.cumsum(is_late) - is_late
    ages = np.where(is_late, learned - learned[~is_late][event], 0)

    def loss(**settings):
        model = new_model("nn", 2, **settings)
        served = Served(np.empty((count, len(model.experts), 2), np.float32), event, is_late)
        told = np.where(is_late, labels[event], -1)
        answers = model.answer(rows[event], told, np.ones(2 * count), ages, served=served)
        given = answers.probabilities[~is_late][np.arange(count), labels]
        return -np.log(given[count // 2 :]).mean(), model.expert_weights

    share = labels.mean()
    constant = -share * np.log(share) - (1 - share) * np.log(1 - share)
    stacked, weights = loss()
    assert stacked < constant < loss(experts="trees")[0]
    assert weights["trees"] < weights["network"]


def test_a_model_keeps_its_experts_until_the_settings_name_others():
    rows, labels = checkerboard(3000)
    model = new_model("nn", 2, experts="trees")
    hits(model, rows, labels)
    unnamed = Model.restore(retuned(model.export(), replace(model.settings, experts=None)))
    assert unnamed.experts == ()
    assert np.array_equal(unnamed.predict(rows), model.predict(rows))

    more = Model.restore(retuned(model.export(), replace(model.settings, experts="all")))
    assert more.expert_weights == {"trees": 1, "network": 0, "neighbors": 0, "boosted": 0}
    np.testing.assert_allclose(more.predict(rows), model.predict(rows), atol=2e-3)
    hits(more, *checkerboard(3000, seed=2))
    assert more.expert_weights["network"] > 0.1


def test_removing_an_expert_that_has_little_weight_hardly_changes_the_answers():
    rows, labels = checkerboard(3000)
    model = new_model("nn", 2, experts="all", max_depth=0)
    hits(model, rows, labels)
    fewer = replace(model.settings, experts=["network", "neighbors", "boosted"])
    fewer = Model.restore(retuned(model.export(), fewer))
    assert sum(fewer.expert_weights.values()) == pytest.approx(sum(model.expert_weights.values()))
    assert np.abs(fewer.predict(rows) - model.predict(rows)).mean() < 0.01


@pytest.mark.parametrize(
    "settings", [{"calibrate": False}, {"max_memory": "512KiB"}, {"learner": "adwin-bagging"}]
)
def test_some_settings_leave_the_trees_alone(settings):
    assert Model(Settings(**settings)).experts == ()


@pytest.mark.parametrize("experts", [[], ["tree"], "every", 3, [["trees"]], {"trees": 1}])
def test_unknown_experts_are_refused_by_name(experts):
    with pytest.raises(ValueError, match=r"experts: .* is not allowed: .*trees, network"):
        Settings(experts=experts)


def test_an_export_that_lacks_an_experts_array_or_has_an_unknown_expert_is_refused():
    model = new_model("nn", 2, experts="all")
    hits(model, *checkerboard(300))
    state = model.export()
    assert packed(Model.restore(state)) == packed(model)
    for name in ("network.outputs", "neighbors.relevance", "stacking.weights"):
        with pytest.raises(Damaged):
            Model.restore(
                state._replace(arrays={k: v for k, v in state.arrays.items() if k != name})
            )
    state.meta["recipe"]["experts"].append("oracle")
    with pytest.raises(NewerFormat):
        Model.restore(state)
