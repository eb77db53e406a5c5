"""The numbers behind `levbag report`, against SciPy's and scikit-learn's."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from levbag.offline.analysis.recording import recorded
from levbag.offline.analysis.trials import Backtest
from levbag.offline.report.findings import of_source
from levbag.offline.report.inputs import FeatureStatistics
from levbag.offline.report.sampling import RowSample
from levbag.offline.report.scores import Scores
from levbag.offline.source import open_source
from levbag_core.encoding.table import Table
from levbag_core.evaluation.totals import Scored
from levbag_core.settings import Settings


def test_each_class_is_scored_over_all_rows_though_it_comes_late():
    random = np.random.default_rng(1)
    given = random.dirichlet([1, 1, 1], 6000)
    given[:1000] = np.pad(random.dirichlet([1, 1], 1000), ((0, 0), (0, 1)))
    truth = (random.random((6000, 1)) > given.cumsum(axis=1)).sum(axis=1)
    weights, scores = random.uniform(0, 2, 6000), Scores()
    for part, classes in ((slice(1000), 2), (slice(1000, None), 3)):
        own = given[np.arange(6000), truth]
        scored = Scored(truth[part], given[part].argmax(axis=1), own[part])
        scores.add(scored, weights[part], given[part, :classes])

    matrix = [[scores.confusion[row, column] for column in range(3)] for row in range(3)]
    assert matrix == confusion_matrix(truth, given.argmax(axis=1)).tolist()
    for label in range(3):
        curves, pair = scores.curves(label), (truth == label, given[:, label])
        assert curves.roc_auc == pytest.approx(roc_auc_score(*pair), abs=1e-3)
        assert curves.roc_auc == pytest.approx(np.trapezoid(curves.recall, curves.false_rate))
        assert curves.average_precision == pytest.approx(average_precision_score(*pair), abs=5e-3)
        bands = scores.reliability(label)
        assert np.mean((bands.low <= bands.promised) & (bands.promised <= bands.high)) > 0.75
    expected = [np.average(values, weights=weights) for values in (given[:, 0], truth == 0)]
    assert scores.mean_and_rate(0) == pytest.approx(expected)


def test_a_bounded_sample_keeps_a_rare_class_and_stands_for_the_whole_stream():
    random, sample = np.random.default_rng(1), RowSample(1, most_rows=2000)
    is_rare = random.random(20_000) < 0.02
    x, y = random.normal(size=(2, 20_000)) + 5 * is_rare
    at = np.arange(20_000.0)
    numbers = np.column_stack([x, y, at, np.where(is_rare, at, np.nan)])
    table = Table.from_matrices(("x", "y", "at", "rare"), numbers, (), [])
    for rows in np.split(np.arange(20_000), 8):
        sample.add(is_rare[rows].astype(np.int32), table.take(rows))

    common = [features["at"] for label, _, features in sample.rows() if label == 0]
    assert (len(sample), len(common)) == (2000, 2000 - is_rare.sum())
    assert np.mean(common) == pytest.approx(10_000, rel=0.05)
    inputs = FeatureStatistics(sample, dict.fromkeys(["x", "y", "rare"], "number"))
    # Unweighted, the sample's own correlation would be near 0.5.
    assert inputs.correlations(2).matrix[0, 1] == pytest.approx(spearmanr(x, y)[0], abs=0.06)
    assert inputs.missing("rare") == pytest.approx(1 - is_rare.mean())
    edges, shares = inputs.spread("x", [[0], [1]])
    assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx([0, 5], abs=0.2)


def test_wide_rows_are_bounded_by_their_bytes():
    sample = RowSample(1, most_bytes=10_000)
    sample.add(np.arange(500) % 3, Table.from_rows([{"text": "x" * 989}] * 500))
    assert len(sample) == 10


def findings_on(path, columns, labels, delay=None, **settings):
    header = ",".join([*(f"x{n}" for n in range(columns.shape[1])), "label"])
    np.savetxt(path, np.column_stack([columns, labels]), "%.4g", ",", header=header, comments="")
    backtest = Backtest(delay=delay, follow=lambda items, *_: items)
    with open_source(str(path)) as source, recorded(source, backtest.follow) as recording:
        return of_source(recording, Settings(**settings), backtest)


def test_a_model_that_learns_noise_by_heart_is_found_out(tmp_path):
    random = np.random.default_rng(1)
    noise = random.normal(size=(600, 60)), random.integers(2, size=600)
    check = findings_on(tmp_path / "noise.csv", *noise, members=3).overtraining
    assert (check.is_found, check.learned.count, check.held_out.count) == (True, 400, 200)
    assert check.learned.roc_auc > check.held_out.roc_auc + 0.1


def test_a_drift_is_in_the_learning_curve_and_is_not_taken_for_overtraining(tmp_path):
    random = np.random.default_rng(1)
    x = random.normal(size=(12_000, 1))
    labels = (x[:, 0] + random.normal(0, 0.3, 12_000) > 0) != (np.arange(12_000) >= 9000)
    findings = findings_on(tmp_path / "drift.csv", x, labels, members=3)
    assert (findings.overtraining.is_found, len(findings.overtraining.tests)) == (False, 2)
    rows, _, correct, _, drifts = np.array(findings.curve).T
    assert 9000 < rows[1:][np.diff(correct).argmin()] <= 9200
    assert drifts[rows == 9600] > drifts[rows == 9000]
    assert (rows[-1], correct[-1]) == (12_000, findings.learner.tally.correct)


def test_under_a_delay_the_curve_has_each_event_at_its_own_row(tmp_path):
    x = np.random.default_rng(1).normal(size=(1000, 1))
    findings = findings_on(tmp_path / "late.csv", x, x[:, 0] > 0, delay=400, members=1)
    rows, scored, correct, _, _ = np.array(findings.curve).T
    assert scored.tolist() == rows.tolist()
    assert (correct[rows == 400], correct[rows == 420] > 0) == (0, True)
    assert "401 events were predicted before the first label" in findings.warnings[0]
