"""The neighbors vote as a plain search would, and learn which features and ages matter."""

import numpy as np

from levbag_core.experts.neighbors.neighbors import MOST_EXAMPLES
from levbag_core.experts.served import Served
from tests.core.streams import checkerboard, hits, new_model


def neighbors(kinds, classes=2, **settings):
    return new_model(kinds, classes, experts="neighbors", **settings)


def learned(model):
    arrays = model.export().arrays.items()
    return {k.removeprefix("neighbors."): v for k, v in arrays if k.startswith("neighbors.")}


def own_answers(model, rows):
    count = len(rows)
    answers = np.empty((count, 1, model.n_classes), np.float32)
    served = Served(answers, np.arange(count), np.zeros(count, np.bool_))
    model.answer(rows, np.full(count, -1), np.zeros(count), served=served)
    return answers[:, 0]


def in_runs(count, random):
    """Each class comes ten times in a row, and the features say little."""
    labels = np.repeat(random.integers(5, size=count // 10), 10)
    return random.normal(size=(count, 2)) + 0.3 * labels[:, None], labels


def test_the_vote_is_that_of_a_plain_twin():
    random = np.random.default_rng(1)
    rows, labels = in_runs(1000, random)
    rows = np.c_[rows, np.arange(1000) % 3]
    rows[random.random(1000) < 0.1, 0] = np.nan
    model = neighbors("nnc", 5)
    hits(model, rows, labels)
    state = learned(model)
    ages = (999 - np.arange(MOST_EXAMPLES)) % MOST_EXAMPLES

    def twin(row):
        gaps = np.fmin(((state["values"] - row) * state["scales"]) ** 2, 1)
        sums = gaps[:, ~np.isnan(row)] @ state["relevance"][~np.isnan(row)]
        distances = (sums + 1e-7) * (1 + ages) ** state["recency"][1]
        nearest = distances.reshape(-1, 8).argmin(axis=0) * 8 + np.arange(8)
        votes = (distances[nearest] / distances[nearest].min()) ** -3
        totals = np.bincount(state["labels"][nearest], votes, 5) + 0.2 / 5
        return totals / totals.sum()

    np.testing.assert_allclose(own_answers(model, rows[:80]), list(map(twin, rows[:80])), atol=1e-3)


def test_it_prefers_the_latest_examples_only_where_classes_come_in_runs():
    random = np.random.default_rng(1)
    rows, labels = in_runs(4000, random)
    ordered, shuffled, order = neighbors("nn", 5), neighbors("nn", 5), random.permutation(4000)
    assert hits(ordered, rows, labels)[2000:].mean() > 0.7
    hits(shuffled, rows[order], labels[order])
    assert learned(ordered)["recency"][0] > 1 > 0.3 > learned(shuffled)["recency"][0]


def test_features_of_pure_noise_lose_their_say():
    rows, labels = checkerboard(6000, features=12)
    model = neighbors("n" * 12)
    assert hits(model, rows, labels)[3000:].mean() > 0.9
    relevance = learned(model)["relevance"]
    assert relevance[:2].min() > 10 * relevance[2:].max()


def test_outliers_do_not_flatten_a_number():
    rows, labels = checkerboard(4000)
    rows[np.random.default_rng(1).random(4000) < 0.01, 0] = 1e12
    assert hits(neighbors("nn"), rows, labels)[2000:].mean() > 0.93


def test_it_has_no_view_while_labels_come_far_out_of_order():
    rows, labels = checkerboard(2000)
    steady, scattered = neighbors("nn"), neighbors("nn")
    steady.answer(rows, labels, np.ones(2000), np.full(2000, 5000))
    scattered.answer(
        rows, labels, np.ones(2000), np.random.default_rng(1).integers(10_000, size=2000)
    )
    assert np.isfinite(own_answers(steady, rows[:5])).all()
    assert np.isnan(own_answers(scattered, rows[:5])).all()
