"""What the chart renders, and that it agrees with the rest of the project."""

import json
import re
import tomllib

import jsonschema
import pytest
import yaml

from deploy import values_schema
from levbag.config.loading import load_config
from tests.deploy.shapes import LEAST, SCORERS, SHAPES, pod_templates
from tests.support.data import CHECKOUT
from tests.support.helm import CHART


@pytest.fixture(scope="module")
def scaled_out(helm):
    return helm.render(*SHAPES["scale-out"], {"config": {"topics": {"events": ["web", "shop"]}}})


@pytest.mark.parametrize("shape", ["no values", *SHAPES])
def test_the_chart_passes_strict_lint(helm, shape):
    done = helm.run("lint", "--strict", CHART, values=SHAPES.get(shape, ()))

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_values_schema_is_current():
    is_current = values_schema.SCHEMA_FILE.read_text() == values_schema.render()

    assert is_current, "run `make schema`"


def test_the_schema_takes_the_configs_in_the_docs():
    schema = values_schema.values_schema()
    pages = "".join(page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))
    sections = "name|kafka|topics|input|model|late_labels|snapshots"
    examples = re.findall(rf"```yaml\n((?:{sections}):.*?)```", pages, re.DOTALL)

    assert len(examples) > 3
    for example in map(yaml.safe_load, examples):
        for the_charts_own in ("role", "state_dir", "http"):
            example.pop(the_charts_own, None)
        jsonschema.Draft7Validator(schema).validate({"config": example})


def test_the_chart_has_the_projects_version():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]

    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_settings_reach_the_service_as_they_were_written(helm, tmp_path):
    written = {
        "input": {"id": None, "missing": [-999, "n/a"], "ignore": "{{ .Values }}"},
        "model": {"seed": 123456789012, "max_memory": 100_000_000, "split_confidence": 1e-7},
        "metrics": {"window": 1_000_000},
        "snapshots": {"every": "1m30s"},
    }
    objects = helm.render(LEAST, {"config": written}, release="007")
    file = tmp_path / "levbag.yaml"
    file.write_text(objects["ConfigMap/levbag-007-learner"]["data"]["levbag.yaml"])

    config = load_config(file)

    assert (config.name, config.role, config.input.id) == ("007", "all", None)
    assert (config.input.missing, config.input.ignore) == (["-999", "n/a"], ["{{ .Values }}"])
    assert (config.model.seed, config.model.memory_bytes) == (123456789012, 100_000_000)
    assert (config.model.split_confidence, config.metrics.window) == (1e-7, 1_000_000)
    assert config.snapshots.every == 90


def test_each_selector_finds_its_own_pods_and_no_others(scaled_out):
    labels = {name: pod["metadata"]["labels"] for name, pod in pod_templates(scaled_out).items()}

    def selected(selector):
        wanted = selector.get("matchLabels", selector).items()
        return {name for name in labels if wanted <= labels[name].items()}

    monitored = scaled_out["ServiceMonitor/fraud-levbag"]["spec"]["selector"]["matchLabels"]
    for component in ("learner", "scorer"):
        service = scaled_out[f"Service/fraud-levbag-{component}"]
        budget = scaled_out[f"PodDisruptionBudget/fraud-levbag-{component}"]
        assert selected(service["spec"]["selector"]) == {component}
        assert selected(budget["spec"]["selector"]) == {component}
        assert monitored.items() <= service["metadata"]["labels"].items()
    policy = scaled_out["NetworkPolicy/fraud-levbag"]["spec"]
    assert selected(policy["podSelector"]) == {"learner", "scorer", "test"}
    assert selected(policy["ingress"][0]["from"][0]["podSelector"]) == {"test"}


def test_keda_watches_the_scorers_group_on_each_events_topic(scaled_out):
    triggers = scaled_out["ScaledObject/fraud-levbag-scorer"]["spec"]["triggers"]

    watched = [(each["metadata"]["consumerGroup"], each["metadata"]["topic"]) for each in triggers]
    assert watched == [("fraud", "web"), ("fraud", "shop")]


def test_the_number_of_scorers_is_left_to_an_autoscaler(helm, scaled_out):
    assert "replicas" not in scaled_out["Deployment/fraud-levbag-scorer"]["spec"]
    assert helm.render(LEAST, SCORERS)["Deployment/fraud-levbag-scorer"]["spec"]["replicas"] == 2


def test_the_alerts_are_narrowed_to_the_releases_model(scaled_out):
    groups = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        assert 'model=~".+"' in rule["expr"]
        rule["expr"] = rule["expr"].replace('model=~".+"', 'model="fraud"')

    assert scaled_out["PrometheusRule/fraud-levbag"]["spec"] == {"groups": groups}


def test_the_dashboard_is_passed_on_unchanged(scaled_out):
    rendered = scaled_out["ConfigMap/fraud-levbag"]["data"]["levbag.json"]

    assert json.loads(rendered) == json.loads((CHART / "files" / "dashboard.json").read_text())
