"""What holds for every format: where the id is, keys, evolution, and whose fault a failure is."""

import json
import math
import ssl

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from levbag.batch.event import Event
from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.errors import Failure, TryLater
from tests.formats.protos import SHOP
from tests.formats.writers import FORMATS, Writers, avro_record, reader
from tests.support.pipeline import LocalPipeline, Served
from tests.support.registry import StandInRegistry

ROW = {"id": 7, "x": 0.5, "label": "ok"}
every_format = pytest.mark.parametrize("format", FORMATS)


def refusal_of(read, *record):
    with pytest.raises(BadEvent) as refusal:
        read(*record)
    return refusal.value


@every_format
def test_schemas_may_evolve_and_each_is_fetched_once(registry, writers, format):
    later = {"id": 8, "country": "NZ", "x": 2, "label": "ok"}
    records = [writers.like(format, row)(row) for row in (ROW, later)] * 3
    registry.requests.clear()
    events = list(map(reader(registry.url, format), records))
    assert events == [Event(7, {"x": 0.5}, "ok"), Event(8, {"country": "NZ", "x": 2}, "ok")] * 3
    assert len(registry.requests) == 2


@every_format
@pytest.mark.parametrize("in_header", [False, True], ids=["prefix", "header"])
@pytest.mark.parametrize("path", ["$key", "$key.order"])
def test_keys_and_values_have_their_ids_in_either_place(registry, writers, format, in_header, path):
    headers = [] if in_header else None
    value = writers.like(format, {"x": 1}, headers=headers)({"x": 1})
    key = writers.like(format, {"order": ""}, field="key", headers=headers)({"order": "p-17"})
    assert not in_header or len(headers) == 2
    assert reader(registry.url, format, id=path)(value, key, headers) == Event("p-17", {"x": 1})


@every_format
def test_a_key_may_be_text_and_is_not_read_unless_it_is_the_id(registry, writers, format):
    value, unknown = writers.like(format, ROW)(ROW), b"\0\0\0\0\x63 key"
    assert reader(registry.url, format, id="$key")(value, b"p-17").id == "p-17"
    assert reader(registry.url, format)(value, unknown).id == 7
    refusal = refusal_of(reader(registry.url, format, id="$key"), value, unknown)
    assert (refusal.reason, refusal.detail[:10]) == ("unknown_schema", "in the key")


@pytest.mark.parametrize(
    ("record", "reason", "most_requests"),
    [
        (b"", "wrong_format", 0),
        (b'{"x": 1}', "wrong_format", 0),
        (b"\7\0\0\0\1\2", "wrong_format", 0),
        (b"\0\0\0", "wrong_format", 0),
        (b"\0\0\0\0\1\2", "undecodable", 1),
        (b"\0\0\0\0\2{}", "wrong_format", 1),
        (b"\0\0\0\0\3\2", "bad_schema", 1),
        (b"\0\0\0\0\4\2", "bad_schema", 3),
        (b"\0\0\0\0\x63\2", "unknown_schema", 2),
        (b"\0\xff\0\0\0\2", "unknown_schema", 0),
        (b"\1" * 20, "unknown_schema", 2),
        pytest.param(bytes(5 << 20), "too_large", 0, id="5 MiB"),
    ],
)
def test_a_bad_record_has_a_reason_and_its_repeats_cost_no_request(
    registry, writers, record, reason, most_requests
):
    for format in ("avro", "json-schema"):
        writers.like(format, ROW)(ROW)
    registry.register("odd", {"schema": '{"type": "no such type"}'})
    lost = {"name": "Lost", "subject": "lost", "version": 1}
    registry.register("orphan", {"schema": '"Lost"', "references": [lost]})
    registry.requests.clear()
    read = reader(registry.url, "avro")
    assert {refusal_of(read, record).reason for _ in range(20)} == {reason}
    assert len(registry.requests) <= most_requests


@pytest.mark.parametrize(
    "outage",
    [
        (500, {"error_code": 50001}),
        (503, b"<html>"),
        (429, {"error_code": 42901}),
        (404, b"<html>a proxy with no backend"),
        (404, {"error_code": 404}),
        (200, b"<html>a login page"),
        (200, {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("in_header", [False, True], ids=["prefix", "header"])
def test_a_registry_in_trouble_is_never_the_records_fault(registry, writers, outage, in_header):
    headers = [] if in_header else None
    record, read = writers.like("avro", ROW, headers=headers)(ROW), reader(registry.url, "avro")
    registry.outage = outage
    with pytest.raises(TryLater):
        read(record, None, headers)
    registry.outage = None
    assert read(record, None, headers).id == 7


@pytest.mark.parametrize("status", [401, 403])
def test_refused_credentials_stop_us(registry, status):
    registry.outage = status, {"error_code": status}
    with pytest.raises(Failure, match="refuses our credentials") as failure:
        reader(registry.url, "avro")(b"\0\0\0\0\1\2")
    assert not isinstance(failure.value, TryLater)


def test_tls_works_both_ways_and_an_untrusted_registry_is_named(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    ours = str(tmp_path / "ours.pem")
    authority.issue_cert("levbag").private_key_and_cert_chain_pem.write_to_path(ours)
    with StandInRegistry(tls=tls) as registry:
        registry.register("s", {"schema": json.dumps(avro_record("Row", x="int"))})
        trusting = {"url": registry.url, "ssl.ca.location": ca, "ssl.certificate.location": ours}
        assert reader(trusting, "avro")(b"\0\0\0\0\1\2").features == {"x": 1}
        with pytest.raises(TryLater, match="certificate is not trusted"):
            reader(registry.url, "avro")(b"\0\0\0\0\1\2")


@every_format
def test_plain_json_input_says_when_it_meets_a_schema_id(writers, format):
    refusal = refusal_of(Decoder(InputConfig()).decode, writers.like(format, ROW)(ROW))
    assert "input.schema_registry" in refusal.detail


@pytest.fixture(scope="module")
def samples():
    """Good records of schemas with all that garbage could abuse, each with its reader."""
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    nulls, floats = ({"type": "array", "items": items} for items in ("null", "float"))
    tree = avro_record("Tree", gaps=nulls, children={"type": "map", "values": "Tree"})
    flat = avro_record("Flat", label="string", x=["null", "double", money], xs=floats)
    payment = SHOP["shop.Payment"]
    with StandInRegistry() as registry:
        writers = Writers(registry)
        avro, protobuf, json_schema = (reader(registry.url, format) for format in FORMATS)
        found = [
            (avro, writers.avro(tree)({"gaps": [], "children": {}})),
            (avro, writers.avro(flat)({"label": "a", "x": 0.5, "xs": [1, 2]})),
            (protobuf, writers.protobuf(payment)(payment(tip=1, scores=[2], refunds={"tip": 3}))),
            (json_schema, writers.like("json-schema", ROW)(ROW)),
        ]
        for read, record in found:
            read(record)
    return found


PIECES = st.binary(max_size=8) | st.sampled_from([b"\0", b"\2" * 500, b"\xfe" + b"\xff" * 7 + b"?"])


@settings(max_examples=500)
@given(st.integers(0, 3), st.integers(5, 30), st.integers(0, 30), st.lists(PIECES, max_size=4))
def test_garbage_after_a_good_id_is_served_or_refused(samples, which, start, length, pieces):
    read, good = samples[which]
    pipeline = LocalPipeline({"members": 2})
    try:
        event = read(good[:start] + b"".join(pieces) + good[start + length :])
        (result,) = pipeline.process([EventBatch.from_events([event])], 1)
    except BadEvent as refusal:
        result = refusal
    assert isinstance(result, Served) or result.detail.isprintable()
    _, probe = pipeline.send({"label": "ok"}, {})
    assert math.isclose(sum(probe.probabilities.values()), 1, abs_tol=1e-3)
