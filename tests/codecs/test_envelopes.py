import pytest

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from tests.codecs.test_decoder import decode

ROW = {"id": 17, "amount": 12.5, "label": "ok"}
EVENT = Event(17, {"amount": 12.5}, "ok")


def wrapped(payload, *fields):
    return {"schema": {"type": "struct", "fields": list(fields)}, "payload": payload}


def change(after, op="c"):
    return {"before": None, "after": after, "source": {"db": "shop"}, "op": op, "ts_ms": 1}


def test_rows_are_found_with_and_without_connects_schema():
    for record in (ROW, wrapped(ROW)):
        assert decode(record, envelope="connect") == EVENT
    for record in (change(ROW), wrapped(change(ROW, "u"))):
        assert decode(record, envelope="debezium") == EVENT


@pytest.mark.parametrize("record", [change(None, "d"), {"op": "t"}, wrapped(None)])
def test_a_deletion_is_a_tombstone(record):
    with pytest.raises(Tombstone):
        decode(record, envelope="debezium")


def test_a_record_that_is_no_change_is_refused_with_the_cure():
    with pytest.raises(BadEvent, match=r"set input\.envelope to connect"):
        decode(ROW, envelope="debezium")


def test_decimals_in_base64_become_numbers():
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    columns = [
        {**decimal, "parameters": {"scale": "2"}, "field": "price"},
        {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "field": "debt"},
        {"type": "array", "items": {**decimal, "parameters": {"scale": "0"}}, "field": "past"},
    ]
    row = {"price": "BOI=", "debt": {"scale": 1, "value": "/w=="}, "past": ["Bw=="]}
    row["notes"] = "__debezium_unavailable_value"
    record = wrapped(change(row), {"type": "struct", "fields": columns, "field": "after"})
    features = decode(record, envelope="debezium").features
    assert features == {"price": 12.5, "debt": -0.1, "past.0": 7.0}


@pytest.mark.parametrize(
    ("key", "config"),
    [
        (b"17", {"id": "$key"}),
        ((17).to_bytes(8), {"id": "$key"}),
        (b'{"order": {"id": 17}}', {"id": "$key.order.id"}),
        (b'{"id": 17}', {"id": "$key", "envelope": "connect"}),
        (b'"17"', {"id": "$key", "envelope": "connect"}),
        (b'{"schema": null, "payload": {"id": 17}}', {"id": "$key", "envelope": "connect"}),
    ],
)
def test_the_id_may_be_in_the_key(key, config):
    assert str(decode({"x": 1}, key, **config).id) == "17"


@pytest.mark.parametrize(
    ("key", "path"), [(b"\x00\x01\x02", "$key"), (b"17", "$key.id"), (b'{"a":1,"b":2}', "$key")]
)
def test_a_key_that_holds_no_one_id_is_refused(key, path):
    with pytest.raises(BadEvent) as raised:
        decode({"x": 1}, key, id=path, envelope="connect")
    assert raised.value.reason == "bad_id"


def test_a_whole_decimal_stays_exact_as_an_id():
    column = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "0"}}
    record = wrapped({"id": "EAAAAAAAAAE="}, {**column, "field": "id"})
    assert decode(record, envelope="connect").id == 2**60 + 1


def test_a_long_list_under_a_long_schema_is_read_in_one_pass():
    """Going through the schema for each item would take minutes."""
    items = {"fields": [{"field": f"f{n}"} for n in range(50_000)]}
    record = wrapped({"a": [{}] * 50_000, "x": 1}, {"field": "a", "items": items})
    assert decode(record, envelope="connect").features == {"x": 1}
