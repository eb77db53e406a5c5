"""The experts' served answers through a leader's life, from an event to its late label.

`MemoryLeader` also checks after every step that a standby has the same, bit for bit.
"""

import random
import shutil
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from levbag.scoring import handover
from levbag.snapshots.snapshot import digest
from tests.support.memory_leader import BASE, MemoryLeader, would_serve
from tests.support.memory_service import HANDOVER
from tests.support.pipeline import LateLabel, LocalPipeline

MODEL = BASE["model"] | {"experts": "all"}
ALL = {"model": MODEL, "challengers": {"small": MODEL | {"experts": ["network", "neighbors"]}}}
ROUNDS, EVENTS = 4, 40


def events(round):
    draw = random.Random(round)
    ids = range(round * EVENTS, (round + 1) * EVENTS)
    return [{"id": id, "x": draw.random(), "shop": draw.choice("abc")} for id in ids]


def class_of(event):
    """A third class comes late, while answers that lack it wait."""
    return "c" if event["id"] > 60 and event["shop"] == "c" else "ab"[event["x"] > 0.5]


def labels(round):
    return [LateLabel(id=event["id"], label=class_of(event)) for event in events(round)]


def digests(leader):
    models = leader.state.models
    return [
        digest(one) for one in (models.champion.export(), *models.export_challengers().values())
    ]


def uninterrupted(keeps_answers=True):
    """One pipeline, whose events wait in memory. Each round's labels follow the next's events."""
    pipeline, waiting = LocalPipeline(MODEL, window=1000), None
    for round in range(ROUNDS + 1):
        held = pipeline.hold(*events(round))
        if not keeps_answers:
            champion = replace(held.predictions.champion, experts=(), by_expert=None)
            held = replace(held, answers=replace(held.predictions, champion=champion))
        if waiting is not None:
            pipeline.reveal(waiting, [label["label"] for label in labels(round - 1)])
        waiting = held
    return pipeline.digest()


def play(leader, serve=MemoryLeader.send, between=lambda: None):
    for round in range(ROUNDS + 1):
        serve(leader, *events(round))
        between()
        if round:
            leader.send(*labels(round - 1))
    return digests(leader)


@pytest.fixture
def new_leader(tmp_path):
    def new_leader(name, **sections):
        leader = cleanup.enter_context(closing(MemoryLeader(tmp_path / name)))
        leader.start(**sections)
        return leader

    with ExitStack() as cleanup:
        yield new_leader


def test_a_late_label_teaches_the_stack_from_the_answers_that_were_served(new_leader):
    assert play(new_leader("service", **ALL))[0] == uninterrupted() != uninterrupted(False)


@pytest.mark.parametrize("way", ["restart", "snapshot", "takeover", "empty disk"])
def test_the_answers_outlast_a_leader(new_leader, way):
    def interrupt():
        if way == "snapshot":
            leader.snapshot()
        leader.close()
        if way in ("takeover", "empty disk"):
            shutil.rmtree(leader.folder / "leader")
        if way == "takeover":
            (leader.folder / "standby").rename(leader.folder / "leader")
        leader.start(**ALL)

    leader = new_leader("service", **ALL)
    assert play(leader, between=interrupt) == play(new_leader("calm", **ALL))


def test_a_scorer_hands_the_answers_over(new_leader):
    def serve(leader, *events):
        scored = handover.ScoredBatch()
        scored.add(would_serve(leader.state.models, *events))
        scored.times = [leader.kafka.clock.timestamp()] * len(events)
        for record in handover.pack(scored, 1 << 20)[0]:
            leader.kafka.write(HANDOVER, scored.times[:1], record)
        leader.run()

    assert play(new_leader("service", model=MODEL), serve) == [uninterrupted()]


def test_a_model_files_waiting_events_keep_their_answers(new_leader):
    history, service = (new_leader(name, model=MODEL) for name in ("history", "service"))
    play(history)
    assert service.import_(history.save(history.folder / "trained.levbag")).done
    before = history.state.models.champion.model.expert_weights
    for leader in (history, service):
        leader.send(*labels(ROUNDS))
    weights = [one.state.models.champion.model.expert_weights for one in (history, service)]
    assert weights[0] == weights[1] != before


def test_new_events_stop_carrying_an_expert_that_was_removed(new_leader):
    leader = new_leader("service", model=MODEL)
    play(leader)
    leader.start(model=MODEL | {"experts": ["trees"]})
    leader.send(*(one for pair in zip(labels(ROUNDS), events(9), strict=True) for one in pair))
    assert leader.state.models.champion.learned == (ROUNDS + 1) * EVENTS
    assert not any(b"network" in entry for entry in leader.waiting.get(["360", "399"]))
