"""`--drop-labels-since`, in the join. See also snapshots/test_rollback.py."""

import random

import msgspec
import pytest

from levbag.batch.json_rows import Answer, ServedEvent, to_batches, to_rows
from levbag.batch.packing import unpack
from levbag.join.entries import Held, LabelDrop, Sweep, WaitingCounts, WaitingEvent
from levbag.join.store import WaitingStore
from levbag.kafka.reader import Record
from levbag.runtime.unread_labels import without_unread_labels
from levbag.snapshots.checkpoint import Unread
from tests.support.local_join import WAIT, event, label
from tests.support.pipeline import Served


def drop(join, since):
    join.sweep.drops.append(LabelDrop(since, len(join.journal)))
    join.sweep.start_again()
    join.journal.append([])  # the rollback's own


def as_release_0_1_left_it(join, upgraded):
    """Its entries are JSON and end before `arrival`, and its checkpoint has no sweep."""
    entries, _ = join.store.entries_from("", 10**6, 10**9)
    for key, entry in entries.items():
        fields = msgspec.to_builtins(entry)[:-1]
        if type(entry) is WaitingEvent:
            (row,) = to_rows(unpack([entry.row]))
            fields[3:] = [msgspec.structs.replace(row, id=key, label=entry.label)]
        join.journal.append([Held(entry.deadline, {key: msgspec.json.encode(fields)})])
        join.store.apply(join.journal[-1], len(join.journal), 0, 0)
    join.sweep = Sweep(untimed_until=upgraded)


@pytest.fixture(params=[1, 5000], ids=["met before the sweep", "swept at once"])
def step(request, monkeypatch):
    monkeypatch.setattr("levbag.join.join._MOST_SWEPT_AT_ONCE", request.param)


def test_labels_since_the_time_are_forgotten_and_can_be_sent_again(new_join, step):
    join = new_join(default_label="ok")
    join.commit(10, *map(event, "abcd"), label("a", "good"), label("w", "good"))
    join.commit(20, *(label(id, "bad") for id in "bcxy"), event("e", "bad"))
    drop(join, since=20)
    join.commit(21, label("c", "mended"), *map(event, "wxy"), label("y", "mended"))
    join.commit(WAIT + 21)
    expected = {"a": "good", "c": "mended", "w": "good", "y": "mended"}
    assert join.learned == [(id, expected.get(id, "ok")) for id in "abcdewxy"]
    assert (join.outcomes.count("label dropped"), join.outcomes.count("label joined")) == (5, 4)
    assert (join.counts, join.sweep.attached) == (WaitingCounts(), 0)


def test_without_a_default_a_label_that_came_first_is_forgotten(new_join, step):
    join = new_join()
    join.commit(10, label("a", "good"))
    join.commit(20, label("b", "bad"))
    drop(join, since=15)
    join.commit(30, event("a"), event("b"))
    assert (join.learned, join.counts) == ([("a", "good")], WaitingCounts(events=1))


def test_a_label_came_when_it_was_read_and_keeps_that_time_when_its_event_comes(new_join, step):
    join = new_join(default_label="ok")
    join.commit(10, label("early", "good"), event("old"), event("ahead"))
    join.commit(12, label("ahead", "bad"), stamped=16)  # The producer's clock is ahead of ours.
    join.commit(20, event("early"))
    join.commit(20, label("old", "bad"), stamped=1)
    drop(join, since=15)
    join.commit(WAIT + 20)
    assert dict(join.learned) == {"early": "good", "old": "ok", "ahead": "ok"}


@pytest.mark.parametrize(("since", "learned"), [(15, "ok"), (25, "unknown")])
def test_a_label_without_a_time_is_dropped_only_if_it_can_have_come_since(new_join, since, learned):
    join = new_join(default_label="ok")
    join.commit(10, event("a", "unknown"), label("b", "unknown"))
    as_release_0_1_left_it(join, upgraded=20)
    join.commit(30, event("b"))
    assert join.sweep.attached == 2
    drop(join, since)
    join.commit(WAIT + 30)
    assert join.learned == [("a", learned), ("b", learned)]


def test_a_step_of_the_sweep_is_bounded_in_ids_and_in_bytes(new_join, monkeypatch):
    monkeypatch.setattr("levbag.join.join._MOST_SWEPT_AT_ONCE", 10)
    monkeypatch.setattr("levbag.join.join._MOST_SWEPT_BYTES", 5000)
    join = new_join(default_label="ok")
    join.commit(1, *(event(f"narrow{n}", "bad") for n in range(20)))
    join.commit(1, *(event(f"wide{n}", "bad", x="x" * 2500) for n in range(6)))
    drop(join, since=0)
    sizes = []
    while join.sweep.drops:
        join.commit(2)
        sizes.append(sum(len(change.entries) for change in join.journal[-1]))
    assert sizes == [10, 10, 2, 2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_pace_of_the_sweep_changes_no_result_and_the_journal_has_it_all(
    new_join, monkeypatch, tmp_path, seed
):
    def run(step):
        monkeypatch.setattr("levbag.join.join._MOST_SWEPT_AT_ONCE", step)
        one, draw = new_join(default_label="ok"), random.Random(seed)
        for time in range(1, 4 * WAIT, 40):
            ids = [f"{draw.choice('aé🙂')}{draw.randrange(40)}" for _ in range(5)]
            one.commit(
                time, *map(event, ids[:3]), *(label(id, draw.choice("pq")) for id in ids[3:])
            )
            entries, _ = one.store.entries_from("", 10**6, 10**9)
            passed = (entry for key, entry in entries.items() if one.sweep.has_passed(key))
            labeled = [e for e in passed if type(e) is WaitingEvent and e.label]
            assert one.sweep.attached == len(labeled)
            if draw.random() < 0.1:
                drop(one, since=time - draw.randrange(WAIT))
        while one.sweep.drops:
            one.commit(4 * WAIT)
        one.commit(4 * WAIT)
        return one

    slow, quick = run(3), run(5000)
    assert (slow.learned, sorted(slow.outcomes)) == (quick.learned, sorted(quick.outcomes))
    assert slow.outcomes.count("label dropped") > 5
    rebuilt = WaitingStore(tmp_path / "rebuilt")
    for offset, changes in list(enumerate(slow.journal))[slow.store.needed_from() :]:
        rebuilt.apply(changes, offset + 1, offset, offset + 1)
    assert rebuilt.entries_from("", 10**6, 10**9) == slow.store.entries_from("", 10**6, 10**9)
    rebuilt.close()


def without_unread(batch):
    """As if all of its records were in Kafka at the rollback. Also, how many labels that drops."""
    records = [Record("t", 0, offset, 1, None, b"") for offset in range(len(batch))]
    kept, dropped = without_unread_labels(batch, records, Unread(1, {"t": {0: len(batch)}}))
    return kept, len(dropped)


@pytest.mark.parametrize("inline", [False, True])
def test_an_unread_label_is_dropped_but_its_event_is_served_and_waits(new_join, inline):
    join = new_join(inline=inline)
    (own,) = join.decode([event("a"), label("a", "bad"), event("b", "bad")], 1)
    rows = [ServedEvent("c", {}, "bad", answer=Answer(None, {}, 0)), ServedEvent("a", {}, "bad")]
    batches, dropped = zip(*map(without_unread, [own, *to_batches(rows)]), strict=True)
    served = [type(answer) is Served for answer in join.commit_batches(1, batches, 3)]
    assert (served, sum(dropped), join.learned) == ([True, False, not inline], 4, [])
    assert join.counts == WaitingCounts(events=2 if inline else 3)
    join.commit(1, label("a", "good"))
    assert join.learned == [("a", "good")]


def test_a_label_without_an_id_is_refused_and_not_dropped(new_join):
    join = new_join()
    kept, dropped = without_unread(*join.decode([label(None, "bad")], 1))
    (refusal,) = join.commit_batches(1, [kept], 1)
    assert ("needs its event's id" in refusal.detail, dropped) == (True, 0)
