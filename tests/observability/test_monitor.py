import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from levbag.config.observability import LogConfig
from levbag.observability import logs
from levbag.observability.monitor import ChallengerView, ModelView, Monitor
from levbag_core.evaluation.quality import Quality

AWKWARD = 'a "b"\n<script>\\\x1b[31m'


def samples(monitor, name):
    families = text_string_to_metric_families(generate_latest(monitor.metrics.registry).decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


def view(classes, truth, predicted):
    quality = Quality(10)
    quality.update(np.array(truth, np.int32), np.array(predicted, np.int32), np.ones(len(truth)))
    return ModelView("levbag", 1, len(truth), 0, 1, 2, {}, classes, quality.summary())


def test_class_names_stay_text_and_undefined_figures_are_absent():
    monitor = Monitor("m")
    monitor.show_model(view([AWKWARD, "b"], [0, 0, 1], [0, 0, 0]))
    recall = {s.labels["class"]: s.value for s in samples(monitor, "levbag_recall_ratio")}
    assert recall == {AWKWARD: 1.0, "b": 0.0}
    assert [s.labels["class"] for s in samples(monitor, "levbag_precision_ratio")] == [AWKWARD]
    monitor.show_model(view([], [], []))
    assert samples(monitor, "levbag_recall_ratio") == []
    assert samples(monitor, "levbag_accuracy_ratio") == []


def test_only_the_most_drifted_features_have_series():
    monitor = Monitor("m")
    scores = {f"f{index}": index / 1000 for index in range(500)} | {AWKWARD: 1.0}
    monitor.metrics.feature_drift.source = lambda: scores
    shown = [s.labels["feature"] for s in samples(monitor, "levbag_feature_drift_ratio")]
    assert shown == [AWKWARD, *(f"f{index}" for index in range(499, 480, -1))]


def test_the_latency_histogram_is_cumulative_with_inclusive_bounds():
    monitor = Monitor("m")
    monitor.metrics.latency.observe(np.array([0.01, 0.02, 1e6]))
    buckets = samples(monitor, "levbag_prediction_latency_seconds_bucket")
    counts = {sample.labels["le"]: sample.value for sample in buckets}
    assert (counts["0.01"], counts["0.025"], counts["3600.0"], counts["+Inf"]) == (1, 2, 2, 3)


@pytest.fixture
def logger(monkeypatch):
    logger = logging.getLogger("levbag")
    for attribute in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, attribute, getattr(logger, attribute))
    return logger


@pytest.mark.parametrize("format", ["json", "text"])
def test_a_log_entry_is_one_printable_line_without_secrets(logger, capsys, format):
    logs.configure(LogConfig(format=format), "m", ["hunter2"])
    logger.warning(f"{AWKWARD} hunter2", extra={"cause": f"hunter2 {AWKWARD}"})
    line = capsys.readouterr().err.removesuffix("\n")
    assert line.isprintable()
    assert "hunter2" not in line
    if format == "json":
        assert json.loads(line)["message"] == f"{AWKWARD} [redacted]"


def test_the_throttle_lets_each_kind_through_once_a_period():
    times = iter([0, 1, 2, 11])
    throttle = logs.Throttle(10, lambda: next(times))
    assert [throttle.allows(kind) for kind in "aaba"] == [True, False, True, True]


def test_the_status_ranks_a_bounded_number_of_features_and_none_without_a_share():
    monitor = Monitor("m")
    monitor.show_ranking({f"f{index}": 0.002 for index in range(500)})
    assert len(monitor.status()["ranking"]) == 20
    monitor.show_ranking({AWKWARD: 1.0, "idle": 0.0})
    assert monitor.status()["ranking"] == [{"feature": AWKWARD, "share": 1.0}]


def test_a_challenger_that_has_gone_leaves_no_gauge():
    monitor, champion = Monitor("m"), view(["a"], [0], [0])
    rival = ChallengerView(champion, 1, {"accuracy": (0.5, None)})
    monitor.show_model(replace(champion, challengers={"rival": rival}))
    contenders = {s.labels["contender"] for s in samples(monitor, "levbag_accuracy_ratio")}
    assert contenders == {"champion", "rival"}
    assert [s.value for s in samples(monitor, "levbag_challenger_difference")] == [0.5]
    assert samples(monitor, "levbag_challenger_difference_margin") == []
    monitor.show_model(champion)
    assert b"rival" not in generate_latest(monitor.metrics.registry)
