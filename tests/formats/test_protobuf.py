import base64
import pkgutil

import google.type
import pytest
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from levbag.batch.refusals import BadEvent, Tombstone
from levbag.errors import Failure
from tests.formats.protos import SHOP
from tests.formats.writers import reader

ZEROS = {"count": 0, "channel": "WEB"}


@pytest.mark.parametrize(
    ("fields", "features"),
    [
        ({}, {}),
        ({"tip": 0}, {"tip": 0.0}),
        ({"count": 2**62, "channel": "TILL"}, {"count": 2**62, "channel": "TILL"}),
        ({"channel": 9}, {"channel": "UNKNOWN_9"}),
        ({"card": {"country": "NZ"}}, {"card.country": "NZ"}),
        ({"at": {"seconds": 2, "nanos": 500_000}}, {"at": 2000.5}),
        ({"age": {"value": 0}}, {"age": 0}),
        ({"price": {"value": b"\xfb\x2e", "scale": 2}}, {"price": -12.34}),
        ({"scores": [0.5, float("inf")]}, {"scores.0": 0.5, "scores.1": None}),
        ({"tags": {3: b"\xff\x00"}}, {"tags.3": "/wA="}),
        ({"refunds": {"count": 1}}, {"refunds.count": 1, "refunds.channel": "WEB"}),
    ],
)
def test_values_are_plain_and_only_optional_ones_go_missing(registry, writers, fields, features):
    payment = SHOP["shop.Payment"]
    record = writers.protobuf(payment)(payment(**fields))
    assert reader(registry.url, "protobuf")(record).features == ZEROS | features


@pytest.mark.parametrize("headers", [None, []], ids=["prefix", "header"])
def test_indexes_pick_a_nested_message(registry, writers, headers):
    value = SHOP["shop.Change.Value"]
    record = writers.protobuf(value, headers=headers)(value(x=2**64 - 1))
    assert reader(registry.url, "protobuf")(record, headers=headers).features == {"x": 2**64 - 1}


def test_a_debezium_change_gives_its_row(registry, writers):
    change = SHOP["shop.Change"]
    write, read = writers.protobuf(change), reader(registry.url, "protobuf", envelope="debezium")
    assert read(write(change(after={"x": 3}, op="c"))).features == {"x": 3}
    with pytest.raises(Tombstone):
        read(write(change(op="d")))


def register_importer(registry, file, type_name=None):
    """Made by hand, as importing Google's generated module here would do the reader's work."""
    field = f'field {{name: "x" number: 1 type: TYPE_MESSAGE type_name: "{type_name}"}}'
    row = f'message_type {{name: "Row" {field if type_name else ""}}}'
    text = f'syntax: "proto3" dependency: "{file}" {row}'
    descriptor = text_format.Parse(text, FileDescriptorProto()).SerializeToString()
    schema = {"schemaType": "PROTOBUF", "schema": base64.b64encode(descriptor).decode()}
    return b"\0" + registry.register("events-value", schema)["id"].to_bytes(4) + b"\0"


def nested(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


@pytest.mark.parametrize(
    ("file", "name", "payload", "features"),
    [
        ("decimal", "Decimal", nested(1, b"-12.5e-1"), {"x": -1.25}),
        ("decimal", "Decimal", nested(1, b"9007199254740993"), {"x": 2**53 + 1}),
        ("decimal", "Decimal", b"", {"x": 0}),
        ("interval", "Interval", nested(2, b"\x08\x02"), {"x.end_time": 2000}),
        (
            "phone_number",
            "PhoneNumber",
            nested(2, nested(1, b"NZ")),
            {"x.short_code.region_code": "NZ"},
        ),
        ("localized_text", "LocalizedText", nested(2, b"mi"), {"x.language_code": "mi"}),
    ],
)
def test_googles_common_types_have_plain_values(registry, file, name, payload, features):
    prefix = register_importer(registry, f"google/type/{file}.proto", f".google.type.{name}")
    found = reader(registry.url, "protobuf")(prefix + nested(1, payload)).features
    assert {name: value for name, value in found.items() if value not in (None, "")} == features


def test_any_of_googles_files_may_be_imported(registry):
    modules = pkgutil.iter_modules(google.type.__path__)
    files = [f"google/type/{module.name.removesuffix('_pb2')}.proto" for module in modules]
    assert len(files) >= 17
    read = reader(registry.url, "protobuf")
    for file in [*files, "google/rpc/status.proto", "google/api/field_behavior.proto"]:
        assert read(register_importer(registry, file)).features == {}


@pytest.mark.parametrize("file", ["google/type/absent.proto", "google/absent/x.proto", "os.proto"])
def test_an_import_that_nobody_has_is_named_in_a_dead_letter(registry, file):
    with pytest.raises(BadEvent) as refusal:
        reader(registry.url, "protobuf")(register_importer(registry, file))
    assert refusal.value.reason == "bad_schema"
    assert file in refusal.value.detail


def test_a_registry_that_gives_only_text_stops_us(registry):
    registry.outage = 200, {"schemaType": "PROTOBUF", "schema": "message Row {}"}
    with pytest.raises(Failure, match="format=serialized"):
        reader(registry.url, "protobuf")(b"\0\0\0\0\1\0")
