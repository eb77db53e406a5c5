"""Decimals, deletions and unavailable values as Kafka Connect's registry converters write them."""

import json

import pytest

from levbag.batch.refusals import BadEvent, Tombstone
from levbag.kafka.registry.client import SchemaTexts
from levbag.kafka.registry.json_schema import json_schema_reader
from tests.formats.writers import FORMATS, avro_record, reader

NAME = "org.apache.kafka.connect.data.Decimal"
DECIMAL = {"title": NAME, "connect.type": "bytes", "connect.parameters": {"scale": "2"}}
PLACEHOLDER = "__debezium_unavailable_value"


def test_decimals_under_json_schema_are_numbers(registry, writers):
    columns = {
        "price": {"oneOf": [{"type": "null"}, DECIMAL]},
        "numeric": DECIMAL,
        "past": {"type": "array", "items": DECIMAL},
        "fees": {"type": "object", "additionalProperties": DECIMAL},
        "debt": {"type": "object", "title": "io.debezium.data.VariableScaleDecimal"},
        "code": {"type": "string"},
    }
    schema = {
        "title": "Envelope",
        "properties": {"after": {"$ref": "#/definitions/Value"}},
        "definitions": {"Value": {"properties": columns}},
    }
    row = {"price": "BOI=", "numeric": 1.5, "past": ["/w=="], "fees": {"card": "Bw=="}}
    row |= {"debt": {"scale": 1, "value": "Bw=="}, "code": "BOI="}
    write, read = (
        writers.json_schema(schema),
        reader(registry.url, "json-schema", envelope="debezium"),
    )
    numbers = {"price": 12.5, "numeric": 1.5, "past.0": -0.01, "fees.card": 0.07, "debt": 0.7}
    assert read(write({"op": "c", "after": row})).features == numbers | {"code": "BOI="}
    with pytest.raises(BadEvent) as raised:
        read(write({"op": "c", "after": {"numeric": "no decimal"}}))
    assert raised.value.reason == "undecodable"


def test_a_json_schema_may_refer_to_another_and_to_itself():
    root = {"properties": {"price": {"$ref": "money.json"}, "next": {"$ref": "#"}}}
    read = json_schema_reader(SchemaTexts(json.dumps(root), {"money.json": json.dumps(DECIMAL)}))
    assert read(b'{"next": {"price": "BOI="}}') == {"next": {"price": 12.5}}
    assert read(b"{cut") == b"{cut"


def test_connects_avro_decimal_needs_no_logical_type(registry, writers):
    kind = {"type": "bytes", "connect.name": NAME, "connect.parameters": {"scale": "2"}}
    value = writers.avro(avro_record("Row", price=kind))({"price": (1250).to_bytes(2)})
    assert reader(registry.url, "avro")(value).features == {"price": 12.5}


def test_unavailable_bytes_and_arrays_are_missing_in_avro(registry, writers):
    schema = avro_record("Row", x="long", scan="bytes", ids={"type": "array", "items": "int"})
    row = {"x": 1, "scan": PLACEHOLDER.encode(), "ids": list(PLACEHOLDER.encode())}
    read = reader(registry.url, "avro", envelope="connect")
    assert read(writers.avro(schema)(row)).features == {"x": 1}


@pytest.mark.parametrize("format", FORMATS)
def test_a_flattened_deletion_is_skipped_in_each_format(registry, writers, format):
    row = {"x": 1, "notes": PLACEHOLDER, "__deleted": "false"}
    write, read = writers.like(format, row), reader(registry.url, format, envelope="connect")
    assert read(write(row)).features == {"x": 1}
    with pytest.raises(Tombstone):
        read(write(row | {"__deleted": "true"}))
