"""`--drop-labels-since`, in the join. See also service/snapshots/test_rollback.py."""

import math
import random
from types import SimpleNamespace

import msgspec
import pytest
from levbag.join.dropping import LabelFilter

from levbag.batch.event import Event, Served
from levbag.batch.refusals import BadEvent
from levbag.join import operator
from levbag.join.entries import Held, LabelDrop, Sweep, WaitingCounts, WaitingEvent
from levbag.join.store import WaitingStore
from tests.join.room import WAIT, event, label


def drop(room, since):
    room.sweep.drops.append(LabelDrop(since, len(room.batches)))
    room.sweep.start_again()
    room.batches.append([])  # the rollback's own


def as_release_0_1_left_it(room, upgraded):
    """Its entries end before `arrival`, and its cursor has no sweep."""
    entries, _ = room.store.entries_from("", 10**6, 10**9)
    for key, entry in entries.items():
        raw = msgspec.Raw(msgspec.json.encode(msgspec.to_builtins(entry)[:-1]))
        room.batches.append([Held(entry.deadline, {key: raw})])
        room.store.apply(room.batches[-1], len(room.batches), 0, 0)
    room.sweep = Sweep(untimed_until=upgraded)


@pytest.fixture(params=[1, 5000], ids=["met before the sweep", "swept at once"])
def step(request, monkeypatch):
    monkeypatch.setattr(operator, "_MOST_SWEPT_AT_ONCE", request.param)


def test_labels_since_the_time_are_forgotten_and_can_be_sent_again(room, step):
    room = room(default_label="ok")
    room.turn(10, *map(event, "abcd"), label("a", "good"), label("w", "good"))
    room.turn(20, *(label(id, "bad") for id in "bcxy"), event("e", "bad"))
    drop(room, since=20)
    room.turn(21, label("c", "mended"), *map(event, "wxy"), label("y", "mended"))
    room.turn(WAIT + 21)
    expected = {"a": "good", "c": "mended", "w": "good", "y": "mended"}
    assert room.learned == [(id, expected.get(id, "ok")) for id in "abcdewxy"]
    assert (room.outcomes.count("label dropped"), room.outcomes.count("label joined")) == (5, 4)
    assert (room.counts, room.sweep.attached) == (WaitingCounts(), 0)


def test_without_a_default_a_label_that_came_first_is_forgotten(room, step):
    room = room()
    room.turn(10, label("a", "good"))
    room.turn(20, label("b", "bad"))
    drop(room, since=15)
    room.turn(30, event("a"), event("b"))
    assert (room.learned, room.counts) == ([("a", "good")], WaitingCounts(events=1))


def test_a_label_came_when_it_was_read_and_keeps_that_time_when_its_event_comes(room, step):
    room = room(default_label="ok")
    room.turn(10, label("early", "good"), event("old"), event("ahead"))
    room.turn(12, label("ahead", "bad"), stamped=16)  # The producer's clock is ahead of ours.
    room.turn(20, event("early"))
    room.turn(20, label("old", "bad"), stamped=1)
    drop(room, since=15)
    room.turn(WAIT + 20)
    assert dict(room.learned) == {"early": "good", "old": "ok", "ahead": "ok"}


@pytest.mark.parametrize(("since", "learned"), [(15, "ok"), (25, "unknown")])
def test_a_label_without_a_time_is_dropped_only_if_it_can_have_come_since(room, since, learned):
    room = room(default_label="ok")
    room.turn(10, event("a", "unknown"), label("b", "unknown"))
    as_release_0_1_left_it(room, upgraded=20)
    room.turn(30, event("b"))
    assert room.sweep.attached == 2
    drop(room, since)
    room.turn(WAIT + 30)
    assert room.learned == [("a", learned), ("b", learned)]


def test_a_step_of_the_sweep_is_bounded_in_ids_and_in_bytes(room, monkeypatch):
    monkeypatch.setattr(operator, "_MOST_SWEPT_AT_ONCE", 10)
    monkeypatch.setattr(operator, "_MOST_SWEPT_BYTES", 5000)
    room = room(default_label="ok")
    room.turn(1, *(event(f"narrow{n}", "bad") for n in range(20)))
    room.turn(1, *(event(f"wide{n}", "bad", x="x" * 2500) for n in range(6)))
    drop(room, since=0)
    sizes = []
    while room.sweep.drops:
        room.turn(2)
        sizes.append(sum(len(fact.entries) for fact in room.batches[-1]))
    assert sizes == [10, 10, 2, 2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_pace_of_the_sweep_changes_no_result_and_the_journal_has_it_all(
    room, monkeypatch, tmp_path, seed
):
    def run(step):
        monkeypatch.setattr(operator, "_MOST_SWEPT_AT_ONCE", step)
        one, draw = room(default_label="ok"), random.Random(seed)
        for time in range(1, 4 * WAIT, 40):
            ids = [f"{draw.choice('aé🙂')}{draw.randrange(40)}" for _ in range(5)]
            one.turn(time, *map(event, ids[:3]), *(label(id, draw.choice("pq")) for id in ids[3:]))
            entries, _ = one.store.entries_from("", 10**6, 10**9)
            passed = (entry for key, entry in entries.items() if one.sweep.has_passed(key))
            labeled = [e for e in passed if type(e) is WaitingEvent and e.event.label]
            assert one.sweep.attached == len(labeled)
            if draw.random() < 0.1:
                drop(one, since=time - draw.randrange(WAIT))
        while one.sweep.drops:
            one.turn(4 * WAIT)
        one.turn(4 * WAIT)
        return one

    slow, quick = run(3), run(5000)
    assert (slow.learned, sorted(slow.outcomes)) == (quick.learned, sorted(quick.outcomes))
    assert slow.outcomes.count("label dropped") > 5
    rebuilt = WaitingStore(tmp_path / "rebuilt")
    for offset, facts in list(enumerate(slow.batches))[slow.store.needed_from() :]:
        rebuilt.apply(facts, offset + 1, offset, offset + 1)
    assert rebuilt.entries_from("", 10**6, 10**9) == slow.store.entries_from("", 10**6, 10**9)
    rebuilt.close()


@pytest.mark.parametrize("inline", [False, True])
def test_an_unread_label_is_dropped_but_its_event_is_served_and_waits(room, inline):
    room = room(inline=inline)
    inner = room.join(1)
    labels = LabelFilter(inner, inline)
    labels.drops_until = math.inf
    records = [event("a"), label("a", "bad"), event("b", "bad")]
    scored = [Event("c", {}, "bad", served=Served(None, {}, 0)), Event("a", {}, "bad")]
    labels.expect([*(record for record, _ in records), *scored])
    served = [labels.take(record, 1, is_label) for record, is_label in records]
    for one in scored:
        labels.take_over(one, 1)
    assert (served, labels.dropped, labels.learned) == ([True, False, not inline], 4, [])
    assert room.counts == WaitingCounts(events=2 if inline else 3)
    labels.drops_until = -math.inf
    labels.take(Event("a", {}, "good"), 1, is_label=True)
    assert [(one.id, one.label) for one in labels.learned] == [("a", "good")]


def test_a_label_without_an_id_is_refused_and_not_dropped():
    labels = LabelFilter(SimpleNamespace(learned=[]), inline=False)
    labels.drops_until = math.inf
    with pytest.raises(BadEvent, match="needs its event's id"):
        labels.take(Event(None, {}, "bad"), 1, is_label=True)
    assert labels.dropped == 0
