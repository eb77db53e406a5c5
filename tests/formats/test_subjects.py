"""A record's subject picks the registry's context, and tells a bad id from a missing right."""

import json

import pytest

from levbag.batch.refusals import BadEvent
from levbag.errors import Failure, TryLater
from tests.formats.writers import avro_record, reader

FIRST, UNKNOWN = b"\0\0\0\0\1\2", b"\0\0\0\0\x63\2"


def register(registry, subject, name="Row", references=(), **types):
    schema = {"schema": json.dumps(avro_record(name, **types)), "references": list(references)}
    return b"\0" + registry.register(subject, schema)["id"].to_bytes(4)


def test_one_id_means_another_schema_in_each_topic_and_in_the_key(registry):
    register(registry, "unrelated-value", wrong="int")
    register(registry, ":.shop:events-value", x="int")
    register(registry, ":.bank:more-value", y="int")
    register(registry, ":.keys:events-key", order="int")
    read = reader(registry.url, "avro", id="$key.order")
    for _ in range(2):
        event = read(FIRST, FIRST)
        assert (event.id, event.features) == (1, {"x": 1})
    read = reader(registry.url, "avro")
    found = [read(FIRST, topic=topic).features for topic in ("events", "more", "events")]
    assert found == [{"x": 1}, {"y": 1}, {"x": 1}]


def test_an_id_that_one_topic_lacks_is_still_read_in_another(registry):
    register(registry, ":.bank:more-value", y="int")
    read = reader(registry.url, "avro")
    with pytest.raises(BadEvent, match="no schema 1"):
        read(FIRST)
    assert read(FIRST, topic="more").features == {"y": 1}


def test_references_are_looked_up_in_their_schemas_context(registry):
    def to(subject):
        return [{"name": subject.title(), "subject": subject, "version": 1}]

    register(registry, "bank", "Bank", wrong="int")
    register(registry, ":.shop:bank", "Bank", code="int")
    register(registry, ":.shop:card", "Card", to("bank"), bank="Bank")
    prefix = register(registry, ":.shop:events-value", "Row", to("card"), card="Card")
    assert reader(registry.url, "avro")(prefix + b"\2").features == {"card.bank.code": 1}


def test_a_key_of_eight_bytes_is_no_long_if_its_subject_is_in_a_context(registry):
    register(registry, "events-value", x="int")
    key = register(registry, ":.shop:events-key", order="string") + b"\4p1"
    assert reader(registry.url, "avro", id="$key")(FIRST, key).id == "p1"


@pytest.mark.parametrize("looks_beyond_subject", [True, False])
def test_a_subject_that_is_named_for_the_record_is_found(registry, looks_beyond_subject):
    registry.looks_beyond_subject = looks_beyond_subject
    register(registry, "com.example.Row", x="int")
    assert reader(registry.url, "avro")(FIRST).features == {"x": 1}


@pytest.mark.parametrize(
    ("subject", "also_readable"),
    [("events-value", []), (":.shop:events-value", []), ("com.example.Row", ["events-value"])],
)
def test_a_403_for_an_unknown_id_is_a_dead_letter(registry, subject, also_readable):
    register(registry, subject, x="int")
    registry.readable = {subject, *also_readable}
    read = reader(registry.url, "avro")
    with pytest.raises(BadEvent) as refusal:
        read(UNKNOWN)
    assert refusal.value.reason == "unknown_schema"
    assert read(FIRST).features == {"x": 1}


def test_a_schema_that_was_read_before_shows_our_rights_only_while_it_still_can_be(registry):
    register(registry, "com.example.Row", x="int")
    registry.readable = {"com.example.Row"}
    read = reader(registry.url, "avro")
    read(FIRST)
    with pytest.raises(BadEvent):
        read(UNKNOWN)
    registry.readable = set()
    with pytest.raises(Failure, match="refuses our credentials"):
        read(b"\0\0\0\0\x64\2")


@pytest.mark.parametrize("readable", [set(), {"more-value"}], ids=["none", "another topic's"])
def test_a_missing_right_stops_us_and_is_named(registry, readable):
    register(registry, "events-value", x="int")
    register(registry, "more-value", y="int")
    registry.readable = readable
    with pytest.raises(Failure, match="right to read the subject events-value") as failure:
        reader(registry.url, "avro")(FIRST)
    assert not isinstance(failure.value, TryLater)


def test_a_long_key_needs_no_right_on_a_key_subject(registry):
    register(registry, "events-value", x="int")
    registry.readable = {"events-value"}
    assert reader(registry.url, "avro", id="$key")(FIRST, (2**24).to_bytes(8)).features == {"x": 1}
