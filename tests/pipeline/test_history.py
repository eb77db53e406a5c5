"""Times and aggregates, from records to served features."""

import random
from dataclasses import replace
from itertools import pairwise

import msgspec
import pytest

from levbag.batch.json_rows import to_batches
from levbag.batch.refusals import Reason
from levbag.pipeline.pipeline import Pipeline
from levbag.scoring.handover import ScoredBatch
from levbag.snapshots.snapshot import digest
from tests.support.local_join import WAIT, LocalJoin, label
from tests.support.pipeline import LateLabel, LocalPipeline, answers_of
from tests.support.plain_aggregates import PlainAggregates

START = 1_700_000_000  # seconds: Tuesday 14 November 2023, 22:13:20
AGGREGATES = {
    "user": {"by": "user", "of": "amount", "over": ["10m", "1d"]},
    "pair": {"by": ["user", "shop"], "over": "1h"},
}


def new(aggregates=AGGREGATES, **input):
    return LocalPipeline({"members": 2}, aggregates=aggregates, **{"time": "at"} | input)


def served(results):
    return [row for result in results for row in result.served.features.rows()]


def payment(id, user="u", **more):
    return {"id": id, "at": START + 60 * id, "user": user, "shop": "s", "amount": 10, **more}


def traffic(seed, count=300):
    """Labels come in the event, late, early or never."""
    chance, placed = random.Random(seed), []
    for id in range(count):
        event = payment(id, chance.randrange(8), shop=chance.choice("st"), amount=chance.random())
        truth = chance.choice("aab" if event["user"] % 2 else "bbc")
        if (delay := chance.choice([None, 0, -2.5, 0.5, 7.5, 30.5])) == 0:
            event["label"] = truth
        elif delay:
            placed.append((id + delay, label(id, truth)))
        placed.append((id, event))
    return [record for _, record in sorted(placed, key=lambda pair: pair[0])]


def through_join(folder, records, cuts=(), **config):
    join = LocalJoin(folder, new(ignore="user"), **config)
    for start, end in pairwise([0, *cuts, len(records)]):
        join.commit(1, *records[start:end])
    return join


def everything(results):
    answers = [answer for result in results for answer in answers_of(result.served)]
    return list(zip(served(results), answers, strict=True))


@pytest.mark.parametrize("default_label", [None, "a"])
@pytest.mark.parametrize("seed", range(3))
def test_events_are_served_with_what_was_known_then(tmp_path, seed, default_label):
    records = traffic(seed)
    join = through_join(tmp_path, records, range(9, 400, 31), default_label=default_label)
    twin = PlainAggregates(join.pipeline.models.aggregates.layout.definitions)
    events, labels, expected = {}, {}, []
    for record in records:
        if not isinstance(record, LateLabel):
            events[record["id"]] = record | {"time": 1000 * record["at"]}
            expected.append(pytest.approx(twin.event(events[record["id"]])))
        labels |= {record["id"]: record["label"]} if "label" in record else {}
        if record["id"] in events and record["id"] in labels:
            twin.label(events[record["id"]], labels[record["id"]])
    own = ("user.", "pair.")
    found = [{k: v for k, v in row.items() if k.startswith(own)} for row in served(join.results)]
    assert found == expected


@pytest.mark.parametrize("seed", range(4))
def test_nothing_later_changes_an_earlier_feature_or_prediction(tmp_path, seed):
    chance, records = random.Random(seed), traffic(seed)
    expected = everything(through_join(tmp_path / "all", records).results)
    for cut in chance.sample(range(20, len(records) - 20), 3):
        other = {"user": 1, "amount": 1e6, "at": START, "label": "z"}
        later = [type(r)(r | {k: v for k, v in other.items() if k in r}) for r in records[cut:]]
        # An event's own label is later than its prediction too.
        own = records[cut - 1] | ({"label": "y"} if "label" in records[cut - 1] else {})
        changed = [*records[: cut - 1], type(records[cut - 1])(own), *later]
        found = everything(through_join(tmp_path / str(cut), changed).results)
        earlier = sum(not isinstance(record, LateLabel) for record in records[:cut])
        assert found[:earlier] == expected[:earlier]
        assert found[earlier:] != expected[earlier:]


@pytest.mark.parametrize("default_label", [None, "a"])
def test_cuts_change_nothing_and_a_standby_ends_the_same(tmp_path, default_label):
    records = traffic(7)
    joins = [
        through_join(
            tmp_path / str(step), records, range(step, 400, step), default_label=default_label
        )
        for step in (1, 17, 400)
    ]
    standby = new(ignore="user")
    standby.replay(joins[1].results)
    assert all(everything(join.results) == everything(joins[0].results) for join in joins)
    pipelines = [standby, *(join.pipeline for join in joins)]
    assert len({(one.digest(), digest(one.models.aggregates.export())) for one in pipelines}) == 1


def test_a_label_is_learned_with_the_features_that_were_served(tmp_path):
    join = LocalJoin(tmp_path, new())
    for records in ([payment(0), payment(1)], [payment(2), label(0, "a")], [label(1, "b")]):
        join.commit(1, *records)
    learned = [row for result in join.results for row in result.learned.features.rows()]
    assert learned == served(join.results)[:2]


def test_under_a_default_label_a_label_counts_when_it_comes_and_a_default_at_its_deadline(tmp_path):
    join = LocalJoin(tmp_path, new(), default_label="ok")
    join.commit(1, payment(0), payment(1), label(0, "fraud"))
    join.commit(2, payment(2))
    join.commit(1 + WAIT)
    join.commit(1 + WAIT, payment(3))
    before, after = served(join.results)[2:]
    assert (before["user.labels.1d"], before["user.rate.fraud.1d"]) == (pytest.approx(1, 0.01), 1)
    assert after["user.labels.1d"] == pytest.approx(2, 0.01)
    assert after["user.rate.fraud.1d"] == pytest.approx(0.5, 0.01)


def test_an_event_or_a_label_that_is_sent_again_counts_once(tmp_path):
    join = LocalJoin(tmp_path, new())
    join.commit(1, payment(0), payment(0), label(0, "a"), label(0, "a"), payment(1) | {"at": START})
    last = served(join.results)[-1]
    assert (last["user.count.1d"], last["user.labels.1d"]) == (1, 1)


def test_a_refused_event_does_not_count():
    pipeline = new()
    answers = pipeline.send(payment(0, amount="much"), payment(0, at="soon"), payment(0))
    assert [each.reason for each in answers[:2]] == [Reason.WRONG_TYPE, Reason.BAD_TIME]
    assert "'amount'" in answers[0].detail
    assert "the time in 'at' is not a time" in answers[1].detail
    assert served(pipeline.results)[0]["user.count.1d"] == 0


def test_a_scorer_only_reads_and_the_learner_learns_what_it_served():
    scorer, learner = new(), new()
    (batch,) = scorer.decode([payment(0, label="a"), payment(1), payment(2, label="b")])
    results = list(Pipeline(scorer.models, learns=False).process(batch))
    assert [row["user.count.1d"] for row in served(results)] == [0, 0, 0]
    assert scorer.models.aggregates.key_counts == {"pair": 0, "user": 0}

    scored = ScoredBatch()
    for result in results:
        scored.add(result.served)
    rows = msgspec.json.decode(msgspec.json.encode(scored), type=ScoredBatch).events
    learner.process(list(to_batches(rows)), 0)
    learned = [row for result in learner.results for row in result.learned.features.rows()]
    assert learned == served(results)[::2]
    (alone := new()).process([replace(batch)], 0)
    assert digest(learner.models.aggregates.export()) == digest(alone.models.aggregates.export())


@pytest.mark.parametrize(
    "input",
    [
        {"ignore": ["who", "amount", "at"]},
        {"ignore": ["who.id", "who.name", "amount", "at"]},
        {"features": {"shop": "category"}},
    ],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_field_that_is_left_out_feeds_its_aggregate_and_is_no_feature(input, is_nested):
    pipeline = new({"c": {"by": "who.id", "of": "amount", "over": "1h"}}, **input)
    fields = {"who": {"id": "secret", "name": "Ann"}, "amount": 5, "shop": "s"}
    event = {"at": START, **({"features": fields} if is_nested else fields)}
    pipeline.send(*[event] * 3)
    assert served(pipeline.results)[-1] == {
        "shop": "s",
        "c.count.1h": 2,
        "c.amount.mean.1h": 5,
        "c.labels.1h": 0,
        "c.since_last": 0,
        "c.amount.ratio": 1,
    }
    assert "secret" not in pipeline.results[-1].served.features.texts


def test_a_time_gives_its_hour_its_weekday_and_its_age():
    pipeline = new(None, types={"signup": "time"})
    pipeline.send({"at": START, "signup": "2023-11-12T23:13:20+02:00", "label": "a"})
    assert served(pipeline.results) == [
        {
            "at.hour": 22,
            "at.weekday": 1,
            "signup.hour": 21,
            "signup.weekday": 6,
            "signup.age": 49 * 3600,
        }
    ]
    assert set(pipeline.learner.feature_types.values()) == {"number"}


def test_without_a_time_of_its_own_an_event_has_its_records():
    pipeline = new()
    for time in (1000, 61_000):
        pipeline.process(pipeline.decode([{"user": "u"}], time=time), 1)
    assert served(pipeline.results)[0]["user.since_last"] == 60


def test_a_computed_feature_replaces_a_field_of_its_name():
    pipeline = new()
    pipeline.send(payment(0, **{"user.count.1d": "many", "user.rate.x.1d": 1, "at.hour": 99}))
    (row,) = served(pipeline.results)
    assert (row["user.count.1d"], row["at.hour"], "user.rate.x.1d" in row) == (0, 22, False)


def test_reasons_name_an_aggregate():
    pipeline = LocalPipeline(
        {"members": 3}, reasons=1, aggregates=AGGREGATES, time="at", ignore="user"
    )
    users = random.Random(1).choices(range(20), k=1500)
    answers = pipeline.send(*(payment(n, u, label="ab"[u % 2]) for n, u in enumerate(users)))
    named = [reason.feature for answer in answers[-100:] for reason in answer.reasons]
    assert named
    assert all(name.startswith(("user.rate.", "pair.rate.")) for name in named)


def test_a_count_that_keeps_rising_is_no_cause_for_a_warning():
    pipeline = new({"all": {"by": "shop", "over": "900d"}})
    pipeline.send(*(payment(n, serial=n, label="ab"[n % 2]) for n in range(3000)))
    (warning,) = pipeline.models.champion_warnings()
    assert "'serial' keeps rising" in warning


@pytest.mark.parametrize("input", [{}, {"ignore": "at"}, {"features": {"amount": "number"}}])
def test_a_time_that_is_an_object_is_refused(input):
    for refusal in new(**input).send(*(payment(n, at={"$date": "2026-01-01"}) for n in range(3))):
        assert "'at' is an object or a list" in refusal.detail
