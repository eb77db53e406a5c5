"""The rendered config, command and probes, with the real service on a real broker."""

import socket
from pathlib import Path

import pytest

from levbag.config.kafka import reveal
from levbag.config.loading import load_config
from tests.deploy.pod import Pod
from tests.deploy.shapes import EXAMPLES, SCORERS, SHARED
from tests.support.topics import create_topic, read_committed, send, unique_name

SECRETS = {
    "my-cluster-cluster-ca-cert": {"ca.crt": "the CA"},
    "levbag": {"user.crt": "a certificate", "user.key": "a key"},
    "confluent": {"KAFKA_KEY": "key", "KAFKA_SECRET": "secret", "REGISTRY_LOGIN": "a:b"},
    "snapshots": {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"},
}


def least(broker, topic):
    return {"config": {"kafka": {"bootstrap.servers": broker}, "topics": {"events": topic}}}


def helm_test(objects, folder, pods, secrets=None):
    """Runs the test's pod, with `pods` in place of the Services. Returns its status and log."""
    test = Pod(objects, "test", folder, secrets)
    hosts = zip(test.container["args"], pods, strict=True)
    test.container = test.container | {
        "args": [url.replace(url.split("/")[2], pod.config["http"]["listen"]) for url, pod in hosts]
    }
    with test:
        return test.wait(), test.log()


def test_a_leader_serves_and_its_standby_counts_as_ready(helm, bootstrap, tmp_path):
    name = unique_name("chart")
    events = create_topic(bootstrap, f"{name}-events")
    send(bootstrap, events, [{"id": n, "x": n, "label": n % 2} for n in range(50)])
    from_secret = {"secretKeyRef": {"name": "kafka", "key": "address"}}
    values = {"learner": {"standbys": 1}, "env": [{"name": "BROKER", "valueFrom": from_secret}]}
    objects = helm.render(least("${BROKER}", events), SHARED, values, release=name)
    secrets = {"kafka": {"address": bootstrap}}

    with Pod(objects, "learner", tmp_path / "0", secrets) as leader:
        leader.wait_leading()
        with Pod(objects, "learner", tmp_path / "1", secrets) as standby:
            assert len(read_committed(bootstrap, f"{name}-predictions", 50)) == 50
            status, log = helm_test(objects, tmp_path / "test", [leader], secrets)
            assert status == 0, log
            standby.wait_until(lambda: standby.passes("readiness"))
            assert standby.status()["state"] == "standby"
            assert all(map(leader.passes, ("startup", "liveness", "readiness")))

            assert leader.stop() == 0
            assert standby.wait_leading().status()["learned"] == 50
    assert list((tmp_path / "models" / name).glob("*.levbag"))


def test_a_scorer_predicts_and_hands_its_labels_to_the_learner(helm, bootstrap, tmp_path):
    name = unique_name("chart")
    events = create_topic(bootstrap, f"{name}-events")
    objects = helm.render(least(bootstrap, events), SCORERS, release=name)
    learner, scorer = (Pod(objects, each, tmp_path / each) for each in ("learner", "scorer"))

    with learner, scorer:
        learner.wait_leading()
        scorer.wait_until(lambda: scorer.passes("readiness"))
        send(bootstrap, events, [{"id": n, "x": n, "label": n % 2} for n in range(50)])

        learner.wait_until(lambda: learner.status()["learned"] == 50)
        scorer.wait_until(lambda: scorer.metric("levbag_predictions_total") == 50)
        assert learner.metric("levbag_predictions_total") == 0
        assert scorer.passes("liveness")
        assert scorer.stop() == 0


def test_without_a_broker_a_pod_is_alive_but_not_ready(helm, tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        objects = helm.render(least(f"127.0.0.1:{refusing.getsockname()[1]}", "payments"))
        with Pod(objects, "learner", tmp_path) as pod:
            pod.wait_until(lambda: pod.status()["state"] == "recovering", timeout=180)

            assert pod.passes("startup")
            assert pod.passes("liveness")
            assert not pod.passes("readiness")


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_examples_config_finds_its_secrets(helm, example, tmp_path, monkeypatch):
    pod = Pod(helm.render(*EXAMPLES[example]), "learner", tmp_path, SECRETS)
    for name, value in pod.env.items():
        monkeypatch.setenv(name, value)

    config = load_config(pod.config_file)

    assert config.state_dir.is_relative_to(tmp_path)
    for key, value in reveal(config.kafka).items():
        assert not key.endswith(".location") or Path(value).is_file()
