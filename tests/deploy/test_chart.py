"""What the chart renders, and that it agrees with the rest of the project."""

import json
import re
import tomllib

import jsonschema
import pytest
import yaml

from deploy import values_schema
from levbag.config.loading import load_config
from tests.deploy.shapes import EXTRAS, LEAST, SCORERS, SHAPES, pod_templates
from tests.support.data import CHECKOUT
from tests.support.helm import CHART


@pytest.fixture(scope="module")
def scaled_out(helm):
    return helm.render(*SHAPES["scale-out"], {"config": {"topics": {"events": ["web", "shop"]}}})


@pytest.mark.parametrize("shape", ["no values", *SHAPES])
def test_the_chart_passes_strict_lint(helm, shape):
    done = helm.run("lint", "--strict", CHART, values=SHAPES.get(shape, ()))

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("kubernetes", "standbys", "together"),
    [
        ("1.34.9", 2, None),
        ("1.35.0", 0, 1),
        ("1.35.0", 1, 1),
        ("v1.35.3-gke.100", 2, 2),
        ("v1.35.4-eks-1", 2, None),
    ],
)
def test_an_update_does_not_wait_for_an_old_standby_that_has_stopped(
    helm, kubernetes, standbys, together
):
    only = "--show-only", "templates/statefulset.yaml", "--kube-version", kubernetes
    values = *SHAPES["standbys"], {"learner": {"standbys": standbys}}
    spec = yaml.safe_load(helm.run("template", CHART, *only, values=values).stdout)["spec"]

    assert spec["podManagementPolicy"] == "Parallel"
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": together}}
    assert spec.get("updateStrategy") == (together and rolling)


def test_the_values_schema_is_current():
    is_current = values_schema.SCHEMA_FILE.read_text() == values_schema.render()

    assert is_current, "run `make schema`"


def test_the_schema_takes_the_configs_in_the_docs():
    schema = values_schema.values_schema()
    pages = "".join(page.read_text() for page in (CHECKOUT / "docs").rglob("*.md"))
    sections = "name|kafka|topics|input|model|late_labels|snapshots"
    examples = re.findall(rf"```yaml\n( *(?:{sections}):.*?)```", pages, re.DOTALL)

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


@pytest.mark.parametrize(
    ("written", "metadata", "for_keda"),
    [
        ("kafka:9092", {}, "kafka.risk.svc:9092"),
        ("a:1, b,SSL://c:3", {}, "a.risk.svc:1,b.risk.svc:9092,c.risk.svc:3"),
        (["a:1", "b.other:2"], {}, "a.risk.svc:1,b.other:2"),
        ("k.example:1,192.0.2.1:2,[2001:db8::1]:3", {}, "k.example:1,192.0.2.1:2,[2001:db8::1]:3"),
        ("kafka:9092", {"bootstrapServers": "elsewhere:1"}, "elsewhere:1"),
    ],
)
def test_keda_can_find_the_broker_from_its_own_namespace(helm, written, metadata, for_keda):
    values = {
        "config": {"kafka": {"bootstrap.servers": written}},
        "scorers": {"autoscaling": {"kind": "keda", "keda": {"metadata": metadata}}},
    }

    objects = helm.render(LEAST, SCORERS, values, namespace="risk")

    (trigger,) = objects["ScaledObject/fraud-levbag-scorer"]["spec"]["triggers"]
    assert trigger["metadata"]["bootstrapServers"] == for_keda
    config = yaml.safe_load(objects["ConfigMap/fraud-levbag-scorer"]["data"]["levbag.yaml"])
    assert config["kafka"]["bootstrap.servers"] == written


def test_the_number_of_scorers_is_left_to_an_autoscaler(helm, scaled_out):
    assert "replicas" not in scaled_out["Deployment/fraud-levbag-scorer"]["spec"]
    assert helm.render(LEAST, SCORERS)["Deployment/fraud-levbag-scorer"]["spec"]["replicas"] == 2


def test_common_labels_are_on_every_object_and_pod(helm, scaled_out):
    own = {"learner": {"podLabels": {"team": "ml"}}, "dashboard": {"labels": {"team": ""}}}
    objects = helm.render(*SHAPES["scale-out"], EXTRAS, own)

    everything = objects | pod_templates(objects)
    labels = {name: each["metadata"]["labels"] for name, each in everything.items()}
    assert {each["example.org/cost-center"] for each in labels.values()} == {"007"}
    assert {name: each["team"] for name, each in labels.items() if each["team"] != "risk"} == {
        "ConfigMap/fraud-levbag": "",
        **dict.fromkeys(["learner", "test", "Pod/fraud-levbag-test"], "ml"),
    }
    for name, each in objects.items():
        for fixed in ("selector", "podSelector", "volumeClaimTemplates"):
            assert each.get("spec", {}).get(fixed) == scaled_out[name].get("spec", {}).get(fixed)


def test_every_pod_gets_the_extra_volumes_and_init_containers(helm):
    uses_the_volume = {"config": {"kafka": {"ssl.ca.location": "/etc/secrets/ca/ca.crt"}}}
    as_root = {"name": "chown", "image": "tools", "securityContext": {"runAsUser": 0}}
    both = {"initContainers": [*EXTRAS["initContainers"], as_root]}

    pods = pod_templates(helm.render(LEAST, SCORERS, EXTRAS, uses_the_volume, both))

    assert pods.keys() == {"learner", "scorer", "test"}
    for spec in (pod["spec"] for pod in pods.values()):
        assert EXTRAS["extraVolumes"][0] in spec["volumes"]
        assert EXTRAS["extraVolumeMounts"][0] in spec["containers"][0]["volumeMounts"]
        assert EXTRAS["initContainers"][0].items() < spec["initContainers"][0].items()
        assert spec["initContainers"][1] == as_root


def test_the_test_pod_has_the_learners_cloud_identity_and_is_not_taken_for_a_learner(helm):
    labels = {"azure.workload.identity/use": "true", "app.kubernetes.io/component": "learner"}

    pods = pod_templates(helm.render(LEAST, {"learner": {"podLabels": labels}}))

    test = pods["test"]
    assert test["metadata"]["labels"]["azure.workload.identity/use"] == "true"
    assert test["spec"]["serviceAccountName"] == pods["learner"]["spec"]["serviceAccountName"]


def test_the_dashboard_is_passed_on_unchanged(scaled_out):
    rendered = scaled_out["ConfigMap/fraud-levbag"]["data"]["levbag.json"]

    assert json.loads(rendered) == json.loads((CHART / "files" / "dashboard.json").read_text())
