"""Runs the cases in `alerts/` through `promtool test rules`.

A case gives series in promtool's notation, with a sample and an evaluation `every` minute unless it
says otherwise. A selector is short for one with `levbag_`, `model="m"` and `instance="a"`, and
`champion` for that contender. The alert `fires` at that time, with these `labels` beside the
model, or is `silent` from the start until then.
"""

import re
from pathlib import Path

import pytest
import yaml

from tests.observability.prometheus import needs_prometheus, promtool, run_rule_test
from tests.observability.shipped import ALERTS, ALERTS_FILE, ROOT


class Loader(yaml.SafeLoader):
    """To promtool `0x9` is ten zeros, and no hexadecimal number."""


Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_scalar)

CASES = [
    pytest.param(alert, case, id=f"{alert}: {name}")
    for file in sorted((Path(__file__).parent / "alerts").glob("*.yaml"))
    for alert, cases in yaml.load(file.read_text(), Loader).items()
    for name, case in cases.items()
]


def in_full(selector):
    name, _, matchers = selector.partition(" ")
    labels = {"model": "m", "job": "j", "instance": "a"}
    labels |= (
        pair.split("=") for pair in matchers.replace("champion", "contender=champion").split()
    )
    return f"levbag_{name}{{" + ", ".join(f'{k}="{v}"' for k, v in labels.items()) + "}"


def firing(rule, case):
    labels = {"model": "m"} | case.get("labels", {}) | rule["labels"]
    annotations = {
        key: re.sub(r"\{\{ \$labels\.(\w+) }}", lambda match: labels[match[1]], text)
        for key, text in rule["annotations"].items()
    }
    present = {key: value for key, value in labels.items() if value}
    alerts = [{"exp_labels": present, "exp_annotations": annotations}]
    test = {"eval_time": case["fires"], "alertname": rule["alert"], "exp_alerts": alerts}
    return {"alert_rule_test": [test]}


def silent(case):
    ever = f'count_over_time(ALERTS{{alertstate="firing"}}[{case["silent"]}])'
    return {"promql_expr_test": [{"expr": ever, "eval_time": case["silent"], "exp_samples": []}]}


@needs_prometheus
@pytest.mark.parametrize(("alert", "case"), CASES)
def test_alert(alert, case, tmp_path):
    rule = ALERTS[alert]
    if case.get("narrowed"):  # as the chart does
        rule = rule | {"expr": rule["expr"].replace('model=~".+"', 'model="m"')}
    series = {in_full(selector): values for selector, values in case["series"].items()}
    checks = firing(rule, case) if "fires" in case else silent(case)
    run_rule_test(tmp_path, series, [rule], case.get("every", "1m"), **checks)


@needs_prometheus
def test_promtool_accepts_the_file():
    assert f"{len(ALERTS)} rules found" in promtool("check", "rules", "--lint-fatal", ALERTS_FILE)


@pytest.mark.parametrize("kind", ["fires", "silent"])
def test_every_alert_has_a_case(kind):
    assert {alert for alert, case in (param.values for param in CASES) if kind in case} == set(
        ALERTS
    )


def test_every_alert_has_its_entry_in_the_runbook():
    runbook = (ROOT / "docs/runbook.md").read_text()
    entries = re.findall(r"^### (\w+)\n\n\*\*(\w+)\.\*\*", runbook, re.MULTILINE)
    assert entries == [(name, rule["labels"]["severity"].title()) for name, rule in ALERTS.items()]
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
