"""The alerts as the chart installs them."""

import yaml

from tests.deploy.shapes import LEAST
from tests.observability.prometheus import needs_prometheus, run_rule_test
from tests.support.helm import CHART


def shipped_groups():
    return yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())["groups"]


def rendered_groups(helm, **values):
    objects = helm.render(LEAST, {"prometheusRule": {"enabled": True, **values}}, namespace="risk")
    return objects["PrometheusRule/fraud-levbag"]["spec"]["groups"]


def by_name(groups):
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def test_the_alerts_are_narrowed_to_the_releases_model_and_have_its_namespace(helm):
    expected = shipped_groups()
    for rule in by_name(expected).values():
        assert 'model=~".+"' in rule["expr"]
        rule["expr"] = rule["expr"].replace('model=~".+"', 'model="fraud"')
        rule["labels"]["namespace"] = "risk"
        rule["annotations"]["runbook_url"] = rule["annotations"]["runbook"]

    assert rendered_groups(helm) == expected


def test_each_alert_links_to_its_entry_in_the_users_runbook(helm):
    alerts = by_name(rendered_groups(helm, runbookUrl="https://git.example/runbook.md?at=main"))

    assert alerts.keys() == by_name(shipped_groups()).keys()
    for name, rule in alerts.items():
        links = rule["annotations"]
        assert links["runbook_url"] == f"https://git.example/runbook.md?at=main#{name.lower()}"
        assert links["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_an_alert_can_be_turned_off_and_so_can_a_whole_group(helm):
    *kept, last = shipped_groups()
    off = {"LevbagNoScorer", *by_name([last])}
    alerts = {name: {"enabled": False} for name in off} | {"LevbagNoLeader": {"enabled": True}}

    groups = rendered_groups(helm, alerts=alerts)

    assert [group["name"] for group in groups] == [group["name"] for group in kept]
    assert by_name(groups).keys() == by_name(kept).keys() - off


@needs_prometheus
def test_an_alert_fires_with_the_labels_that_the_values_give_it(helm, tmp_path):
    alerts = by_name(
        rendered_groups(
            helm,
            alertLabels={"team": "risk", "tier": "1"},
            alerts={"LevbagNoLeader": {"labels": {"severity": "warning", "team": "kafka"}}},
        )
    )
    common = {"namespace": "risk", "tier": "1"}
    assert alerts["LevbagNoScorer"]["labels"] == common | {"severity": "critical", "team": "risk"}

    rule = alerts["LevbagNoLeader"] | {"annotations": {}}
    series = {'levbag_leader{model="fraud"}': "0x10", 'levbag_ready{model="fraud"}': "1x10"}
    labels = common | {"model": "fraud", "severity": "warning", "team": "kafka"}
    fires = {"eval_time": "10m", "alertname": rule["alert"], "exp_alerts": [{"exp_labels": labels}]}
    run_rule_test(tmp_path, series, [rule], "1m", alert_rule_test=[fires])
