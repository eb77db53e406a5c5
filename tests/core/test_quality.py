"""Quality measures against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from levbag_core import archive
from levbag_core.evaluation.quality import Quality


def served(count, rates, seed=1):
    """Labels, and probabilities that know something of them and often tie."""
    random = np.random.default_rng(seed)
    truth = random.choice(len(rates), count, p=rates)
    votes = random.integers(1, 30, (count, len(rates))) + 12 * np.eye(len(rates))[truth]
    return truth, votes / votes.sum(axis=1, keepdims=True)


def feed(quality, truth, probabilities):
    quality.update(truth, probabilities.argmax(axis=1), probabilities[range(len(truth)), truth])
    return quality


@pytest.mark.parametrize("rates", [(0.9, 0.1), (0.2, 0.8), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize(("window", "count"), [(None, 900), (None, 20_000), (700, 2000), (700, 90)])
def test_figures_match_scikit_learn(rates, window, count):
    truth, probabilities = served(count, rates)
    summary = feed(Quality(window), truth, probabilities).summary()
    last = slice(-(window or count), None)
    repeats = (truth == np.r_[-1, truth[:-1]])[last].mean()
    truth, probabilities = truth[last], probabilities[last]
    predicted = probabilities.argmax(axis=1)
    accuracy, majority = (truth == predicted).mean(), np.bincount(truth).max() / len(truth)

    assert summary.count == len(truth)
    assert summary.accuracy == pytest.approx(accuracy)
    assert summary.kappa == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    assert summary.kappa_majority == pytest.approx((accuracy - majority) / (1 - majority))
    assert summary.kappa_temporal == pytest.approx((accuracy - repeats) / (1 - repeats))
    assert summary.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert summary.recall == pytest.approx(metrics.recall_score(truth, predicted, average=None))
    precision = metrics.precision_score(truth, predicted, average=None)
    assert summary.precision == pytest.approx(precision)
    if len(rates) > 2:
        assert summary.roc_auc is summary.average_precision is None
        return
    rare, tolerance = np.argmin(rates), 1e-3 if count > 8192 else 1e-9
    ranking = truth == rare, probabilities[:, rare]
    assert summary.roc_auc == pytest.approx(metrics.roc_auc_score(*ranking), abs=tolerance)
    expected = metrics.average_precision_score(*ranking)
    assert summary.average_precision == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("window", [None, 1, 1000])
@pytest.mark.parametrize("size", [97, 4096])
def test_batch_cuts_and_restores_change_nothing(window, size):
    truth, probabilities = served(20_000, (0.5, 0.3, 0.2))
    truth[:9000] %= 2
    probabilities[:9000, 2] = 0
    whole, cut = feed(Quality(window), truth, probabilities), Quality(window)
    for start in range(0, len(truth), size):
        feed(cut, truth[start : start + size], probabilities[start : start + size])
        cut = Quality.restore(archive.unpack(b"".join(archive.pack(cut.export()))))
    assert cut.summary() == whole.summary()
    assert b"".join(archive.pack(cut.export())) == b"".join(archive.pack(whole.export()))


def test_undefined_figures_are_none():
    quality = Quality(10)
    assert set(map(repr, vars(quality.summary()).values())) == {"0", "None", "[]"}
    quality.update([1, 1], [1, 1], [1.0, 1.0])
    summary = quality.summary()
    assert (summary.kappa, summary.kappa_majority, summary.roc_auc) == (None, None, None)
    assert summary.precision == summary.recall == [None, 1.0]


def test_no_prediction_counts_as_wrong_and_a_sure_mistake_has_a_finite_loss():
    quality = Quality(None)
    quality.update([0, 0, 0, 0], [-1, 0, 0, 1], [0.0, 1.0, 1.0, 0.0])
    summary = quality.summary()
    assert (summary.accuracy, summary.precision, summary.recall) == (0.5, [1.0, 0], [0.5, None])
    assert summary.log_loss == pytest.approx(-np.log(1e-4) / 3)


@pytest.mark.parametrize("window", [None, 1000])
@pytest.mark.parametrize("probability", [0.0, 1e-10])
def test_the_first_example_of_a_class_cannot_swamp_the_log_loss(window, probability):
    truth, probabilities = served(300, (0.7, 0.3))
    quality = feed(Quality(window), truth, probabilities)
    before = quality.summary().log_loss
    quality.update([2], [0], [probability])
    assert 0 < quality.summary().log_loss - before < 0.03


@pytest.mark.parametrize("batch", [([0], [0, 1], [1]), ([-1], [0], [1]), ([0], [0], [np.nan])])
def test_a_bad_batch_is_refused(batch):
    with pytest.raises(ValueError, match=r"one length|finite probability"):
        Quality(None).update(*batch)


def test_examples_with_no_answer_are_wrong_but_have_no_probability_to_judge():
    answered, after_silence = Quality(None), Quality(None)
    after_silence.update([0, 1] * 50, [-1] * 100, [0.0] * 100)
    alone, after = (
        feed(each, *served(900, (0.9, 0.1))).summary() for each in (answered, after_silence)
    )
    assert after.accuracy == pytest.approx(0.9 * alone.accuracy)
    for figure in ("log_loss", "roc_auc", "average_precision"):
        assert getattr(after, figure) == getattr(alone, figure)
