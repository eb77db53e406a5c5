"""The chart on a real API server, in namespaces at the restricted Pod Security level."""

import pytest

from tests.deploy.shapes import EXTRAS, LEAST, SHAPES, pod_templates
from tests.support.helm import CHART
from tests.support.kubernetes import ApiServer, Etcd
from tests.upgrade.release import export

OPERATORS_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}


def stand_in_definition(kind, api):
    """It takes any content: the operators' own schemas aren't here."""
    group, version = api.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(need, helm, tmp_path_factory):
    need("etcd"), need("kube-apiserver")
    folder = tmp_path_factory.mktemp("cluster")
    with Etcd(folder) as etcd, ApiServer(folder, etcd) as server:
        for kind, api in OPERATORS_KINDS.items():
            definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            server.create(definitions, stand_in_definition(kind, api))
        helm.kubeconfig.write_text(server.kubeconfig)
        yield server


def restricted_namespace(cluster, name):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    cluster.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    return name


def deploy(helm, verb, namespace, *values, release="fraud", chart=CHART, flags=()):
    done = helm.run(verb, release, chart, "--namespace", namespace, *flags, values=values)
    assert (done.returncode, done.stderr) == (0, "")  # Warnings go to stderr.
    return done.stdout


def workloads(cluster, namespace):
    return {
        each["metadata"]["name"]: each["spec"]
        for kind in ("statefulsets", "deployments")
        for each in cluster.get(f"/apis/apps/v1/namespaces/{namespace}/{kind}")["items"]
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_installs_and_a_changed_config_rolls_its_pods(helm, cluster, shape):
    namespace = restricted_namespace(cluster, shape)
    deploy(helm, "install", namespace, *SHAPES[shape])
    before = workloads(cluster, namespace)

    deploy(helm, "upgrade", namespace, *SHAPES[shape], {"config": {"log": {"level": "debug"}}})

    after = workloads(cluster, namespace)
    assert before.keys() == after.keys() >= {"fraud-levbag-learner"}
    assert all(after[name]["template"] != before[name]["template"] for name in before)
    # No controller is here to make the pods, and only pods are held to the enforced level.
    for pod in pod_templates(helm.render(*SHAPES[shape])).values():
        cluster.create(
            f"/api/v1/namespaces/{namespace}/pods?dryRun=All&fieldValidation=Strict",
            {"metadata": {"name": "pod"}, "spec": pod["spec"]},
        )


def test_a_release_can_scale_out_and_back(helm, cluster):
    namespace = restricted_namespace(cluster, "changing")
    release = "a.release-with-the-longest-name-that-helm-will-accept"
    notes = deploy(helm, "install", namespace, LEAST, release=release)
    alone = workloads(cluster, namespace)
    (learner,) = alone
    assert len(learner) <= 52  # Or its pods' labels would be too long.
    assert f"statefulset/{learner}" in notes
    assert "No image is published" in notes
    assert f"{learner}-0 -- levbag snapshot rollback ID --drop-labels-since TIME" in notes

    deploy(
        helm, "upgrade", namespace, *SHAPES["hpa"], {"learner": {"standbys": 1}}, release=release
    )
    scaled = workloads(cluster, namespace)
    assert (len(scaled), scaled[learner]["replicas"]) == (2, 2)

    deploy(helm, "upgrade", namespace, LEAST, release=release)
    assert workloads(cluster, namespace) == alone


def test_the_released_chart_upgrades_to_this_one_and_back(helm, cluster, tmp_path):
    namespace = restricted_namespace(cluster, "released")
    released = export(tmp_path, "helm") / "helm" / "levbag"
    its_values = released / "examples" / "scale-out.yaml"
    deploy(helm, "install", namespace, its_values, chart=released)
    before = workloads(cluster, namespace)

    # With this flag the templates get none of the newer values, not even their defaults.
    deploy(helm, "upgrade", namespace, flags=["--reuse-values", "--set-string=image.tag=0.1.0"])
    assert workloads(cluster, namespace) == before
    scaler = f"/apis/keda.sh/v1alpha1/namespaces/{namespace}/scaledobjects/fraud-levbag-scorer"
    (trigger,) = cluster.get(scaler)["spec"]["triggers"]
    assert trigger["metadata"]["bootstrapServers"] == "kafka.released.svc:9092"

    # The server would refuse this if it changed a selector or a claim's template.
    deploy(helm, "upgrade", namespace, its_values, EXTRAS)
    after = workloads(cluster, namespace).values()
    assert [each["template"]["metadata"]["labels"]["team"] for each in after] == ["risk", "risk"]

    done = helm.run("rollback", "fraud", 1, "--namespace", namespace)
    assert done.returncode == 0, done.stderr
    assert workloads(cluster, namespace) == before


def test_a_pod_security_warning_would_be_seen(helm, cluster):
    namespace = restricted_namespace(cluster, "root")
    as_root = {"podSecurityContext": {"runAsUser": 0}}

    done = helm.run("install", "fraud", CHART, "--namespace", namespace, values=(LEAST, as_root))

    assert "would violate PodSecurity" in done.stderr
