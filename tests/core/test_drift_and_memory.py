"""Following drift, and staying within `max_memory` while doing so."""

import numpy as np
import pytest

from levbag_core.model import Model
from levbag_core.tree.layout import Node
from tests.core.streams import BOOSTERS, checkerboard, hits, new_model, tree_records


def noisy(count, seed, flipped=False):
    rows, labels = checkerboard(count, seed, features=12)
    return rows, labels ^ flipped ^ (np.random.default_rng(seed + 1000).random(count) < 0.05)


def test_after_an_abrupt_drift_accuracy_recovers_and_replacements_stop():
    model = new_model("nn", 2, members=10)
    hits(model, *checkerboard(20_000))
    before = model.drifts
    rows, labels = checkerboard(40_000, seed=2)
    assert hits(model, rows[:20_000], 1 - labels[:20_000])[3000:6000].mean() > 0.95
    after = model.drifts
    assert after > before
    hits(model, rows[20_000:], 1 - labels[20_000:])
    assert model.drifts == after


def test_a_member_that_is_always_wrong_is_the_one_replaced():
    rows, labels = checkerboard(20_000)
    sound, contrary = (new_model("nn", 2, learner="leveraging-bagging") for _ in range(2))
    hits(sound, rows, labels)
    hits(contrary, rows, 1 - labels)
    state = sound.export()
    state.arrays.update({k: v for k, v in contrary.export().arrays.items() if "tree3." in k})
    model = Model.restore(state)
    hits(model, *checkerboard(64, seed=2))
    assert model.drifts == sound.drifts + 1
    is_young = [len(tree_records(model, Node, member=member)) <= 3 for member in range(5)]
    assert is_young == [False, False, False, True, False]


@pytest.mark.parametrize("learner", ["levbag", "hoeffding-tree", "rf-leveraging-bagging"])
def test_the_bound_holds_and_costs_little_accuracy(learner):
    settings = {"learner": learner, "tie_threshold": 0.3}
    free = new_model("n" * 12, 2, **settings)
    bound = new_model("n" * 12, 2, reserved_bytes=40_000, max_memory=140_000, **settings)
    for seed in range(30):
        free_hits, bound_hits = hits(free, *noisy(2000, seed)), hits(bound, *noisy(2000, seed))
        assert bound.nbytes <= 100_000
    assert free.nbytes > 1.5 * bound.nbytes
    assert bound_hits.mean() > free_hits.mean() - 0.02


@pytest.mark.parametrize("learner", ["levbag", *BOOSTERS])
def test_drift_is_followed_at_the_bound(learner):
    model = new_model("n" * 12, 2, learner=learner, max_memory=100_000)
    hits(model, *noisy(100_000, seed=1))
    assert tree_records(model, Node)["is_inactive"].any()
    assert hits(model, *noisy(15_000, seed=2, flipped=True))[-5000:].mean() > 0.9
    assert model.nbytes <= 100_000
