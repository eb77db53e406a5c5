"""Files whose rows are JSON in a string."""

import json

import pytest

from levbag.errors import BadUsage

ROW = {"id": 4, "x": 1.5, "label": "ok"}
DEBEZIUM = {"envelope": "debezium"}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def dumped(value, field="payload", key=None):
    return {"topic": "pay", "partition": 0, "offset": 7, "key": key, field: value}


@pytest.mark.parametrize("field", ["payload", "value"], ids=["kcat", "rpk"])
@pytest.mark.parametrize("value", [json.dumps(ROW), ROW], ids=["text", "deserialized"])
def test_a_dump_of_a_topic_gives_its_records(read, field, value):
    file = read(lines(dumped(None, field), dumped(value, field, "k"), dumped("{cut", field)))
    assert (file.objects, file.records[0].key) == ([ROW], b"k")
    assert "dump of a topic" in file.notes
    assert "not JSON" in " ".join(file.problems)


def test_a_label_inside_the_payload_keeps_the_dump_as_it_is(read):
    file = read(lines(dumped(ROW)), {"label": "payload.label"})
    assert (file.labels, file.features[0]["payload.x"]) == (["ok"], 1.5)


def test_mongodb_changes_are_read_also_from_a_dump(read):
    document = {"_id": {"$oid": "65f0"}, "x": {"$numberDouble": "1.5"}, "churn": "yes"}
    change = {"op": "c", "after": json.dumps(document)}
    for line in (change, {"schema": None, "payload": change}, dumped(json.dumps(change))):
        file = read(lines(line), DEBEZIUM)
        assert (file.ids, file.features, file.labels) == (["65f0"], [{"x": 1.5}], ["yes"])
        assert "MongoDB's '_id'" in file.notes


def test_rows_in_another_string_are_refused_with_the_cure(read):
    with pytest.raises(BadUsage, match=r"JSON inside the string 'body'.*fromjson"):
        read(lines({"at": 1, "body": json.dumps(ROW)}))


def test_the_marker_of_deletions_is_not_guessed_to_be_the_label(read):
    file = read(lines({"x": 1, "churn": "no", "__deleted": "false"}), {"envelope": "connect"})
    assert (file.features, file.labels) == ([{"x": 1}], ["no"])


def test_lines_that_are_json_strings_are_not_taken_for_a_table(read):
    text = lines(json.dumps(ROW), None, json.dumps(ROW, indent=1))
    file = read(text, {"envelope": "connect"})
    assert (file.features, file.labels) == ([{"x": 1.5}] * 2, ["ok"] * 2)
    with pytest.raises(BadUsage, match="JSON inside a JSON string"):
        read(text)


def test_a_table_whose_last_column_holds_the_rows_is_refused_with_that_cause(read):
    cell = json.dumps(ROW).replace('"', '""')
    with pytest.raises(BadUsage, match="'value', holds JSON objects"):
        read("offset,value\n" + "".join(f'{n},"{cell}"\n' for n in range(5)))
