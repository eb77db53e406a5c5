"""The service, as a real process, serves over each kind of connection and shows no secret."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from levbag.journal.framing import Assembler
from levbag.kafka.reader import Record
from tests.security.tenant import documented_acls
from tests.support.topics import create_topic, read_committed, send

VERBOSE = {"log": {"level": "debug"}}


def feed(tenant, count, total):
    rows = [{"x": n, "label": n % 2} for n in range(count)]
    send(tenant.broker.bootstrap, tenant.events, rows)
    predictions = read_committed(tenant.broker.bootstrap, f"{tenant.name}-predictions", total)
    assert len(predictions) == total


def journal_entries(tenant):
    assembler = Assembler()
    for message in read_committed(tenant.broker.bootstrap, f"{tenant.name}-journal"):
        yield assembler.add(Record("journal", 0, message.offset(), 0, None, message.value()))


@pytest.mark.parametrize("way", ["tls", "mutual_tls", "scram"])
def test_it_serves_and_shows_no_secret(tenant, broker, way):
    kafka = broker.tls() if way == "tls" else getattr(broker, way)(tenant.name)
    create_topic(broker.bootstrap, tenant.events)
    broker.grant(tenant.name, tenant.acls + documented_acls(tenant.name, "Optional ACLs"))
    with tenant.service(kafka | {"debug": "all"}, **VERBOSE) as service:
        service.wait_leading()
        feed(tenant, 20, total=20)
        routes = [service.get(route) for route in ("/status", "/metrics", "/healthz", "/readyz")]
        assert service.stop() == 0

    assert "CONNECT" in service.log(), "librdkafka's own lines are in the log"
    assert list(service.folder.rglob("*.levbag"))
    files = [path.read_bytes() for path in (service.folder / "state").rglob("*") if path.is_file()]
    shown = repr([service.log(), routes, files, list(journal_entries(tenant))])
    assert "Learned" in shown
    secrets = [kafka.get("sasl.password"), kafka.get("ssl.key.password")]
    secrets += kafka.get("ssl.key.pem", "").splitlines()[1:3]
    assert [secret for secret in secrets if secret and secret in shown] == []


def test_the_documented_acls_suffice(tenant, broker):
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    snapshots = {"every": "50ms", "keep": 2}
    with tenant.service(broker.scram(tenant.name), snapshots=snapshots) as service:
        service.wait_leading()
        send(broker.bootstrap, tenant.events, [b"not JSON"])
        assert read_committed(broker.bootstrap, f"{tenant.name}-dead-letter", 1)
        total = 0
        while not journal_start(tenant):
            total += 1
            assert total < 500, "the journal was never trimmed"
            feed(tenant, 1, total)

        assert tenant.command(service, "check") == 0
        assert tenant.command(service, "reset", "--fresh-model") == 0
        feed(tenant, 1, total + 1)
        assert service.status()["generation"] == 2
        assert service.log().count("Now leading") == 1, "check must not fence the leader"
        assert '"level": "error"' not in service.log()
        assert service.stop() == 0


def test_a_right_that_is_withdrawn_later_is_reported(tenant, broker):
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    snapshots = {"every": "50ms", "keep": 2}
    with tenant.service(broker.scram(tenant.name), snapshots=snapshots) as service:
        service.wait_leading()
        broker.revoke(tenant.name, "Delete", f"{tenant.name}-journal")
        total = 0
        while f"lacks Delete on the topic {tenant.name}-journal" not in service.log():
            total += 1
            assert total < 500, "the missing right was never reported"
            feed(tenant, 1, total)

        broker.revoke(tenant.name, "Write", f"{tenant.name}-predictions")
        send(broker.bootstrap, tenant.events, [{"x": 1}])
        assert service.wait() == 1
    assert "lacks a right on a topic" in service.log().splitlines()[-1]


def test_a_broker_that_goes_down_is_waited_for(tenant, broker):
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    with tenant.service(broker.scram(tenant.name)) as service:
        service.wait_leading()
        feed(tenant, 1, total=1)
        broker.stop()  # The fault suite kills one, which needs a controller of its own.
        broker.start()
        feed(tenant, 1, total=2)
        assert service.stop() == 0


def journal_start(tenant):
    settings = {"bootstrap.servers": tenant.broker.bootstrap, "group.id": "observer"}
    with closing(Consumer(settings)) as consumer:
        return consumer.get_watermark_offsets(TopicPartition(f"{tenant.name}-journal", 0), 10)[0]
