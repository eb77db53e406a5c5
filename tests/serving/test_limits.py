"""Who is let in, what is shed, and how the server ends."""

import gzip
import json
import logging
import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from levbag.config.loading import validate_config
from levbag.errors import BadUsage
from levbag.serving import route
from levbag.serving.refusals import RequestReason
from tests.support.http import begin_request, head_of, reply_on
from tests.support.memory_leader import BASE
from tests.test_docs import first_column

TOKEN = "s3cret-token"


def test_only_the_token_is_let_in_and_it_is_never_logged(served, caplog):
    caplog.set_level(logging.DEBUG)
    served.start({"token": f"{TOKEN}\n"})
    for given in ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer \xe9"]:
        reply = served.post({}, headers={"Authorization": given})
        assert (reply.refusal, reply.headers["WWW-Authenticate"]) == (
            (401, "unauthorized"),
            "Bearer",
        )
    assert served.post({}, headers={"authorization": f"bearer  {TOKEN}"}).status == 200
    broken = f"POST / HTTP/1.1\r\nAuthorization : Bearer {TOKEN}\r\n\r\n".encode()
    with begin_request(served.port, broken) as connection:
        assert b" 400 " in connection.recv(100)
    assert TOKEN not in caplog.text + repr(served.leader.config)
    assert served.metric("levbag_requests_total", code="401") == 6
    assert served.metric("levbag_request_duration_seconds_count") == 7


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"serve": {"listen": ":8080"}}, "set token, or set allow_anonymous"),
        ({"serve": {"listen": "[::]:8080"}}, "set token, or set allow_anonymous"),
        ({"serve": {"listen": "example.org:8080"}}, "set token, or set allow_anonymous"),
        ({"serve": {"token": ""}}, "serve.token"),
        ({"serve": {"token": "$LEVBAG_TOKEN"}}, "looks like a variable"),
        ({"serve": {"listen": "127.0.0.1:9464"}}, "can't share the port 9464"),
        ({"serve": {"max_body": "1GiB"}}, "1KiB to 16MiB"),
        ({"topics": {"labels": "l"}}, "topics.events is required"),
    ],
)
def test_an_unsafe_config_is_refused(sections, said):
    with pytest.raises(BadUsage, match=said):
        validate_config(BASE | sections)


@pytest.mark.parametrize(
    "serve",
    [
        {"listen": "[::1]:1"},
        {"listen": ":1", "token": "t"},
        {"listen": ":1", "allow_anonymous": True},
    ],
)
def test_loopback_a_token_or_the_explicit_choice_will_do(serve):
    assert validate_config(BASE | {"serve": serve}).serve.listen == serve["listen"]


def test_a_wrong_path_or_method_is_told_the_right_one(served):
    served.start()
    lost, wrong = served.post({}, path="/predict"), served.post(None, method="GET")
    assert (lost.refusal, wrong.refusal) == ((404, "not_found"), (405, "wrong_method"))
    assert ("POST /v1/predict" in lost.body["detail"], wrong.headers["Allow"]) == (True, "POST")


def test_a_misspelled_question_records_nothing(served):
    served.start()
    for query in ["?recrod=false", "?record=no", "?record", "?record=false&record=true"]:
        assert served.post({}, query).refusal == (400, "bad_request")
    assert served.records() == []


def test_a_large_body_or_a_long_array_is_refused_however_it_is_sent(served):
    served.start({"max_body": "1KiB", "max_events": 3}, output={"headers": "trace"})
    large, zipped = b'{"note": "%s"}' % (b"x" * 2000), {"Content-Encoding": "gzip"}
    too_large = [
        reply_on(begin_request(served.port, head_of(10**12))),
        served.post(iter([large[:1000], large[1000:]])),
        served.post(gzip.compress(large), headers=zipped),
        served.post([{}] * 4),
        served.post([{}] * 3, headers={"Trace": "x" * 400}),
    ]
    assert {reply.refusal for reply in too_large} == {(413, "too_large")}
    assert served.post(b"not gzip", headers=zipped).refusal == (400, "bad_request")
    assert served.post(gzip.compress(b"[{}, {}, {}]"), headers=zipped).status == 200


def test_a_slow_client_is_told_and_an_idle_one_is_left_alone(served):
    served.start({"timeout": "500ms"})
    idle = begin_request(served.port, b"")
    slow = [begin_request(served.port, start) for start in (head_of(2)[:30], head_of(2) + b"{")]
    assert [reply_on(one).refusal for one in slow] == [(408, "too_slow")] * 2
    idle.sendall(head_of(2) + b"[]")
    assert reply_on(idle).status == 200


def test_requests_beyond_the_limit_are_shed_and_no_reply_precedes_its_acknowledgement(served):
    served.start({"max_in_flight": 1, "timeout": "20s"}).held = []
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(served.post, {"id": 1})
        served.wait_until(lambda: served.held)
        shed = served.post({"id": 2})
        assert (shed.refusal, shed.headers["Retry-After"]) == ((429, "overloaded"), "1")
        assert not pending.done()
        served.held.pop()()
        assert served.published() == [pending.result().body]


def test_bodies_in_flight_are_bounded_together(served, monkeypatch):
    monkeypatch.setattr(route, "_MOST_BYTES_IN_FLIGHT", 1000)
    body = b"{}".ljust(600)
    first = begin_request(served.start().port, head_of(601) + body)
    served.wait_until(lambda: served.post(body, "?record=false").status == 429)
    first.sendall(b" ")
    assert (reply_on(first).status, served.post(body).status) == (200, 200)


def test_new_requests_are_shed_while_the_model_is_behind_and_those_that_wait_time_out(served):
    served.start({"timeout": "1s"})
    with served.leader.state.models.lock:
        waiting = begin_request(served.port, head_of(2) + b"{}")
        served.wait_for_requests(1)
        served.wait_until(lambda: served.post(b"[").status == 429)
        assert reply_on(waiting).refusal == (503, "not_ready")
    assert (served.post({}, "?record=false").status, served.records()) == (200, [])


def test_idle_connections_make_room_for_new_ones(served):
    served.start({"max_in_flight": 1})
    oldest, *others = (begin_request(served.port, b"") for _ in range(4))
    assert served.post({}).status == 200
    assert oldest.recv(1) == b""
    for connection in (oldest, *others):
        connection.close()


def test_without_an_acknowledgement_or_a_model_the_answer_is_503(served):
    served.start({"timeout": "500ms"}).error = "Broker: Not enough in-sync replicas"
    refused = served.post({})
    assert (refused.refusal, served.error in refused.body["detail"]) == (
        (503, "not_acknowledged"),
        True,
    )
    served.held = []
    assert served.post({}).refusal == (503, "not_acknowledged")
    served.leader.monitor.phase = "recovering"
    assert served.post({}).body == {"reason": "not_ready", "detail": "recovering"}


@pytest.mark.parametrize("step", ["route.parse_request", "predictor.to_rows"])
def test_a_bug_is_answered_logged_and_counted(served, monkeypatch, caplog, step):
    monkeypatch.setattr(f"levbag.serving.{step}", lambda *_: 1 / 0)
    assert served.start().post({}).refusal == (500, "internal")
    assert "ZeroDivisionError" in caplog.text
    assert served.metric("levbag_requests_total", code="500") == 1


def test_a_stop_finishes_the_requests_that_have_begun(served):
    served.start({"timeout": "20s"}).held = []
    unacknowledged = begin_request(served.port, head_of(2) + b"{}")
    served.wait_until(lambda: served.held)
    (acknowledge,), served.held = served.held, None
    whole = head_of(2) + b"{}"
    begun = {cut: begin_request(served.port, whole[:cut]) for cut in (20, -1)}
    served.wait_for_requests(2)
    served.must_stop, served.leader.monitor.phase = True, "stopping"
    served.wait_until(lambda: not accepts(served.port))

    for cut, connection in begun.items():
        connection.sendall(whole[cut:])
    replies = list(map(reply_on, begun.values()))
    acknowledge()
    replies.append(reply_on(unacknowledged))
    assert [(one.status, one.headers["Connection"]) for one in replies] == [(200, "close")] * 3
    assert len(served.published()) == 3


def test_a_server_whose_thread_fails_stops_the_process_with_that_error(served, monkeypatch):
    monkeypatch.setattr("levbag.serving.server.Connections.drop_stalled", lambda _: 1 / 0)
    served.start().wait_until(lambda: served.must_stop)
    with pytest.raises(ZeroDivisionError):
        served.leave()


def accepts(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


def test_tls_follows_a_renewed_certificate_and_outlasts_a_broken_one(served, tmp_path, caplog):
    files = {"certificate": tmp_path / "tls.crt", "key": tmp_path / "tls.key"}

    def issue(version, with_key=True):
        authority, trusting = trustme.CA(), ssl.create_default_context()
        certificate = authority.issue_cert("127.0.0.1")
        if with_key:
            certificate.private_key_pem.write_to_path(files["key"])
        certificate.cert_chain_pems[0].write_to_path(files["certificate"])
        os.utime(files["certificate"], (version, version))
        authority.configure_trust(trusting)
        return trusting

    caplog.set_level(logging.INFO)
    first = issue(1)
    served.start({"tls": {name: str(file) for name, file in files.items()}})
    with pytest.raises(ConnectionError):
        served.post({})
    issue(2, with_key=False)
    served.wait_until(lambda: "The earlier certificate stays in use" in caplog.text)
    assert served.post({}, tls=first).status == 200
    renewed = issue(3)
    served.wait_until(lambda: "Renewed the certificate" in caplog.text)
    assert served.post({}, tls=renewed).status == 200


def test_a_certificate_that_cannot_be_used_stops_the_start(served, tmp_path):
    with pytest.raises(BadUsage, match=r"serve\.tls: No such file"):
        served.start({"tls": {"certificate": str(tmp_path / "a"), "key": str(tmp_path / "b")}})


def test_the_document_needs_no_token_and_tells_of_it_and_of_the_limits(served):
    served.start({"token": TOKEN, "max_events": 7})
    document = served.post(None, path="/openapi.json", method="GET").body
    assert document["paths"]["/v1/predict"]["post"]["security"] == [{"token": []}]
    assert '"maxItems": 7' in json.dumps(document)


def test_every_reason_is_documented():
    assert set(RequestReason) <= first_column("reference/http-api.md", "Errors")
