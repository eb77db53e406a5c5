"""What passes `check` runs: what would fail later is refused by `check` and at the start."""

import socket

import pytest
import yaml
from typer.testing import CliRunner

from levbag.cli.main import app
from levbag.cli.wiring import build_replica, try_offline
from levbag.config.loading import validate_config
from levbag.errors import BadUsage
from levbag.kafka import connection as connection_module
from levbag.kafka.connection import Connection

BUCKET = {"endpoint": "http://127.0.0.1:1", "access_key_id": "dummy", "secret_access_key": "dummy"}


def config(kafka=None, **sections):
    kafka = {"bootstrap.servers": "127.0.0.1:1", **(kafka or {})}
    return {"name": "m", "kafka": kafka, "topics": {"events": ["events"]}, **sections}


def check_offline(document, folder):
    (file := folder / "levbag.yaml").write_text(yaml.safe_dump(document))
    CliRunner().invoke(app, ["check", "--offline", "--config", str(file)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (config({"message.timeout.ms": 300_000}), "levbag sets transaction.timeout.ms to 15000"),
        (config({"delivery.timeout.ms": 300_000}, role="scorer"), "transaction.timeout.ms"),
        (config({"socket.timeout.ms": 60_000}), "socket.timeout.ms.*transaction.timeout.ms"),
        (config({"max.in.flight": 10}), "max.in.flight"),
        (config({"max.poll.interval.ms": 5000}), "levbag sets session.timeout.ms to 10000"),
        (config({"max.poll.interval.ms": 12_000}), "levbag sets session.timeout.ms to 15000"),
        (config({"session.timeout.ms": 250_000}), "max.poll.interval.ms.*to 375000"),
        (config({"heartbeat.interval.ms": 10_000}), "heartbeat.interval.ms .10000. must be below"),
        (config({"session.timeout.ms": "45s"}), "session.timeout.ms takes a whole number"),
        (config({"fetch.max.bytes": 1000}), "fetch.max.bytes"),
        (config({"receive.message.max.bytes": 1_000_000}), "receive.message.max.bytes"),
        (config({"security.protocol": "SASL_SSL"}), "Kerberos"),
        (config(challengers={"big": {"members": 1000, "max_memory": "64KiB"}}), "challengers.big"),
        (config(model={"members": 1000, "max_memory": "64KiB"}), "max_memory"),
        (config(snapshots={"url": "s3://b", "options": BUCKET | {"timeout": "9"}}), "options"),
        (config(http={"listen": "http://127.0.0.1:9464"}), "http.listen"),
    ],
)
def test_check_and_the_start_refuse_what_would_fail_later(document, message, tmp_path):
    with pytest.raises(BadUsage, match=message):
        check_offline(document, tmp_path)
    with pytest.raises(BadUsage, match=message):
        build_replica(validate_config(document))


@pytest.mark.parametrize(
    "document",
    [
        config({"message.timeout.ms": 300_000, "transaction.timeout.ms": 300_000}),
        config({"session.timeout.ms": 45_000, "heartbeat.interval.ms": 3000}),
        config({"max.poll.interval.ms": 12_000}, role="learner"),  # It has no longer session.
    ],
)
def test_settings_that_agree_pass(document):
    assert try_offline(validate_config(document))


@pytest.mark.parametrize("name", ["bootstrap.servers", "metadata.broker.list"])
def test_the_dry_run_connects_to_nothing(name):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        try_offline(validate_config(config({name: f"127.0.0.1:{listener.getsockname()[1]}"})))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("kafka", "message"),
    [
        ({"session.timeout.ms": 600}, "raise session.timeout.ms"),
        ({"session.timeout.ms": 1_500_000, "max.poll.interval.ms": 3_000_000}, "lower session"),
        ({"transaction.timeout.ms": 1_000_000}, "lower transaction.timeout.ms"),
    ],
)
def test_a_timeout_that_the_broker_would_refuse_is_refused(deployment, kafka, message):
    service = deployment.replica(kafka=kafka)
    checked = deployment.command(service, "check")
    assert (checked.returncode, message in checked.stderr) == (2, True)
    assert service.start().wait() == 2
    assert message in service.log()


def test_check_tries_the_http_address_and_allows_for_a_running_replica(deployment):
    service = deployment.replica()
    with socket.create_server(("127.0.0.1", 0)) as replica:
        service.config["http"]["listen"] = f"127.0.0.1:{replica.getsockname()[1]}"
        checked = deployment.command(service, "check")
    assert (checked.returncode, "is in use" in checked.stdout) == (0, True)
    service.config["http"]["listen"] = "192.0.2.1:9464"  # No machine has this address to bind.
    checked = deployment.command(service, "check")
    assert (checked.returncode, "Cannot listen on" in checked.stderr) == (2, True)


@pytest.mark.parametrize("role", ["all", "learner", "scorer"])
def test_no_client_rests_on_a_default_that_librdkafka_may_change(role, monkeypatch):
    changed = {"group.protocol": "consumer", "allow.auto.create.topics": True}
    made = []

    def make_under_new_defaults(given, kind=connection_module.Consumer):
        made.append(changed | given)
        return kind(made[-1])

    monkeypatch.setattr(connection_module, "Consumer", make_under_new_defaults)
    try_offline(validate_config(config(role=role)))
    assert {one["group.protocol"] for one in made} == {"classic"}
    for kind in ("Producer", "AdminClient"):
        monkeypatch.setattr(connection_module, kind, lambda given: made.append(changed | given))
    connection = Connection({"bootstrap.servers": ""})
    connection.producer()
    connection.admin()
    assert {one["allow.auto.create.topics"] for one in made} == {False}
