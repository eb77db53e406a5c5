"""Dumps of topics whose records have an envelope, or their id in the key."""

import json

import pytest

from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.config.late_labels import LateLabelsConfig
from levbag.offline.delay import LabelSplitter
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings

ROW = {"price": "BNI=", "churn": "yes"}
CENTS = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
SCHEMA = {"fields": [{"field": "price", **CENTS}]}
CONNECT = {"schema": SCHEMA, "payload": ROW}
DEBEZIUM = {
    "schema": {"fields": [{"field": "after", **SCHEMA}]},
    "payload": {"before": None, "after": ROW, "op": "c"},
}
DUMPS = pytest.mark.parametrize(
    ("envelope", "record"), [("connect", CONNECT), ("debezium", DEBEZIUM)]
)


@DUMPS
def test_columns_are_found_inside_the_envelope(read, envelope, record):
    file = read(json.dumps(record), {"envelope": envelope})
    assert (file.ids, file.features, file.labels) == ([1], [{"price": 12.34}], ["yes"])


@DUMPS
def test_an_envelope_that_the_config_does_not_name_is_noted(read, envelope, record):
    assert f"input.envelope: {envelope}" in read(json.dumps(record)).notes


@DUMPS
@pytest.mark.parametrize("late_id", [None, "ref", "$key.ref"])
def test_a_label_is_taken_out_of_its_envelope(read, envelope, record, late_id):
    file = read(json.dumps(record), {"envelope": envelope})
    event, label = LabelSplitter(file.input, LateLabelsConfig(id=late_id)).split(file.records[0])
    assert Decoder(file.input).decode(event.value, event.key).label is None
    late_input = file.input.model_copy(update={"id": late_id or "id"})
    late = Decoder(late_input, labels_only=True).decode(label.value, label.key)
    assert (late.id, late.label) == (1, "yes")


def test_deletions_and_tombstones_are_not_rejected(tmp_path):
    records = [DEBEZIUM, {"before": ROW, "after": None, "op": "d"}, None, DEBEZIUM]
    (tmp_path / "dump").write_text("\n".join(map(json.dumps, records)))
    with open_source(str(tmp_path / "dump"), InputConfig(envelope="debezium")) as source:
        evaluation = Evaluation(source, Settings(members=1))
        assert sum(len(result.served) for result in evaluation.results()) == 2
    assert evaluation.summary()["rejected"] == 0
    assert "changes that leave no row were skipped: 1" in evaluation.warnings()


@pytest.mark.parametrize(
    ("content", "event_id"),
    [
        ('{"ref": "r7"}\t{"x": 1, "label": "a"}', "r7"),
        ('{"ref": "r7", "x": 1, "label": "a"}', "r7"),
        ('{"x": 1, "label": "a"}', 1),
        ("ref,x,label\nr7,1,a\n", "r7"),
    ],
)
def test_an_id_in_the_key_comes_from_the_dumps_key_or_the_row(read, content, event_id):
    assert read(content, {"id": "$key.ref"}).ids == [event_id]


def test_a_table_is_wrapped_as_the_config_expects(read):
    file = read("x,label\n1,a\n", {"envelope": "debezium"})
    assert (file.features, file.labels) == ([{"x": 1}], ["a"])
