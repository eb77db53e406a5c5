"""SASL/OAUTHBEARER: Amazon MSK's IAM tokens, signed with dummy keys, and OIDC on loopback."""

import base64
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from levbag.config.loading import load_config
from levbag.errors import TryLater
from levbag.kafka.connection import connection_for
from tests.support.ports import free_port
from tests.support.topics import read_committed, send

IAM = {"kafka_auth": {"aws_msk_iam": {"region": "eu-west-1"}}}
SECRET_KEY = "dummy-secret-key"  # IamValidator.java has it too.
TOKENS_START = base64.urlsafe_b64encode(b"https://kafka.eu-west-1").decode()[:28]
PRODUCE = ("produce", "SEA(50)", "--limit", "5")
VERBOSE = {"log": {"level": "debug"}}


@pytest.fixture(autouse=True)
def aws(tenant, monkeypatch, tmp_path):
    """Dummy keys, and nowhere else to look for any."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    closed = f"http://127.0.0.1:{free_port()}"
    settings = {
        "AWS_ACCESS_KEY_ID": tenant.name,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ROLE_SESSION_NAME": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": closed,
        "AWS_ENDPOINT_URL": closed,
    }
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        settings[name] = str(tmp_path / "absent")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def msk(broker):
    """A `kafka:` section that leaves the protocol and the mechanism to be implied."""
    return {"bootstrap.servers": broker.addresses["IAM"], "ssl.ca.location": broker.ca_file}


def connection_of(service):
    config = load_config(service.config_file)
    return connection_for(config.kafka, config.kafka_auth)


def test_the_service_and_the_commands_log_in_with_iam_and_show_no_token(tenant, broker, msk, capfd):
    tenant.create_topics()
    broker.grant(tenant.name, [*tenant.acls, ("Write", "Topic", tenant.events)])
    with tenant.service(msk | {"debug": "all"}, **IAM, **VERBOSE) as service:
        assert tenant.command(service, *PRODUCE) == 0
        assert tenant.command(service, "check") == 0
        service.wait_leading()
        assert len(read_committed(broker.bootstrap, f"{tenant.name}-predictions", 5)) == 5
        assert tenant.command(service, "reset", "--fresh-model") == 0
        service.wait_until(lambda: service.status()["generation"] == 2)
        shown = service.get("/status") + service.get("/metrics")
        assert service.stop() == 0
    assert "OAUTHBEARER" in service.log(), "librdkafka's own lines are in the log"
    shown += service.log() + "".join(capfd.readouterr())
    assert [text for text in (TOKENS_START, "X-Amz-Signature", SECRET_KEY) if text in shown] == []


def test_clients_that_are_never_polled_get_new_tokens(tenant, broker, msk, monkeypatch):
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", 3)
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    connection = connection_of(tenant.service(msk, **IAM))
    makers = [connection.admin, connection.producer, lambda: connection.consumer(tenant.name)]
    with ThreadPoolExecutor() as pool:  # Each waits a second for its first token.
        clients = list(pool.map(lambda make: make(), makers))
    _, expiry = connection.iam.current()
    time.sleep(max(expiry - time.time(), 0) + 0.2)
    for client in clients:
        assert tenant.events in client.list_topics(tenant.events, timeout=30).topics
    clients[-1].close()


def test_a_token_for_another_region_is_refused_with_the_cure(tenant, msk, capfd):
    service = tenant.service(msk, kafka_auth={"aws_msk_iam": {"region": "us-east-1"}})
    assert tenant.command(service, "check") == 1
    assert "refused our credentials: check the region" in capfd.readouterr().err


def test_missing_credentials_are_named_but_not_needed_offline(tenant, msk, monkeypatch, capfd):
    service = tenant.service(msk, **IAM)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert tenant.command(service, "check", "--offline") == 0
    for command in (["check"], PRODUCE, ["reset", "--fresh-model"]):
        assert tenant.command(service, *command) == 1
        assert "no AWS credentials were found" in capfd.readouterr().err
    assert "no AWS credentials were found" in tenant.failure_of_run(service)


def test_credentials_that_go_away_later_are_waited_for(tenant, msk, monkeypatch):
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", 0)
    connection = connection_of(tenant.service(msk, **IAM))
    connection.iam.current()
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(TryLater, match="ProfileNotFound"):
        connection.producer()


def test_the_missing_extra_is_named(tenant, msk, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    assert tenant.command(tenant.service(msk, **IAM), "check", "--offline") == 2
    assert 'pip install ".[aws]"' in capfd.readouterr().err


@pytest.mark.parametrize(
    "contrary",
    [
        {"security.protocol": "SSL"},
        {"sasl.mechanism": "AWS_MSK_IAM"},
        {"sasl.mechanisms": "SCRAM-SHA-512"},
        {"sasl.password": "hush"},
        {"sasl.oauthbearer.method": "oidc"},
    ],
    ids=str,
)
def test_properties_of_another_login_are_refused(tenant, msk, contrary, capfd):
    assert tenant.command(tenant.service(msk | contrary, **IAM), "check", "--offline") == 2
    assert f"remove {next(iter(contrary))} from" in capfd.readouterr().err


def test_oauthbearer_with_no_source_of_tokens_says_so(tenant, broker, capfd):
    service = tenant.service(broker.tls("IAM") | {"sasl.mechanism": "OAUTHBEARER"})
    for command in (["check", "--offline"], PRODUCE):
        assert tenant.command(service, *command) == 2
        assert "nothing supplies a token" in capfd.readouterr().err


class TokenEndpoint(BaseHTTPRequestHandler):
    """OAuth's client credentials grant. The client's id becomes the Kafka user."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        user, secret = base64.b64decode(self.headers["Authorization"][6:]).decode().split(":")
        parts = [{"alg": "none"}, {"sub": user, "exp": int(time.time()) + 600}]
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
        token = "".join(f"{part.decode().rstrip('=')}." for part in encoded)
        self.server.issued.append(token)
        answer = {"access_token": token} if secret == "hush-1" else {"error": "invalid_client"}
        self.send_response(200 if secret == "hush-1" else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        server.issued = []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def oidc(tenant, broker, provider):
    return broker.tls("OIDC") | {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{provider.server_port}/token",
        "sasl.oauthbearer.client.id": tenant.name,
        "sasl.oauthbearer.client.secret": "hush-1",
    }


def test_it_serves_with_oidc_and_shows_no_token(tenant, broker, provider, oidc):
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    service = tenant.service(oidc | {"debug": "all"}, **VERBOSE)
    assert tenant.command(service, "check", "--offline") == 0
    assert provider.issued == []
    with service:
        send(broker.bootstrap, tenant.events, [{"x": 1}])
        service.wait_leading()
        assert len(read_committed(broker.bootstrap, f"{tenant.name}-predictions", 1)) == 1
        assert service.stop() == 0
    claims = [token.split(".")[1] for token in provider.issued]
    assert claims
    assert [text for text in ("hush-1", *claims) if text in service.log()] == []


def test_a_provider_that_refuses_us_is_named(tenant, oidc, capfd):
    service = tenant.service(oidc | {"sasl.oauthbearer.client.secret": "hush-2"})
    assert tenant.command(service, "check") == 1
    message = capfd.readouterr().err
    assert "identity provider refuses us a token" in message
    assert "hush-2" not in message
