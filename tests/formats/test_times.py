"""`input.time` in the types that Avro, Protobuf and Debezium have for a time."""

import json
from datetime import UTC, datetime

import pytest

from levbag.codecs.record_decoder import RecordDecoder, as_they_are
from levbag.config.loading import validate_config
from levbag.kafka.reader import Record
from tests.formats.protos import SHOP
from tests.formats.writers import avro_record, registry_input
from tests.support.replicas import BASE

WHEN = datetime(2026, 3, 1, 9, 30, 0, 123_000, UTC)
MILLISECONDS = 1_772_357_400_123
STAMP = 1_700_000_000_000  # the record's own


def time_of(value, deserialize=as_they_are, **input):
    """The event's time, or why it is refused."""
    config = validate_config(BASE | {"input": {"time": "at", **input}})
    batches, refusals = RecordDecoder(config, deserialize).decode(
        [Record("events", 0, 0, STAMP, None, value)]
    )
    rows = [row for batch in batches for row in batch.aggregate_inputs.rows()]
    return rows[0]["time"] if rows else refusals[0].cause.reason


def from_registry(registry, format, value):
    return time_of(value, registry_input(registry.url, format).deserialize)


@pytest.mark.parametrize(
    ("logical", "written"),
    [
        ("timestamp-millis", WHEN),
        ("timestamp-micros", WHEN),
        ("timestamp-nanos", MILLISECONDS * 10**6),
        ("local-timestamp-micros", MILLISECONDS * 1000),
    ],
)
def test_avros_timestamps(registry, writers, logical, written):
    write = writers.avro(avro_record("Row", at=["null", {"type": "long", "logicalType": logical}]))
    assert from_registry(registry, "avro", write({"at": written})) == MILLISECONDS
    assert from_registry(registry, "avro", write({"at": None})) == STAMP


def test_protobufs_timestamp(registry, writers):
    write = writers.protobuf(payment := SHOP["shop.Payment"])
    assert from_registry(registry, "protobuf", write(payment(at=WHEN))) == MILLISECONDS
    assert from_registry(registry, "protobuf", write(payment())) == STAMP


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("io.debezium.time.Timestamp", MILLISECONDS),
        ("io.debezium.time.MicroTimestamp", MILLISECONDS * 1000 + 400),
        ("io.debezium.time.NanoTimestamp", MILLISECONDS * 10**6 + 400_001),
        ("io.debezium.time.ZonedTimestamp", "2026-03-01T10:30:00.123400+01:00"),
        ("io.debezium.time.IsoTimestamp", "2026-03-01T09:30:00.123Z"),
        ("org.apache.kafka.connect.data.Timestamp", MILLISECONDS),
    ],
)
def test_debeziums_timestamps_with_and_without_a_schema(name, written):
    change = {"op": "c", "ts_ms": 5, "after": {"at": written}}
    after = {"field": "after", "type": "struct", "fields": [{"field": "at", "name": name}]}
    for record in (change, {"schema": {"type": "struct", "fields": [after]}, "payload": change}):
        assert time_of(json.dumps(record).encode(), envelope="debezium") == MILLISECONDS
