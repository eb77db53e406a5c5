"""Batches of records as plain documents, and our Avro decoder against fastavro's."""

import io
import json

import fastavro
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from levbag.batch.refusals import BadEvent
from levbag.kafka.reader import Record
from levbag.kafka.registry.avro import avro_reader
from levbag.kafka.registry.client import SchemaTexts
from tests.formats.protos import SHOP
from tests.formats.writers import FORMATS, Protos, avro_record, registry_input

ROW, OTHER = {"id": 7, "x": 0.5}, {"name": "é"}


def records(*values, key=None):
    return [Record("events", 0, 0, -1, key, value) for value in values]


def documents(registry, format, batch):
    return registry_input(registry.url, format).deserialize(batch)[0]


def shown(outcome):
    if isinstance(outcome, BadEvent):
        return outcome.reason
    return json.loads(outcome) if isinstance(outcome, bytes) else outcome


@pytest.mark.parametrize("format", FORMATS)
def test_each_record_of_a_batch_has_its_own_schema_and_refusal(registry, writers, format):
    headers = []
    row, other = (writers.like(format, one)(one) for one in (ROW, OTHER))
    bare = writers.like(format, OTHER, headers=headers)(OTHER)
    batch = records(row, row, b"{}", row, other, b"\0\0\0\0\x63", other, row, bare, bare)
    batch[-2].headers = headers
    found = documents(registry, format, batch)
    assert type(found[0]) is (bytes if format == "json-schema" else dict)
    expected = [ROW, ROW, "wrong_format", ROW, OTHER, "unknown_schema", OTHER, ROW, OTHER]
    assert list(map(shown, found[:-1])) == expected
    assert isinstance(found[-1], BadEvent)


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_a_record_that_is_cut_short_spoils_no_other(registry, writers, format):
    row = writers.like(format, ROW)(ROW)
    found = documents(registry, format, records(row, row[:-1], row))
    assert list(map(shown, found)) == [ROW, "undecodable", ROW]


def test_keys_are_read_only_where_they_hold_the_id(registry, writers):
    key = writers.like("avro", ROW, field="key")(ROW)
    keys = [key, b"text", None, key[:-1]]
    batch = [record for one in keys for record in records(writers.like("avro", ROW)(ROW), key=one)]
    assert registry_input(registry.url, "avro").deserialize(batch) == ([ROW] * 4, keys)
    values, keys = registry_input(registry.url, "avro", id="$key.id").deserialize(batch)
    assert (shown(keys[0]), *keys[1:3]) == (ROW, b"text", None)
    assert list(map(shown, values)) == [ROW, ROW, ROW, "undecodable"]


def test_a_value_that_is_no_object_is_left_to_the_json_decoder(registry, writers):
    batch = records(writers.avro("long")(5), writers.avro("bytes")(b"\xff\0"))
    assert documents(registry, "avro", batch) == [b"5", b'"/wA="']


def test_a_record_may_not_expand_past_the_limits(registry, writers):
    blob = writers.avro(avro_record("Row", x="bytes"))({"x": bytes(7 << 19)})
    assert shown(*documents(registry, "avro", records(blob))) == "too_large"

    fields = " ".join(f'field {{name: "f{n}" number: {n} type: TYPE_INT32}}' for n in range(1, 999))
    wide = Protos(
        'name: "wide.proto" syntax: "proto3" message_type {name: "Rows" '
        'field {name: "all" number: 1 type_name: ".Row" label: LABEL_REPEATED}} '
        f'message_type {{name: "Row" {fields}}}'
    )["Rows"]
    write = writers.protobuf(wide)
    batch = records(write(wide(all=[{}] * 1100)), write(wide(all=[{}])))
    refused, small = documents(registry, "protobuf", batch)
    assert (shown(refused), len(small["all"][0])) == ("too_large", 998)


def test_an_unset_protobuf_field_is_missing_though_its_default_is_not_zero(registry, writers):
    row = Protos(
        'name: "old.proto" enum_type {name: "E" value {name: "A" number: 3}} '
        'message_type {name: "Row" field {name: "e" number: 1 type_name: ".E"} '
        'field {name: "x" number: 2 type: TYPE_INT32 default_value: "5"}}'
    )["Row"]
    write, payment = writers.protobuf(row), SHOP["shop.Payment"]
    batch = records(write(row()), write(row(x=5, e=3)))
    batch += records(writers.protobuf(payment)(payment(tip=float("nan"))))
    empty, full, paid = documents(registry, "protobuf", batch)
    assert (empty, full, paid["tip"]) == ({}, {"e": "A", "x": 5}, None)


ENUM = {"type": "enum", "name": "E", "symbols": ["A", "B"]}
MANY = [{"type": "fixed", "name": f"F{size}", "size": size} for size in range(70)]
TREE = avro_record(
    "Tree",
    flag="boolean",
    whole={"type": "long"},
    single="float",
    text="string",
    kind=ENUM,
    either=["null", "double", "string", "bytes"],
    many=MANY,
    numbers={"type": "array", "items": ["null", "int"]},
    children={"type": "map", "values": "Tree"},
)
TEXT = st.text(max_size=5) | st.text(min_size=64, max_size=80)


def trees(children):
    return st.fixed_dictionaries(
        {
            "flag": st.booleans(),
            "whole": st.integers(-(2**63), 2**63 - 1),
            "single": st.floats(width=32),
            "text": TEXT,
            "kind": st.sampled_from(ENUM["symbols"]),
            "either": st.none() | st.floats() | TEXT | st.binary(),
            "many": st.integers(0, len(MANY) - 1).map(bytes),
            "numbers": st.lists(st.none() | st.integers(-(2**31), 2**31 - 1), max_size=3),
            "children": children,
        }
    )


@settings(max_examples=200)
@given(trees(st.dictionaries(TEXT, trees(st.just({})), max_size=2)))
def test_avro_values_are_those_of_fastavro_through_json(tree):
    written, schema = io.BytesIO(), fastavro.parse_schema(TREE)
    fastavro.schemaless_writer(written, schema, tree)
    theirs = fastavro.schemaless_reader(io.BytesIO(written.getvalue()), schema)
    ours = avro_reader(SchemaTexts(json.dumps(TREE), {}))(written.getvalue())
    assert repr(ours) == repr(msgspec.json.decode(msgspec.json.encode(theirs)))


def test_avro_arrays_may_come_in_blocks_with_their_sizes():
    read = avro_reader(SchemaTexts(json.dumps({"type": "array", "items": "int"}), {}))
    assert read(b"\3\4\2\4" + b"\2\6" + b"\0") == [1, 2, 3]
