import pytest

from levbag.errors import Failure
from levbag.events.event import Tombstone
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


def test_a_registry_that_gives_only_text_stops_us(registry):
    registry.outage = 200, {"schemaType": "PROTOBUF", "schema": "message Row {}"}
    with pytest.raises(Failure, match="format=serialized"):
        reader(registry.url, "protobuf")(b"\0\0\0\0\1\0")
