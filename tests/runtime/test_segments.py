"""`metrics.by`, from records to the text that Prometheus scrapes."""

import json
from collections import defaultdict

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from levbag.codecs.record_decoder import RecordDecoder
from levbag.config.loading import validate_config
from levbag.errors import BadUsage
from levbag.features.segments import segments_of
from levbag.kafka.reader import Record
from levbag.models.current import Generation
from levbag.serving.predictor import Predictor, RecordLimits
from levbag.serving.request import parse_request
from tests.support.memory_leader import BASE
from tests.support.memory_service import HANDOVER
from tests.support.pipeline import LateLabel

BY_SHOP = {"input": {"ignore": ["shop"]}, "metrics": {"by": "shop", "window": 100}}


def figures(leader):
    """By metric, and then by value. An overall figure has no value."""
    text, found = generate_latest(leader.monitor.metrics.registry).decode(), defaultdict(dict)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            found[sample.name.removeprefix("levbag_")][sample.labels.get("value")] = sample.value
    return found


def send(leader, first, shops):
    """An event for each shop, and then their labels."""
    ids = range(first, first + len(shops))
    events = [{"id": id, "x": id % 3, "shop": shop} for id, shop in zip(ids, shops, strict=True)]
    leader.send(*events, *(LateLabel(id=id, label="ok" if id % 3 else "fraud") for id in ids))


def test_each_segment_has_the_figures_of_the_answers_that_it_was_served(new_leader):
    leader = new_leader("service", **BY_SHOP)
    send(leader, 0, ["gone"] * 60)
    shops = [17, "17", "b", None, 17.0] * 20
    send(leader, 60, shops)
    answers = list(map(json.loads, leader.kafka.committed_values("m-predictions")))[60:]
    shown = figures(leader)
    assert shown["segment_labels"] == {"17": 60, "b": 20, "(missing)": 20}
    own = [one for one, shop in zip(answers, shops, strict=True) if shop == "b"]
    pairs = [(one["prediction"] == "fraud", one["id"] % 3 == 0) for one in own]
    hits, frauds = pairs.count((True, True)), sum(truth for _, truth in pairs)
    assert shown["segment_accuracy_ratio"]["b"] == (hits + pairs.count((False, False))) / 20
    assert shown["segment_positives"]["b"] == frauds
    assert shown["segment_recall_ratio"]["b"] == hits / frauds
    losses = [shown["segment_log_loss"][name] * n for name, n in shown["segment_labels"].items()]
    assert sum(losses) / 100 == pytest.approx(shown["log_loss"][None])
    assert leader.state.models.champion.feature_types.keys() == {"x"}
    assert not any("metrics.by" in one for one in leader.monitor.status()["warnings"])


def test_the_series_are_bounded_and_follow_the_stream(new_leader):
    leader = new_leader("service", **BY_SHOP)
    send(leader, 0, [*range(20)] * 3 + [*range(100, 120)] * 2)
    assert figures(leader)["segment_labels"] == {str(n): 3 for n in range(20)} | {"(other)": 40}
    send(leader, 100, [*range(200, 298), "a", "a"])
    assert figures(leader)["segment_labels"] == {"a": 2, "(other)": 98}


def test_odd_values_stay_apart_from_each_other_and_from_the_rest(new_leader):
    leader = new_leader("service", **BY_SHOP)
    plain = ['a"} 1\\', "<b>Zoë</b>"]
    odd = ["(other)", "(missing)", "a\0\n", "a\1\n", "x" * 90_000, "x" * 90_001]
    send(leader, 0, plain + odd)
    names = list(figures(leader)["segment_labels"])
    send(leader, 10, [*(set(names) - {*plain}), {"an": "object"}, ["a list"]])
    counts = figures(leader)["segment_labels"]
    assert counts.pop("(missing)") == 2
    assert list(counts.values()) == [1] * 14
    assert {*plain} <= counts.keys()
    assert all(len(name) <= 80 and name.isprintable() and name != "(other)" for name in counts)


@pytest.mark.parametrize("has_snapshot", [False, True])
def test_the_figures_survive_a_restart_and_a_standby_has_them(new_leader, has_snapshot):
    leader = new_leader("service", **BY_SHOP)
    send(leader, 0, list("aab") * 10)
    if has_snapshot:
        leader.snapshot()
    send(leader, 30, list("bc"))
    leader.send({"id": "waits", "x": 1, "shop": "d"})
    before = figures(leader)["segment_log_loss"]
    leader.start(**BY_SHOP)
    assert figures(leader)["segment_log_loss"] == before
    leader.send(LateLabel(id="waits", label="ok"))
    assert figures(leader)["segment_labels"] == {"a": 20, "b": 11, "c": 1, "d": 1}
    assert leader.command("rollback", leader.snapshot()).done
    send(leader, 40, ["e"])
    assert figures(leader)["segment_labels"] == {"e": 1}


def test_setting_or_changing_the_field_keeps_the_model_and_what_waits(new_leader):
    leader = new_leader("service")
    send(leader, 0, list("ab"))
    leader.send(*({"id": id, "x": 5, "shop": "a"} for id in "yz"))
    for by, id, expected in (("shop", "y", {"a": 1}), ("x", "z", {"5": 1})):
        leader.snapshot()
        leader.start(metrics={"by": by})
        leader.send(LateLabel(id=id, label="ok"))
        assert figures(leader)["segment_labels"] == expected
    assert (leader.state.checkpoint.generation, leader.monitor.view.quality.count) == (1, 4)


def test_a_requests_value_waits_for_its_label(new_leader):
    leader = new_leader("service", **BY_SHOP, serve={"listen": "127.0.0.1:8080"})
    now, body = leader.kafka.clock.timestamp(), b'{"id": 1, "x": 1, "shop": 17}'
    request = parse_request(body, [], True, now, leader.config)
    predictor = Predictor(leader.config, RecordLimits(1 << 20, 1 << 20))
    (record,) = predictor.answer([request], Generation(1, leader.state.models)).records
    leader.kafka.write(HANDOVER, [now], record)
    leader.send(LateLabel(id=1, label="ok"))
    assert figures(leader)["segment_labels"] == {"17": 1}
    assert leader.learned_features() == [{"x": 1}]


def test_a_field_that_no_event_has_is_warned_of(new_leader):
    leader = new_leader("service", metrics={"by": "shp"})
    leader.send(*({"id": id, "shop": 1} for id in range(100)))
    assert any("'shp', which metrics.by" in one for one in leader.monitor.status()["warnings"])


@pytest.mark.parametrize(
    ("input", "by", "record"),
    [
        ({}, "m.id", {"x": 1, "m": {"id": 17, "y": 2}}),
        ({"ignore": ["m"]}, "m.id", {"x": 1, "m": {"id": 17, "y": 2}}),
        ({"ignore": ["m"]}, "m.0", {"x": 1, "m": ["17", 2]}),
        ({"features": {"x": "number"}}, "features.m", {"features": {"x": 1, "m": 17}}),
        ({}, "m.id", {"m": {"id": 17, "y": 2}, "features": {"x": 1}}),
        ({"ignore": ["m"]}, "m", {"x": 1, "m": 17.0}),
        ({}, "id", {"x": 1, "id": 17}),
    ],
)
def test_the_field_is_found_and_changes_no_feature(input, by, record):
    # The last fits no shape that the others do, so both ways of decoding are used.
    values = [json.dumps(one).encode() for one in [record] * 40 + [record | {"z": [[1]]}]]
    records = [Record("events", 0, n, 1, None, value) for n, value in enumerate(values)]

    def decode(**metrics):
        decoder = RecordDecoder(validate_config(BASE | {"input": input, "metrics": metrics}))
        batches, refusals = decoder.decode(records)
        return list(batches), [cause.reason for _, cause in refusals]

    (found, refusals), (plain, expected) = decode(by=by), decode()
    assert (refusals, expected) == ([], [])
    assert found[0].features.rows() == plain[0].features.rows()
    assert segments_of(found[0], by) == ["17"] * 41


def test_the_records_key_is_refused_as_it_would_never_be_found():
    with pytest.raises(BadUsage, match="name a field of the event"):
        validate_config(BASE | {"metrics": {"by": "$key"}})
