"""A broker that turns us away is reported. One that is away is waited for."""

import socketserver
from threading import Thread

import pytest
import trustme

from levbag.errors import TryLater
from levbag.kafka.connection import Connection
from levbag.kafka.topics import BrokerTopics

PRODUCE = ("produce", "SEA(50)", "--limit", "5")


@pytest.fixture(scope="module")
def mistakes(broker):
    scram, at = broker.scram("careless"), broker.addresses
    other_ca = broker.folder / "other-ca.pem"
    trustme.CA().cert_pem.write_to_path(other_ca)
    return {
        "refused our credentials": scram | {"sasl.password": "wrong-password"},
        "doesn't offer our sasl.mechanism": scram | {"sasl.mechanism": "PLAIN"},
        "a certificate that we don't trust": scram | {"ssl.ca.location": str(other_ca)},
        "wants a client certificate": broker.tls("MUTUAL"),
        "expects TLS": {"bootstrap.servers": at["MUTUAL"]},
        "doesn't use TLS": broker.tls() | {"bootstrap.servers": broker.bootstrap},
        "expects a SASL login": broker.tls() | {"bootstrap.servers": at["SCRAM"]},
        "doesn't use SASL": scram | {"bootstrap.servers": at["TLS"]},
    }


@pytest.mark.parametrize(
    "cause",
    [
        "refused our credentials",
        "doesn't offer our sasl.mechanism",
        "a certificate that we don't trust",
        "wants a client certificate",
        "expects TLS",
        "doesn't use TLS",
        "expects a SASL login",
        "doesn't use SASL",
    ],
)
def test_each_command_says_why_it_is_turned_away(tenant, mistakes, cause, capfd):
    service = tenant.service(mistakes[cause])
    assert cause in tenant.failure_of_run(service)
    for command in (["check"], PRODUCE):
        assert tenant.command(service, *command) == 1
        (message,) = capfd.readouterr().err.splitlines()
        assert cause in message
        assert "wrong-password" not in message


def test_a_proxy_whose_broker_is_down_is_not_taken_for_a_refusal(broker):
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as hangs_up:
        Thread(target=hangs_up.serve_forever, daemon=True).start()
        kafka = broker.tls() | {"bootstrap.servers": f"127.0.0.1:{hangs_up.server_address[1]}"}
        try:
            with pytest.raises(TryLater, match="Cannot reach Kafka"):
                BrokerTopics(Connection(kafka)).describe(["events"])
        finally:
            hangs_up.shutdown()


def test_an_error_in_the_kafka_section_quotes_no_secret(tenant, broker, capfd):
    kafka = broker.mutual_tls(tenant.name) | {"ssl.key.password": "wrong-password"}
    assert tenant.command(tenant.service(kafka), "check") == 2
    message = capfd.readouterr().err
    assert "ssl.key.pem" in message
    assert "wrong-password" not in message
    assert kafka["ssl.key.pem"].splitlines()[1] not in message
