"""The dashboard's file, and its answers in states that are hard to stage with real replicas."""

from collections import Counter
from itertools import product

import pytest

from tests.observability.prometheus import needs_prometheus, run_rule_test
from tests.observability.shipped import (
    DASHBOARD,
    DASHBOARD_FILE,
    PANELS,
    QUERIES,
    ROOT,
    as_grafana_sends,
)


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # Older Grafanas lack that schema.
def test_the_committed_file_is_current():
    from deploy.dashboard.board import render  # The SDK warns on import too.

    assert DASHBOARD_FILE.read_text() == render(), "run `python -m deploy.dashboard`"


def test_panels_fill_the_grid_and_none_overlap():
    rows = [item for item in DASHBOARD["panels"] if item["type"] == "row"]
    places = [item["gridPos"] for item in rows + PANELS]
    cells = Counter(
        cell
        for at in places
        for cell in product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    )
    assert cells == Counter(product(range(24), range(max(at["y"] + at["h"] for at in places))))


def test_every_panel_has_a_title_of_its_own_a_description_and_a_unit():
    assert len({panel["title"] for panel in PANELS}) == len(PANELS)
    for panel in PANELS:
        assert panel["description"], panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]


def test_every_row_is_documented():
    page = (ROOT / "docs/how-to/dashboard.md").read_text()
    for item in DASHBOARD["panels"]:
        assert item["type"] != "row" or f"\n| {item['title']} |" in page


def replica(instance, role="all", leader=0, ready=1, turned="0+60x5", **others):
    """Five minutes of a replica's series. `others` are by metric, without its prefix."""
    labels = f'model="m", job="j", instance="{instance}"'
    series = {
        f'levbag_info{{{labels}, role="{role}"}}': "1x5",
        f"levbag_leader{{{labels}}}": f"{leader}x5",
        f"levbag_ready{{{labels}}}": f"{ready}x5",
        f"levbag_loop_last_turn_timestamp_seconds{{{labels}}}": turned,
    }
    for metric, values in others.items():
        for extra, value in values.items() if isinstance(values, dict) else [("", values)]:
            series[f"levbag_{metric}{{{labels}, {extra}}}"] = value
    return series


def check(folder, series, query, expected):
    """`expected` is the values at the end, by their labels."""
    samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
    expr = as_grafana_sends(QUERIES[query], "m", "2m")
    case = {"expr": expr, "eval_time": "5m", "exp_samples": samples}
    run_rule_test(folder, series, promql_expr_test=[case])


LEARNER = replica("a", "learner", leader=1)
STATES = {
    "a leader and a standby": ("Up", replica("a", leader=1) | replica("b")),
    "two leaders in a takeover": ("Up", replica("a", leader=1) | replica("b", leader=1)),
    "a learner and a scorer": ("Up", LEARNER | replica("b", "scorer", model_age_seconds="5x5")),
    "a scorer without a model": ("No scorer", LEARNER | replica("b", "scorer")),
    "a standby that recovers": ("Degraded", replica("a", leader=1) | replica("b", ready=0)),
    "a stalled standby": ("Degraded", replica("a", leader=1) | replica("b", turned="0x5")),
    "learners only": ("No scorer", LEARNER | replica("b", "learner")),
    "a standby only": ("No leader", replica("b")),
    "a leader without Kafka": ("No leader", replica("a", leader=1, ready=0)),
    "a stalled leader": ("No leader", replica("a", leader=1, turned="0x5")),
    "another model only": ("Down", {'levbag_leader{model="other"}': "1x5"}),
}


@needs_prometheus
@pytest.mark.parametrize("case", STATES)
def test_the_state_is_told_in_a_word(case, tmp_path):
    word, series = STATES[case]
    (panel,) = [panel for panel in PANELS if panel["title"] == "State"]
    (mapping,) = panel["fieldConfig"]["defaults"]["mappings"]
    values = {shown["text"]: int(value) for value, shown in mapping["options"].items()}
    check(tmp_path, series, ("State", "state"), {"{}": values[word]})


@needs_prometheus
@pytest.mark.parametrize("other_leads", [0, 1], ids=["standby", "takeover"])
def test_a_gauge_is_the_leaders_champions_and_is_not_added_up(other_leads, tmp_path):
    accuracy = {'contender="champion"': "0.75x5", 'contender="boosted"': "0.9x5"}
    series = (
        replica("a", leader=1, accuracy_ratio=accuracy)
        | replica("b", leader=other_leads, accuracy_ratio=accuracy)
        | replica("behind", ready=0, accuracy_ratio={'contender="champion"': "0.99x5"})
    )
    check(tmp_path, series, ("Accuracy", "accuracy"), {"{}": 0.75})


@needs_prometheus
@pytest.mark.parametrize(("outcome", "share"), [("failed", 0), ("shed", 0.25), ("refused", 0.5)])
def test_the_shares_of_requests_are_of_all_replicas(outcome, share, tmp_path):
    def replies(*codes):
        return {f'code="{code}"': "0+60x5" for code in codes}

    series = replica("a", requests_total=replies(200, 401)) | replica(
        "b", requests_total=replies(422, 429)
    )
    check(tmp_path, series, ("Requests without a prediction", outcome), {"{}": share})


@needs_prometheus
def test_input_drift_is_that_of_the_replicas_that_predict(tmp_path):
    def scores(value):
        return {'feature="x"': f"{value}x5"}

    series = (
        replica("a", "scorer", predictions_total="0+60x5", feature_drift_ratio=scores(0.25))
        | replica("b", "scorer", predictions_total="0+60x5", feature_drift_ratio=scores(0.5))
        | replica("deposed", predictions_total="900x5", feature_drift_ratio=scores(1))
    )
    check(tmp_path, series, ("Input drift", "{{feature}}"), {'{feature="x"}': 0.375})
