"""The fast kernels against slow, plain twins."""

import math

import numba
import numpy as np
import pytest
from scipy import stats

from levbag_core.compiled import functions
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.drift import adwin
from levbag_core.engines.resampling import weight_table
from levbag_core.inputs.feature import Feature
from levbag_core.settings import Settings
from levbag_core.tree.layout import Node
from tests.core.streams import new_model, tree_records

WIDE = np.geomspace(1e-30, 1e30, 4000)


@pytest.mark.parametrize(
    ("fast", "plain", "values", "tolerance"),
    [
        (functions.log, np.log, WIDE, {"rtol": 2e-7, "atol": 1e-6}),
        (functions.rough_log, np.log, WIDE, {"atol": 1.2e-4}),
        (functions.exp, np.exp, np.linspace(-60, 0, 4000), {"rtol": 1e-5}),
        (functions.normal_cdf, stats.norm.cdf, np.linspace(-20, 20, 4000), {"atol": 2e-6}),
    ],
    ids=["log", "rough_log", "exp", "normal_cdf"],
)
def test_vector_functions_match_numpy(fast, plain, values, tolerance):
    @numba.njit
    def apply(floats):
        for index in range(0, len(floats), LANES):
            store(floats, index, fast(load(floats, index)))
        return floats

    values = values.astype(np.float32)
    np.testing.assert_allclose(apply(values.copy()), plain(values.astype(float)), **tolerance)


@pytest.mark.parametrize("mean", [0.5, 1, 6, 100])
def test_resampling_weights_are_poisson(mean):
    table = weight_table(Settings(poisson_mean=mean).recipe)
    counts = np.arange(200)
    drawn = (table[:, None] <= counts).mean(axis=0)
    np.testing.assert_allclose(drawn, stats.poisson.cdf(counts, mean), atol=1e-3)


def mixed_stream(seed, count, numbers=11, categories=9):
    """Three overlapping classes, and a primer: rows that show the model each range."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=count)
    rows = random.normal(size=(count, numbers)) + 0.4 * random.normal(size=(3, numbers))[labels]
    leaning = random.random((count, categories)) < 0.35 * random.random(categories)
    codes = np.where(leaning, labels[:, None], random.integers(4, size=(count, categories)))
    rows = np.c_[rows, codes]
    rows[random.random(rows.shape) < 0.1] = np.nan
    primer = np.c_[np.outer([-5, 0, 5], np.ones(numbers)), np.full((3, categories), 3)]
    return np.tile(primer, (2, 1)), rows, labels, random.uniform(0.5, 2, count)


def primed(primer, **settings):
    model = new_model("n" * 11 + "c" * 9, 3, learner="hoeffding-tree", **settings)
    model.learn(primer, np.zeros(len(primer)), np.full(len(primer), 1e-18))
    return model


def gaussian(values, weights):
    mean = np.average(values, weights=weights)
    return stats.norm(mean, math.sqrt(np.average((values - mean) ** 2, weights=weights)))


def observed(rows, labels, weights, label, column):
    chosen = (labels == label) & ~np.isnan(rows[:, column])
    return rows[chosen, column], weights[chosen]


def plain_naive_bayes(rows, labels, weights, row):
    joint = np.bincount(labels, weights)
    for label in range(3):
        for column in np.flatnonzero(~np.isnan(row)):
            values, seen = observed(rows, labels, weights, label, column)
            if column < 11:
                joint[label] *= gaussian(values, seen).pdf(row[column])
            else:
                joint[label] *= (seen[values == row[column]].sum() + 1) / (seen.sum() + 4)
    return joint / joint.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_leaf_is_weighted_naive_bayes(seed):
    primer, rows, labels, weights = mixed_stream(seed, 600)
    model = primed(primer, max_depth=0)
    model.learn(rows, labels, weights)
    expected = [plain_naive_bayes(rows, labels, weights, row) for row in rows[:5]]
    np.testing.assert_allclose(model.predict(rows[:5]), expected, atol=1e-3)


def test_a_leaf_tells_a_thousand_classes_apart():
    labels = np.random.default_rng(0).permutation(np.arange(1000).repeat(4))
    model = new_model("n", 1000, learner="hoeffding-tree", max_depth=0)
    model.learn(labels[:, None], labels, np.ones(len(labels)))
    assert np.mean(model.predict(labels[:200, None]).argmax(axis=1) == labels[:200]) > 0.95


def plain_gain(branches):
    """The information gain of float[branches, classes], times the weight."""
    weights = branches.sum(axis=1)
    if (weights > 0.01 * weights.sum()).sum() < 2:
        return 0.0
    after = sum(branch.sum() * stats.entropy(branch) for branch in branches if branch.any())
    return weights.sum() * stats.entropy(branches.sum(axis=0)) - after


def plain_splits(rows, labels, weights, column):
    classes = [observed(rows, labels, weights, label, column) for label in range(3)]
    if column >= 11:
        counts = [[seen[values == code].sum() for values, seen in classes] for code in range(4)]
        yield plain_gain(np.array(counts)), column, None
        return
    cuts = np.linspace(-5, 5, 12)[1:-1]
    totals = np.array([seen.sum() for _, seen in classes])
    shares = np.array([gaussian(values, seen).cdf(cuts) for values, seen in classes])
    for label, (values, _) in enumerate(classes[1:], start=1):  # The primer widens class 0.
        shares[label, cuts < values.min()], shares[label, cuts >= values.max()] = 0, 1
    for cut, share in zip(cuts, shares.T, strict=True):
        yield plain_gain(np.array([totals * share, totals * (1 - share)])), column, cut


@pytest.mark.parametrize("seed", range(12))
def test_a_leaf_splits_where_information_gain_is_highest(seed):
    primer, rows, labels, weights = mixed_stream(seed, 500)
    rows[:, :11] = np.clip(rows[:, :11], -5, 5)
    if seed % 3 == 0:
        rows[:, :11] = np.clip(np.random.default_rng(seed).normal(size=(500, 11)), -5, 5)
    model = primed(primer, grace_period=weights.sum() - 0.1, tie_threshold=1)
    model.learn(rows, labels, weights)
    splits = [split for at in range(20) for split in plain_splits(rows, labels, weights, at)]
    _, column, cut = max(splits, key=lambda split: split[0])
    root = tree_records(model, Node)[0]
    feature = model.export().arrays["features"].view(Feature.dtype)[column]
    assert root["children"]
    assert root["column"] == max(feature["number_column"], feature["category_column"])
    if cut is not None:
        assert root["cut"] * feature["unit"] + feature["origin"] == pytest.approx(cut, abs=1e-4)


@pytest.mark.parametrize("cuts", [1, 2, 7, 10])
@pytest.mark.parametrize("edge", [0.15, 0.45, 0.55, 0.85])
@pytest.mark.parametrize("numbers", [1, 4, 5, 12, 13])
def test_the_best_cut_is_found_however_many_lanes_are_free(numbers, edge, cuts):
    rows = np.random.default_rng(0).random((2000, numbers))
    primer = np.outer([0, 0.5, 1] * 2, np.ones(numbers))
    settings = {"cuts": cuts, "grace_period": len(rows) - 0.1, "tie_threshold": 1}
    model = new_model("n" * numbers, 2, learner="hoeffding-tree", **settings)
    model.learn(primer, np.zeros(len(primer)), np.full(len(primer), 1e-18))
    tried = np.linspace(0, 1, cuts + 2)[1:-1]
    nearest = tried[abs(tried - edge).argmin()]
    model.learn(rows, rows[:, -1] > nearest, np.ones(len(rows)))
    root = tree_records(model, Node)[0]
    feature = model.export().arrays["features"].view(Feature.dtype)[-1]
    assert root["column"] == feature["number_column"]
    assert root["cut"] * feature["unit"] + feature["origin"] == pytest.approx(nearest, abs=1e-4)


add_value, detect_rise, detector_at = adwin.add_value, adwin.detect_rise, adwin.detector_at


@numba.njit
def fast_adwin(values, memory):
    detector = detector_at(memory, 0)
    for index, value in enumerate(values):
        add_value(detector, value)
        if index % 32 == 31 and detect_rise(detector, 0.002):
            return index + 1
    return 0


def first_rise(values):
    return fast_adwin(values, np.zeros(adwin.DETECTOR_BYTES, np.uint8))


def plain_adwin(values):
    """When the paper's test first fires at any cut of the whole history."""
    for width in range(32, len(values) + 1, 32):
        window, older = values[:width], np.arange(8, width - 7)
        sums = np.cumsum(window)[older - 1]
        gap = abs(sums / older - (window.sum() - sums) / (width - older))
        surprise = math.log(2 * math.log(width) / 0.002) * (1 / older + 1 / (width - older))
        if (gap > np.sqrt(2 * window.var() * surprise) + 2 / 3 * surprise).any():
            return width
    return 0


def errors(seed, *rates):
    chances = np.repeat(rates, 3000)
    return (np.random.default_rng(seed).random(len(chances)) < chances).astype(float)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("after", [0.2, 0.4, 1.0])
def test_adwin_sees_a_rise_about_when_a_test_of_every_cut_does(seed, after):
    values = errors(seed, 0.1, after)
    exact = plain_adwin(values)
    assert 3000 < exact <= first_rise(values) <= exact + 32 + (exact - 3000) // 2


@pytest.mark.parametrize("rates", [[0.2] * 30, [0.0] * 3, [1.0] * 3, [0.5, 0.1]])
def test_adwin_ignores_a_steady_or_falling_error(rates):
    assert first_rise(errors(1, *rates)) == 0
