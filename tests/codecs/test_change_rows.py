"""What Debezium and Kafka Connect put inside a row, on the general path and the fast one."""

import base64
import json
from copy import deepcopy

import pytest

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from tests.codecs.test_batch_decoder import in_batches, one_by_one
from tests.codecs.test_decoder import decode
from tests.codecs.test_envelopes import EVENT, ROW, change, wrapped

PLACEHOLDER = "__debezium_unavailable_value"
IN_BASE64 = base64.b64encode(PLACEHOLDER.encode()).decode()


@pytest.fixture(params=["connect", "connect+schema", "debezium", "debezium+schema"])
def read(request):
    """Decodes a row in each wrapping, and checks that batches of it give the same."""
    envelope, _, schema = request.param.partition("+")

    def read(row, **config):
        record = change(row) if envelope == "debezium" else row
        value = json.dumps(wrapped(record) if schema else record).encode()
        decoder = Decoder(InputConfig(envelope=envelope, **config))
        values, keys = [value] * 3, [None] * 3
        assert in_batches(decoder, values, keys) == list(one_by_one(decoder, values, keys))
        return decoder.decode(value)

    return read


def test_a_decimal_with_its_own_scale_is_a_number_without_a_schema(read):
    price, seventeen = {"scale": 2, "value": "BOI="}, {"scale": 0, "value": "EQ=="}
    assert read(ROW | {"id": seventeen, "amount": price}) == EVENT
    nested = read({"order": {"total": price}, "past": [{"scale": 1, "value": "/w=="}]})
    assert nested.features == {"order.total": 12.5, "past.0": -0.1}


@pytest.mark.parametrize("value", ["very good", "", 7])
def test_an_object_that_only_has_a_decimals_keys_stays_an_object(read, value):
    assert read({"a": {"scale": 5, "value": value}}).features == {"a.scale": 5, "a.value": value}


@pytest.mark.parametrize(
    "value",
    [
        PLACEHOLDER,
        IN_BASE64,
        PLACEHOLDER.encode().hex(),
        [PLACEHOLDER],
        [IN_BASE64],
        list(PLACEHOLDER.encode()),
        {PLACEHOLDER: PLACEHOLDER},
        json.dumps({PLACEHOLDER: PLACEHOLDER}, separators=(",", ":")),
    ],
    ids=["text", "bytes", "hex", "texts", "byte strings", "integers", "map", "map as JSON"],
)
def test_an_unavailable_value_is_missing_in_every_type(read, value):
    assert read(ROW | {"notes": value}) == EVENT
    assert read(ROW | {"label": value}).label is None


@pytest.mark.parametrize("mark", [{"__deleted": "true"}, {"__deleted": True}, {"__op": "d"}])
def test_a_row_that_is_marked_as_deleted_is_skipped(read, mark):
    for row in (ROW | mark, {"features": {"amount": 1} | mark}):
        with pytest.raises(Tombstone):
            read(row)


@pytest.mark.parametrize("mark", [{"__deleted": "false"}, {"__deleted": False}, {"__op": "u"}])
def test_the_marker_is_no_feature(read, mark):
    assert read(ROW | mark) == EVENT


def test_a_marker_may_be_the_label_or_a_declared_feature(read):
    assert read({"x": 1, "__deleted": "true"}, label="__deleted") == Event(None, {"x": 1}, "true")
    assert read({"__op": "u"}, types={"__op": "category"}).features == {"__op": "u"}


def test_a_mongodb_document_is_read_from_its_string(read):
    document = {
        "_id": {"$oid": "65f0"},
        "amount": {"$numberDecimal": "12.50"},
        "card": {"uses": {"$numberLong": "9007199254740993"}, "age": [{"$numberInt": "3"}]},
        "made": {"$date": {"$numberLong": "1772357400000"}},
        "seen": {"$date": "2026-03-01T09:30:00Z"},
        "hash": {"$binary": {"base64": "AQID", "subType": "00"}},
        "odd": {"$numberLong": "many"},
        "label": "ok",
    }
    features = {
        "amount": 12.5,
        "card.uses": 2**53 + 1,
        "card.age.0": 3,
        "made": 1772357400000,
        "seen": "2026-03-01T09:30:00Z",
        "hash": "AQID",
        "odd.$numberLong": "many",
    }
    for config in ({}, {"id": "_id"}):
        assert read(json.dumps(document), **config) == Event("65f0", features, "ok")
    assert read(json.dumps(ROW | {"_id": 4})).id == 17


@pytest.mark.parametrize(
    ("column", "expected"), [('{"$oid": "65f0"}', "65f0"), ({"scale": 0, "value": "EQ=="}, 17)]
)
def test_a_keys_column_is_read_as_the_rows_is(column, expected):
    key = json.dumps({"id": column}).encode()
    for path in ("$key", "$key.id"):
        assert decode(change({"x": 1}), key, id=path, envelope="debezium").id == expected


def test_a_string_that_holds_no_row_is_refused_with_its_cause():
    with pytest.raises(BadEvent, match="`after` is neither an object nor a JSON object"):
        decode(change("{cut"), envelope="debezium")
    with pytest.raises(BadEvent, match=r"JSON inside a JSON string.*input\.envelope"):
        decode(json.dumps(ROW))


def test_finding_the_row_leaves_the_record_for_the_fields_that_are_copied():
    record = {"a": {"scale": 0, "value": "EQ=="}, "b": [PLACEHOLDER], "__op": "c"}
    before = deepcopy(record)
    assert Decoder(InputConfig(envelope="connect")).parse(record, None) == {"a": 17, "__op": "c"}
    assert record == before
