import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from tests.formats.writers import avro_record, reader

UUID = uuid.UUID(int=7)
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
VARIABLE = avro_record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
CHAIN = avro_record("Link", x="int", next=["null", "Link"])
NULLS = avro_record("Row", x={"type": "array", "items": "null"})


@pytest.mark.parametrize(
    ("kind", "written", "features"),
    [
        (["null", "double", "string"], None, {"x": None}),
        (["null", "double", "string"], "a", {"x": "a"}),
        (["null", avro_record("In", y="boolean")], {"y": True}, {"x.y": True}),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", {"x": "B"}),
        ({"type": "array", "items": "float"}, [0.5, float("nan")], {"x.0": 0.5, "x.1": None}),
        ({"type": "array", "items": "null"}, [None], {"x.0": None}),
        ({"type": "map", "values": "long"}, {"k": -(2**63)}, {"x.k": -(2**63)}),
        (["null", MONEY], Decimal("-12.34"), {"x": -12.34}),
        (MONEY | {"scale": 0}, Decimal(2**60 + 1), {"x": 2**60 + 1}),
        (MONEY | {"type": "fixed", "name": "F", "size": 9}, Decimal("1.50"), {"x": 1.5}),
        (VARIABLE, {"scale": 3, "value": b"\x04\xd2"}, {"x": 1.234}),
        (MILLIS, datetime(1970, 1, 2, tzinfo=UTC), {"x": 86_400_000}),
        (MILLIS, 2**63 - 1, {"x": 2**63 - 1}),
        ({"type": "int", "logicalType": "date"}, date(1970, 1, 11), {"x": 10}),
        ({"type": "string", "logicalType": "uuid"}, UUID, {"x": str(UUID)}),
        (
            {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"},
            UUID.bytes,
            {"x": str(UUID)},
        ),
        ("bytes", b"\xff\x00", {"x": "/wA="}),
        (
            CHAIN,
            {"x": 1, "next": {"x": 2, "next": None}},
            {"x.x": 1, "x.next.x": 2, "x.next.next": None},
        ),
    ],
)
def test_values_are_plain_and_survive_the_journal(registry, writers, kind, written, features):
    record = writers.avro(avro_record("Row", x=kind))({"x": written})
    event = reader(registry.url, "avro")(record)
    assert event.features == features
    assert msgspec.json.decode(msgspec.json.encode(event), type=Event) == event


def test_a_schema_may_refer_to_others(registry, writers):
    def schema(record, *names):
        references = [SchemaReference(name, name, 1) for name in names]
        return Schema(json.dumps(record), "AVRO", references)

    writers.client.register_schema("a.Price", schema(avro_record("a.Price", net=MONEY)))
    writers.client.register_schema("b.Item", schema(avro_record("b.Item", p="a.Price"), "a.Price"))
    write = writers.avro(schema(avro_record("Row", one="b.Item", two="b.Item"), "b.Item"))
    record = write({"one": {"p": {"net": Decimal("1.25")}}, "two": {"p": {"net": Decimal(2)}}})
    assert reader(registry.url, "avro")(record).features == {"one.p.net": 1.25, "two.p.net": 2}


def test_a_debezium_change_gives_its_row_and_its_key_the_id(registry, writers):
    row = avro_record("Value", amount=MONEY, label="string")
    write = writers.avro(
        avro_record("Env", before=["null", row], after=["null", "Value"], op="string")
    )
    key = writers.avro(avro_record("Key", order="long"), field="key")({"order": 17})
    read = reader(registry.url, "avro", envelope="debezium", id="$key")
    values = {"amount": Decimal("9.99"), "label": "ok"}
    created = write({"before": None, "after": values, "op": "c"})
    assert read(created, key) == Event(17, {"amount": 9.99}, "ok")
    with pytest.raises(Tombstone):
        read(write({"before": values, "after": None, "op": "d"}), key)


def test_a_java_long_key_is_not_taken_for_a_schema_id(registry, writers):
    value = writers.avro(avro_record("Row", x="int"))({"x": 1})
    key = (2**24 + 5).to_bytes(8)
    assert key[:5] == value[:5]
    assert reader(registry.url, "avro", id="$key")(value, key).id == 2**24 + 5

    key = writers.avro("long", field="key")(10_000)
    assert len(key) == 8
    assert reader(registry.url, "avro", id="$key")(value, key).id == 10_000


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (NULLS, b"\xfe" + b"\xff" * 7 + b"\x7f\0"),
        (CHAIN, b"\2" * 1_000_000),
        (avro_record("Self", again="Self"), b""),
        (avro_record("Row", x="string"), b"\xfe" + b"\xff" * 7 + b"\x7f"),
        (avro_record("Row", x="long"), b"\xff" * 1_000_000),
        (avro_record("Row", x="int"), b"\2left over"),
    ],
    ids=["2^62 nulls", "deep chain", "endless", "2^62 letters", "endless number", "left over"],
)
def test_garbage_that_asks_for_too_much_is_refused(registry, schema, body):
    stored = registry.register("s", {"schema": json.dumps(schema)})
    with pytest.raises(BadEvent) as refusal:
        reader(registry.url, "avro")(stored["id"].to_bytes(5) + body)
    assert refusal.value.reason == "undecodable"
