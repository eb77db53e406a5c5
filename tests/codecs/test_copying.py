"""`output.include` and `output.headers`, from a record to its prediction."""

import json
import random
from functools import partial

import msgspec
import pytest

from levbag.batch.refusals import Reason
from levbag.codecs import outputs
from levbag.codecs.output_formats import FORMATS, serializer
from levbag.codecs.prediction_size import PredictionSize
from levbag.codecs.record_decoder import RecordDecoder
from levbag.config.loading import validate_config
from levbag.kafka.reader import Record
from levbag.pipeline.pipeline import Pipeline
from levbag.runtime.processor import ProcessorSetup
from levbag.runtime.publisher import Publisher
from levbag.runtime.scorer import ScorerProcessor
from tests.support.memory_leader import BASE, MemoryLeader
from tests.support.pipeline import LateLabel, LocalPipeline


def config_with(input=None, **output):
    return validate_config(BASE | {"input": input or {}, "output": output})


def record(event, headers=None):
    value = event if isinstance(event, bytes) else json.dumps(event).encode()
    return Record("events", 0, 0, 0, None, value, headers)


def scored(config, records, limit=1 << 20):
    """A scorer's processor, when it has published these records."""
    setup = ProcessorSetup(config, RecordDecoder(config), lambda _: limit)
    processor = ScorerProcessor(setup, LocalPipeline().models, generation=1)
    with processor.publishing(type("Writer", (), {"send_ahead": lambda *_: None})()):
        processor.process(records)
    return processor


def included(event, paths, **input):
    ((_, value),) = scored(config_with(input, include=paths), [record(event)]).output.predictions
    return json.loads(value)["input"]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"id": 7, "label": 1, "zip": "007", "x": "N/A"}, {"id": 7, "label": 1, "zip": "007"}),
        ({"x": "N/A", "n": 2**70, "t": True}, {"x": "N/A", "n": 2**70, "t": True, "absent": None}),
        ({"a": {"b": [{"c": 1}, 2]}}, {"a": {"b": [{"c": 1}, 2]}, "a.b.0.c": 1, "a.b.1": 2}),
        ({"a": [1], "b": 2}, {"a.1": None, "a.-1": None, "a.x": None, "b.c": None}),
        ({"a.b": {"c": 0}, "a": {"d.e": False}}, {"a.b.c": 0, "a.d.e": False}),
        ({"features": {"x": 1}, "shop": "s"}, {"x": 1, "features.x": 1, "shop": "s"}),
        ({"x": 1}, {"features.x": 1}),
        (b'{"x": NaN, "y": 1e999, "z": "a\\nb"}', {"x": None, "y": None, "z": "a\nb"}),
    ],
)
def test_a_path_gives_the_value_as_it_came(event, expected):
    assert json.dumps(included(event, list(expected))) == json.dumps(expected)


def test_paths_start_inside_an_envelope():
    change = {"op": "u", "before": {"shop": "old"}, "after": {"id": 1, "shop": "new"}}
    event = {"schema": {}, "payload": change}
    assert included(event, ["shop", "op"], envelope="debezium") == {"shop": "new", "op": None}


def test_each_prediction_has_its_own_events_fields_among_refused_records():
    deep = json.loads("[" * 17 + "]" * 17)
    events = [{"id": n, "x": n, "shop": deep if n % 7 == 3 else f"s{n}"} for n in range(100)]
    records = [record(b"junk" if n % 11 == 5 else event) for n, event in enumerate(events)]
    output = scored(config_with({"ignore": "shop"}, include="shop"), records).output
    answers = [json.loads(value) for _, value in output.predictions]
    kept = [n for n in range(100) if n % 7 != 3 and n % 11 != 5]
    assert [(one["id"], one["input"]["shop"]) for one in answers] == [(n, f"s{n}") for n in kept]
    assert output.refusals == {Reason.NOT_JSON: 9, Reason.TOO_DEEP: 100 - 9 - len(kept)}


def test_headers_are_copied_as_they_are():
    headers = [("a", b"\xff"), ("other", b"1"), ("b", None), ("A", b"2"), ("a", b"")]
    records = [record({"id": 1}), record({"id": 2}, headers)]
    none, some = scored(config_with(headers=["b", "a"]), records).output.predictions
    assert (none[2], some[2]) == ([], [("a", b"\xff"), ("b", None), ("a", b"")])
    assert b"input" not in some[1]


def test_an_included_field_is_not_learned_stored_or_handed_over(tmp_path):
    sections = {"input": {"ignore": "email"}, "output": {"include": "email"}}
    events = [{"id": n, "x": n, "email": f"secret-{n}"} for n in range(6)]
    leader = MemoryLeader(tmp_path)
    leader.start(input=sections["input"])
    leader.start(**sections)
    leader.send(*events[:3])
    leader.send(LateLabel(id=0, label="a"), events[3], LateLabel(id=1, label="b"), *events[4:])
    answers = [json.loads(value) for value in leader.kafka.committed_values("m-predictions")]
    assert [(one["input"], one["model"]["generation"]) for one in answers] == [
        ({"email": event["email"]}, 1) for event in events
    ]
    assert leader.learned_features() == [{"x": 0}, {"x": 1}]
    assert "secret" not in repr(leader.journal())
    leader.close()

    handed_over = scored(leader.config, list(map(record, events))).scored
    assert len(handed_over.events) == 6
    assert "secret" not in repr(handed_over)


@pytest.mark.parametrize("format", ["json", *FORMATS])
def test_a_prediction_that_was_let_through_fits_with_what_it_copies(format):
    paths, limit, chance = [f"f{n}" for n in range(100)], 4000, random.Random(1)
    settings = {} if format == "json" else {"format": format, "schema_registry": "http://a"}
    config = config_with({"features": {"x": "number"}}, include=paths, headers="h", **settings)
    serialize = outputs.as_json if format == "json" else serializer(FORMATS[format](), 1)
    records = [
        record(
            {"x": 1, "label": f"c{n % 3}"} | dict.fromkeys(paths, chance.choice([0.5, [], -1])),
            [("h", bytes(chance.randrange(1500)))] * chance.randrange(4),
        )
        for n in range(60)
    ]
    models, lengths, refusals = LocalPipeline().models, [], []
    size = PredictionSize(models.champion.schema, "m", "events", 0, limit)
    (batch,), _ = RecordDecoder(config).decode(records)
    for result in Pipeline(models).process(batch, partial(size.refused, records)):
        refusals += [cause for _, cause in result.refusals]
        for one in outputs.output_records(result.served, records, config, 1):
            headers = sum(len(name) + len(value) + 4 for name, value in one.headers)
            lengths.append(len(*serialize([one.value])) + headers + outputs.FRAMING_BYTES)
    assert limit * 0.5 < max(lengths) <= limit
    assert {(one.reason, "output.include" in one.detail) for one in refusals} == {
        (Reason.TOO_LARGE, True)
    }
    assert models.champion.learned == len(lengths) == 60 - len(refusals)


def test_what_is_copied_counts_toward_a_transactions_size():
    records = [record({"x": 1}, [("h", bytes(100_000))])] * 3
    assert scored(config_with(headers="h"), records).nbytes > 300_000


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("headers", [[], ["h"]])
def test_a_prediction_from_the_hand_over_is_published_as_our_own_is(format, headers):
    config = config_with(include=["n", "card"], headers=headers)
    event = {"id": 1, "n": 2**64, "card": {"a": 1.0}}
    records = [record(event, [("h", b"\xff"), ("h", None)]), record({"x": 1})]
    (batch,), _ = RecordDecoder(config).decode(records)
    (result,) = Pipeline(LocalPipeline().models, learns=False).process(batch)
    built = outputs.output_records(result.served, records, config, 1)
    carried = msgspec.json.decode(msgspec.json.encode(built), type=list[outputs.OutputRecord])
    published = []
    publisher = Publisher(config, serializer(FORMATS[format](), 1), 1, published)
    with publisher.in_background(None, LocalPipeline().learner, None):
        publisher.add(result.served, records)
        publisher.add_built(carried)
    assert published[:2] == published[2:]
    assert [len(one) for one in published] == [2 + len(headers)] * 4


def test_a_field_is_copied_however_its_accents_are_written():
    assert included({"cou\u0302t": 2}, ["co\u00fbt"]) == {"co\u00fbt": 2}
