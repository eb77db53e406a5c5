"""`--score-from`, `--budget`, and the other commands that score a backtest."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from levbag.offline.evaluation import FIGURES
from tests.support.payment_history import DAY, HOUR, START, TIMES, payments, write_csv, written


def test_a_count_of_rows_is_not_taken_for_the_time_to_score_from(levbag):
    status, _, said = levbag(
        "evaluate", write_csv("a.csv", payments()), *TIMES, "--score-from", 200
    )
    assert (status, "long before the first event" in said) == (2, True)


def test_compare_and_tune_score_as_evaluate_does(run, levbag):
    expected = run(payments(), *TIMES)[1]
    given = "rows.csv", "--config", "c.yaml", *TIMES, "--json"
    status, out, _ = levbag("compare", *given, "--learner", "levbag", "--plots", "plots")
    assert status == 0
    assert json.loads(out)["results"][0]["mean"]["log_loss"] == expected["log_loss"]
    status, out, _ = levbag("tune", *given, "--trials", 1)
    assert status == 0
    assert json.loads(out)["untuned"]["all"]["log_loss"] == expected["log_loss"]


def test_a_report_draws_and_explains_the_computed_features(run, levbag):
    rows = payments(600)
    run(rows[:300], *TIMES, "--save", "m.levbag")
    write_csv("later.csv", rows[300:])
    stored = "--snapshot", "m.levbag", "--label-time", "known"
    for arguments, warning in (
        (("rows.csv", "--config", "c.yaml", *TIMES), None),
        (("later.csv", *stored), None),
        (("rows.csv", *stored), "the aggregates were computed from the source alone"),
    ):
        status, _, err = levbag("report", *arguments)
        assert status == 0, err
        assert "lacks" not in err
        assert warning in err if warning else "source alone" not in err
        page = Path("report.html").read_text()
        # Once under its plot, and once in the table.
        assert page.count("Share of fraud in the labels for this customer, over about 7d") == 2
        assert "Missing in 100%" not in page


def test_scoring_starts_at_an_events_place_and_agrees_with_scikit_learn(run):
    rows = payments(1000)
    predictions, summary, _ = run(rows, *TIMES, "--score-from", "60%", "--budget", "10%")
    assert (summary["learned"], summary["scored"], summary["label"]) == (1000, 400, "label")
    is_fraud = np.array([row["label"] == "fraud" for row in rows[600:]])
    scores = np.array([one["probabilities"]["fraud"] for one in predictions[600:]])
    assert summary["average_precision"] == pytest.approx(average_precision_score(is_fraud, scores))
    assert summary["roc_auc"] == pytest.approx(roc_auc_score(is_fraud, scores))

    budget = summary["budget"]
    is_flagged = scores >= budget["threshold"]
    assert budget["flagged"] == is_flagged.sum() <= 40 < (scores >= scores[~is_flagged].max()).sum()
    assert budget["precision"] == pytest.approx(is_fraud[is_flagged].mean())
    assert budget["recall"] == pytest.approx(is_flagged[is_fraud].mean())
    by_time = run(rows, *TIMES, "--score-from", written(rows[600]["time"]), "--budget", "10%")[1]
    assert (by_time["log_loss"], by_time["budget"]) == (summary["log_loss"], budget)


def test_a_share_and_a_budget_need_no_times_and_equal_scores_go_together(levbag):
    def evaluate(*flags):
        return json.loads(levbag("evaluate", "SEA(50)", "--limit", 300, "--json", *flags)[1])

    whole, from_start = evaluate(), evaluate("--score-from", "0%")
    assert [from_start[key] for key in FIGURES] == pytest.approx([whole[key] for key in FIGURES])
    assert evaluate("--score-from", "29%", "--delay", 20)["scored"] == 213

    # Each day's events are served by the same model, and have the same features.
    rows = [{"t": START + at // 50 * DAY, "x": 1, "label": at % 5 == 0} for at in range(100)]
    flags = write_csv("ties.csv", rows), "--time", "t", "--label-time", "t", "--budget"
    assert "no threshold flags so few" in levbag("evaluate", *flags, "49%")[1]
    assert "50 events flagged as True (50.00%)" in levbag("evaluate", *flags, "60%")[1]


def test_the_json_has_the_notes(run):
    _, summary, said = run(payments(20)[::-1], *TIMES)
    assert "sorted by time" in summary["notes"][0]
    assert [f"Note: {note}." for note in summary["notes"]] == said.splitlines()


def test_a_generators_own_times_serve_to_score_from(levbag):
    flags = "--members", 1, "--score-from", "2020-01-03", "--json"
    summary = json.loads(levbag("evaluate", "PAYMENTS(4)", *flags)[1])
    assert 0 < summary["scored"] < summary["learned"] / 2


@pytest.mark.parametrize("start", ["75%", written(START + 300 * HOUR)])
def test_compare_scores_from_where_evaluate_does(run, levbag, start):
    alone = run(payments(), *TIMES, "--score-from", start)[1]
    flags = "--config", "c.yaml", "--learner", "levbag", "--score-from", start, "--json"
    [result] = json.loads(levbag("compare", "rows.csv", *TIMES, *flags)[1])["results"]
    assert result["runs"][0]["scored"] == 100
    assert result["mean"]["log_loss"] == alone["log_loss"]
