"""A transaction is bounded in bytes, also where small records lead to large work."""

import json
import math
from unittest.mock import Mock

import msgspec
import pytest

from levbag.codecs.record_decoder import RecordDecoder
from levbag.runtime import processor
from levbag.runtime.leader_processor import LeaderProcessor
from levbag.runtime.pacing import Pacer
from levbag.runtime.processor import ProcessorSetup
from levbag.runtime.scorer import ScorerProcessor
from levbag.snapshots.checkpoint import Checkpoint
from tests.support.local_join import WAIT, label
from tests.support.memory_kafka import NOW
from tests.support.memory_service import E0, E1, LABELS, Member, config_with, new_kafka, offsets_of
from tests.support.pipeline import LocalPipeline

LIMIT = 100_000  # bytes, at which a transaction stops. The other bounds are scaled down with it.
EVENTS, WIDTH = 600, 200  # ten times that, in numbers alone


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(processor, "_READS_UNTIL_BYTES", LIMIT * 3 // 4)
    monkeypatch.setattr(processor, "_STOPS_AT_BYTES", LIMIT)
    monkeypatch.setattr("levbag.join.transaction._LOOK_UP_BYTES", LIMIT // 16)
    monkeypatch.setattr("levbag.join.transaction._IDS_IN_A_READ", 8)
    monkeypatch.setattr("levbag_core.learning.learner.MOST_CELLS", LIMIT // 64)


@pytest.fixture
def setup():
    return ProcessorSetup(config := config_with(), RecordDecoder(config), lambda topic: 1 << 20)


def with_wide_events(join, time=1):
    join.commit(time, *({"id": n, "v": [0.5] * WIDTH} for n in range(EVENTS)))
    return join


def leader_on(join, setup, time):
    transaction = join.begin(time)
    models = join.pipeline.models
    return LeaderProcessor(setup, models, transaction, Checkpoint(), list), transaction


def commit(join, leader, transaction):
    """Returns the ids that were learned."""
    join.finish(transaction)
    assert len(msgspec.msgpack.encode([*join.journal[-1], *leader.changes])) < 1.5 * LIMIT
    return [int(id) for batch in leader.changes[-1].batches() for id in batch.ids]


def write(kafka, partition, records):
    for record in records:
        kafka.write(partition, [NOW], json.dumps(record).encode())


def end_waits(join, setup, time):
    """Runs transactions until nothing is due, and returns the ids that they learned."""
    learned = []
    for _ in range(EVENTS):
        leader, transaction = leader_on(join, setup, time)
        is_done = leader.end_waits(until=math.inf)
        learned += commit(join, leader, transaction)
        if is_done:
            return learned
    pytest.fail("The transactions make no progress")


def test_wide_events_that_expire_together_are_learned_over_several_transactions(new_join, setup):
    join = with_wide_events(new_join(default_label="ok"))
    assert end_waits(join, setup, WAIT + 1) == list(range(EVENTS))
    assert join.outcomes == ["event defaulted"] * EVENTS


def test_wide_events_that_came_after_their_labels_do_not_hold_up_the_deadlines(new_join, setup):
    """Their ids come up at the labels' deadline too, and fill a transaction that ends no wait."""
    join = new_join(default_label="ok")
    join.commit(1, *(label(n, "a") for n in range(EVENTS)))
    assert end_waits(with_wide_events(join, time=5), setup, WAIT + 1) == []
    assert end_waits(join, setup, WAIT + 5) == list(range(EVENTS))


def test_small_labels_that_fetch_wide_events_are_put_back_and_learned_once(new_join, setup):
    join, kafka, learned = with_wide_events(new_join()), new_kafka(), []
    write(kafka, LABELS, ({"id": n, "label": "a"} for n in range(EVENTS)))
    member = Member.leader(kafka).owning(E0, E1)
    while records := member.inputs.read(EVENTS, 0):
        leader, transaction = leader_on(join, setup, 2)
        Pacer(member.inputs, Mock()).fill(leader, records, started=0)
        learned += commit(join, leader, transaction)
        assert offsets_of(member.inputs.advance())[LABELS] == len(learned)
    assert learned == list(range(EVENTS))
    assert set(join.outcomes) == {"event joined", "label joined"}


def test_a_scorer_with_many_classes_puts_events_back_and_answers_each_once(setup):
    pipeline, kafka, answered = LocalPipeline({"members": 1}), new_kafka(), []
    pipeline.send(*({"label": n} for n in range(60)))
    write(kafka, E0, ({"id": n} if n % 50 else [] for n in range(EVENTS)))
    kafka.set_offset(E0, 0)
    member, refused = Member.scorer(kafka).owning(E0), 0
    while records := member.inputs.read(EVENTS, 0):
        scorer = ScorerProcessor(setup, pipeline.models, 1)
        Pacer(member.inputs, Mock()).fill(scorer, records, started=0)
        values = [value for _, value in scorer.output.predictions]
        assert sum(map(len, values)) + len(msgspec.json.encode(scorer.scored)) < 2.5 * LIMIT
        assert [json.loads(value)["id"] for value in values] == [e.id for e in scorer.scored.events]
        answered += [event.id for event in scorer.scored.events]
        refused += len(scorer.output.dead_letters)
        assert offsets_of(member.inputs.advance()[0])[E0] == len(answered) + refused
    assert (answered, refused) == ([n for n in range(EVENTS) if n % 50], EVENTS // 50)
