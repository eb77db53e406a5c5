"""The expert `boosted`, driven by itself."""

import tracemalloc
from itertools import pairwise

import numba
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from levbag_core.compiled.simd import LANES
from levbag_core.experts.boosted import splits
from levbag_core.experts.boosted.boosted import Boosted
from levbag_core.experts.boosted.layout import BINS, BOOSTING, IDLE, Progress
from levbag_core.experts.boosted.refitting import WORK_PER_LABEL
from levbag_core.experts.protocol import ExpertBatch, Shape
from levbag_core.inputs.example import NO_LABEL
from levbag_core.tokens import Tokens

MIB = 2**20


def new(features, classes=2, max_bytes=60 * MIB, categories=(), learned=None):
    is_category = np.isin(np.arange(features), categories)
    return Boosted(Shape(is_category, -(-classes // LANES) * LANES, max_bytes), 1, learned or {})


def run(expert, rows, labels=None, classes=2, weights=None, asks=True):
    count = len(rows)
    batch = ExpertBatch(
        np.ascontiguousarray(rows, np.float64),
        Tokens.none(count),
        np.full(count, NO_LABEL, np.int32) if labels is None else labels.astype(np.int32),
        np.ones(count, np.float32) if weights is None else weights.astype(np.float32),
        np.full(count, asks),
        classes,
        np.zeros(count, np.float32),
    )
    answers = np.full((count, -(-classes // LANES) * LANES), np.nan, np.float32)
    expert.run(batch, answers)
    return answers[:, :classes]


def progress(expert):
    return expert.arrays()["progress"].view(Progress.dtype)[0]


def exported(expert):
    return {name: (array.shape, array.tobytes()) for name, array in expert.arrays().items()}


def mixed(count, classes=2):
    """Five numbers that interact and may be missing, and a category of 20 values."""
    random = np.random.default_rng(classes)
    rows = np.column_stack([random.normal(size=(count, 5)), random.integers(20, size=count)])
    terms = np.column_stack([rows[:, 0] * rows[:, 1], np.sin(2 * rows[:, 2]), rows[:, 3] > 0.5])
    scores = terms @ random.normal(size=(3, classes)) + random.gumbel(size=(count, classes))
    scores += random.normal(size=(20, classes))[rows[:, 5].astype(int)]
    rows[random.random(rows.shape) < 0.05] = np.nan
    return rows, scores.argmax(axis=1)


@numba.njit
def compiled_split(bins, columns, examples, gradients):
    histogram = np.zeros(splits.HISTOGRAM_FLOATS, np.float32)
    splits.fill_histogram(histogram, bins.ravel(), bins.shape[1], columns, examples, gradients)
    return splits.best_split(histogram, len(columns) // splits.GROUP)


def plain_gain(values, pairs, cut, is_missing_left):
    is_left = np.where(values == 0, is_missing_left, values <= cut)
    left, right, both = pairs[is_left].sum(axis=0), pairs[~is_left].sum(axis=0), pairs.sum(axis=0)
    if min(left[1], right[1]) <= splits.LEAST_HESSIAN:
        return 0.0
    scores = [gradient**2 / (hessian + splits.L2) for gradient, hessian in (left, right, both)]
    return scores[0] + scores[1] - scores[2]


@pytest.mark.parametrize("seed", range(8))
def test_the_split_search_finds_the_best_of_all_splits(seed):
    random = np.random.default_rng(seed)
    bins = random.integers(1, BINS, (300, 12), np.uint8)
    bins[random.random(bins.shape) < 0.1 * (seed % 4)] = 0
    columns = random.permutation(12)[:8].astype(np.uint16)
    examples = random.permutation(300)[:200].astype(np.uint32)
    pairs = np.column_stack([random.normal(size=300), random.uniform(0, 0.25, 300)])
    gradients = np.append(pairs, np.zeros(LANES)).astype(np.float32)

    gain, column, cut, is_missing_left = compiled_split(bins, columns, examples, gradients)

    values, pairs = bins[examples][:, columns].T, pairs[examples]
    cuts = [(cut, side) for cut in range(1, BINS) for side in (False, True)]
    best = max(plain_gain(one, pairs, *split) for one in values for split in cuts)
    assert gain == pytest.approx(best, rel=1e-4)
    assert plain_gain(values[column], pairs, cut, is_missing_left) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("classes", [2, 10])
def test_it_is_as_good_as_scikit_learns_boosting(classes):
    rows, labels = mixed(12_000, classes)
    expert = new(6, classes, categories=[5])
    run(expert, rows[:8000], labels[:8000], classes, asks=False)
    oracle = HistGradientBoostingClassifier(max_iter=40, categorical_features=[5])
    theirs = oracle.fit(rows[:8000], labels[:8000]).predict_proba(rows[8000:])
    ours = run(expert, rows[8000:], classes=classes)
    assert ours.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert log_loss(labels[8000:], ours) < 1.03 * log_loss(labels[8000:], theirs)


@pytest.mark.parametrize(("features", "soon"), [(6, 100), (4096, 500)])
def test_it_has_a_view_early(features, soon):
    rows = np.random.default_rng(0).random((soon + 20, features))
    answers = run(new(features), rows, rows[:, 0] > 0.5)
    assert np.isnan(answers[0]).all()
    assert np.isfinite(answers[soon:]).all()


def test_a_rare_class_is_kept_and_gets_its_true_rate():
    random = np.random.default_rng(0)
    rows = random.integers(2, size=(30_000, 1))
    labels = random.random(len(rows)) < np.where(rows[:, 0], 0.03, 0.005)
    expert = new(1, max_bytes=MIB // 2)
    run(expert, rows, labels, asks=False)
    held = expert.arrays()["sample_labels"]
    assert held.sum() > 0.95 * labels.sum()
    assert held.mean() > 5 * labels.mean()
    assert run(expert, [[0], [1]])[:, 1] == pytest.approx([0.005, 0.03], rel=0.25)


def test_a_rare_class_reaches_no_further_back_than_a_common_one():
    times = np.arange(150_000.0)[:, None]
    labels = np.random.default_rng(0).random(len(times)) < 0.05
    expert = new(1, max_bytes=MIB // 2)
    run(expert, times, labels, asks=False)
    ages, held = len(times) - expert.arrays()["sample_rows"], expert.arrays()["sample_labels"]
    assert ages[held == 1].mean() == pytest.approx(ages[held == 0].mean(), rel=0.1)
    assert ages.mean() > 5 * len(held)


def test_it_follows_a_new_concept_in_the_end():
    rows = np.random.default_rng(0).normal(size=(30_000, 2))
    labels = (rows[:, 0] > 0) == (np.arange(len(rows)) < 20_000)
    answers = run(new(2, max_bytes=MIB // 2), rows, labels)
    assert (answers.argmax(axis=1) == labels)[-1000:].mean() > 0.97


def test_it_finds_a_threshold_between_two_quantiles():
    rows = np.random.default_rng(0).random((12_000, 1))
    expert = new(1)
    run(expert, rows, rows[:, 0] > 0.71, asks=False)
    assert run(expert, [[0.709], [0.711]]).argmax(axis=1).tolist() == [0, 1]


def test_weights_count():
    random = np.random.default_rng(0)
    rows, labels = random.integers(2, size=(3000, 1)), random.integers(2, size=3000)
    expert = new(1)
    run(expert, rows, labels, weights=np.where(labels == rows[:, 0], 1.6, 0.4))
    assert run(expert, [[0], [1]])[:, 1] == pytest.approx([0.2, 0.8], abs=0.04)


def test_the_commonest_of_many_categories_are_told_apart():
    random = np.random.default_rng(0)
    common = np.arange(65_535, 0, -1639)
    is_common = random.random(5000) < 0.7
    codes = np.where(is_common, random.choice(common, 5000), random.integers(65_536, size=5000))
    expert = new(1, categories=[0])
    run(expert, codes[:, None], codes % 2)
    np.testing.assert_array_equal(run(expert, common[:, None]).argmax(axis=1), common % 2)


@pytest.mark.parametrize(("features", "classes", "count"), [(4096, 2, 2000), (8, 1024, 1500)])
def test_no_label_does_much_work(features, classes, count):
    random = np.random.default_rng(0)
    expert, debts = new(features, classes), [0]
    for _ in range(count):
        run(expert, random.random((1, features)), random.integers(classes, size=1), classes)
        debts.append(int(progress(expert)["debt"]))
    assert progress(expert)["fits"] > 0
    assert max(debts) < 50 * WORK_PER_LABEL
    # A label works only once all earlier work is paid for.
    assert all(b == a - WORK_PER_LABEL for a, b in pairwise(debts) if a > WORK_PER_LABEL)


def test_a_restore_at_any_stage_changes_no_bit():
    rows, labels = mixed(2500, 3)
    rows = np.tile(rows, 4)
    whole, stages = new(24, 3, categories=[5]), set()
    expected, restored = run(whole, rows, labels, 3), new(24, 3, categories=[5])
    for start in range(0, len(rows), 5):
        part = slice(start, start + 5)
        np.testing.assert_array_equal(run(restored, rows[part], labels[part], 3), expected[part])
        restored = new(24, 3, categories=[5], learned=restored.arrays())
        stages.add(int(progress(restored)["stage"]))
    assert stages == set(range(IDLE, BOOSTING + 1))
    assert exported(restored) == exported(whole)


def in_mid_fit(max_bytes=60 * MIB):
    rows, labels = mixed(6000)
    expert, learned = new(6, max_bytes=max_bytes), 5000
    run(expert, rows[:learned], labels[:learned])
    while progress(expert)["stage"] != BOOSTING:
        run(expert, rows[learned : learned + 1], labels[learned : learned + 1])
        learned += 1
    return expert, rows[-200:]


def test_a_fit_goes_on_when_features_and_classes_come():
    expert, rows = in_mid_fit()
    wide = new(9, 20, learned=new(7, 9, learned=expert.arrays()).arrays())
    assert exported(wide) == exported(new(9, 20, learned=expert.arrays()))
    assert progress(wide)["stage"] == BOOSTING
    np.testing.assert_array_equal(run(wide, np.hstack([rows, rows[:, :3]])), run(expert, rows))

    rows = np.random.default_rng(0).normal(size=(3000, 9))
    labels = np.where(rows[:, 8] > 0, 19, 0)
    assert (run(wide, rows, labels, 20).argmax(axis=1) == labels)[-500:].mean() > 0.95


def test_with_less_memory_it_keeps_a_view_and_fits_again():
    expert, rows = in_mid_fit()
    small = new(6, max_bytes=MIB // 2, learned=expert.arrays())
    assert progress(small)["held"] < progress(expert)["held"]
    assert np.corrcoef(run(small, rows)[:, 1], run(expert, rows)[:, 1])[0, 1] > 0.8
    run(small, *mixed(500))
    assert progress(small)["fits"] > progress(expert)["fits"]


@pytest.mark.parametrize(
    ("features", "classes", "max_bytes"),
    [(6, 2, MIB // 2), (40, 2, 8 * MIB), (4096, 2, 60 * MIB), (4096, 1024, 60 * MIB)],
)
def test_all_that_it_sets_aside_is_within_its_memory(features, classes, max_bytes):
    tracemalloc.start()
    expert = new(features, classes, max_bytes)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert expert.arrays()
    assert held <= max_bytes


@pytest.mark.parametrize(("features", "max_bytes"), [(6, 0), (6, 100_000), (0, 60 * MIB)])
def test_with_too_little_memory_or_no_feature_it_has_no_view(features, max_bytes):
    rows, labels = mixed(300)
    assert np.isnan(run(new(features, max_bytes=max_bytes), rows[:, :features], labels)).all()
