import pytest

from levbag.batch.refusals import BadEvent
from levbag.join.entries import WaitingCounts
from levbag.join.store import WaitingStore
from tests.join.room import WAIT, event, label

JOINED = ["event joined", "label joined"]


@pytest.mark.parametrize("together", [True, False], ids=["one turn", "a turn each"])
@pytest.mark.parametrize(
    ("records", "outcomes"),
    [
        (lambda: [event(17), label("17", "a")], JOINED),
        (lambda: [label("17", "a"), event(17)], JOINED),
        (lambda: [event(17, "a")], JOINED),
        (lambda: [event(17), label(17, "a"), label(17, "b")], [*JOINED, "label repeated"]),
        (lambda: [label(17, "a"), label(17, "b"), event(17)], [*JOINED, "label repeated"]),
        (lambda: [label(17, "a"), event(17, "b")], [*JOINED, "label repeated"]),
        (lambda: [event(17), event(17), label(17, "a")], [*JOINED, "event repeated"]),
        (lambda: [event(17), label(17, "a"), event(17)], [*JOINED, "event repeated"]),
        (lambda: [event(17), event(17, "a")], [*JOINED, "event repeated"]),
    ],
)
def test_the_first_event_and_the_first_label_win(room, together, records, outcomes):
    room, records = room(), records()
    turns = [records] if together else [[record] for record in records]
    answered = [flag for turn in turns for flag in room.turn(1, *turn)]
    assert answered == [not is_label for _, is_label in records]
    assert (room.learned, room.counts) == ([(17, "a")], WaitingCounts())
    assert sorted(room.outcomes) == sorted(outcomes)


def test_a_repeated_id_does_not_replace_the_event_that_waits(room):
    room = room()
    room.turn(1, event("p", x=1), event("p", x=2))
    assert room.store.get(["p"])[0].event.features == {"x": 1}


def test_inline_labels_get_no_prediction(room):
    room = room(inline=True)
    assert room.turn(1, event("p"), event("p", "a")) == [True, False]
    assert room.learned == [("p", "a")]


def test_what_never_meets_expires_and_is_then_forgotten(room):
    room = room()
    room.turn(1, event("p"), label("q", "a"), event(None))
    room.turn(WAIT)
    assert room.counts == WaitingCounts(events=1, labels=1)
    room.turn(WAIT + 1)
    room.turn(WAIT + 2, label("p", "a"))
    assert room.outcomes == ["event no_id", "event expired", "label unmatched", "label too_late"]
    assert (room.learned, room.counts) == ([], WaitingCounts())
    room.turn(2 * WAIT + 1)
    assert (room.store.get(["p", "q"]), room.store.needed_from()) == ([None, None], None)


def test_with_a_default_label_every_event_is_learned_at_its_deadline_in_order(room):
    room = room(default_label="ok")
    room.turn(1, event("a"), event("b"), event("c", "fraud"))
    room.turn(5, event("d"), label("d", "fraud"), label("b", "fraud"))
    assert room.learned == []
    room.turn(WAIT + 1)
    assert room.learned == [("a", "ok"), ("b", "fraud"), ("c", "fraud")]
    room.turn(WAIT + 5)
    assert room.learned[3:] == [("d", "fraud")]
    assert room.outcomes.count("event defaulted") == 1


def test_a_label_that_came_first_does_not_move_its_event_forward(room):
    room = room(default_label="ok")
    room.turn(1, label("b", "fraud"), event("a"), event("b"))
    room.turn(WAIT + 1)
    assert room.learned == [("a", "ok"), ("b", "fraud")]


def test_eviction_takes_the_nearest_deadlines_and_is_counted(room):
    room = room(max_waiting=2, when_full="evict", default_label="ok")
    for time, id in enumerate("abcd", start=1):
        room.turn(time, event(id))
    assert room.outcomes == ["event evicted"] * 2
    room.turn(WAIT + 10)
    assert room.learned == [("c", "ok"), ("d", "ok")]


def test_eviction_forgets_no_settled_id(room):
    room = room(max_waiting=2, when_full="evict")
    room.turn(1, event("p", "a"))
    for time, id in enumerate("abcde", start=2):
        room.turn(time, event(id))
    room.turn(9, event("p", "a"), label("a", "a"))
    assert (room.learned, room.counts) == ([("p", "a")], WaitingCounts(events=2))
    assert room.outcomes[-3:] == ["event repeated", "label repeated", "label too_late"]


@pytest.mark.parametrize("record", [label(None, "a"), label("p", None), event("p", "x" * 600)])
def test_a_refused_record_changes_nothing(room, record):
    room = room()
    join = room.join(1)
    join.expect([record[0]])
    with pytest.raises(BadEvent):
        join.take(record[0], 1, record[1])
    assert (join.close(), room.counts) == ([], WaitingCounts())


def test_the_journal_from_needed_from_rebuilds_the_store(room, tmp_path):
    room = room()
    for n in range(30):
        room.turn(1 + n * 100, event(n), *([label(n - 3, "a")] if n % 2 else []))
    start = room.store.needed_from()
    assert start > 10
    rebuilt = WaitingStore(tmp_path / "rebuilt")
    for offset, facts in list(enumerate(room.batches))[start:]:
        rebuilt.apply(facts, offset + 1, offset, offset + 1)
    ids = [str(n) for n in range(-3, 30)]
    assert rebuilt.get(ids) == room.store.get(ids)
    assert list(rebuilt.slots(1e18)) == list(room.store.slots(1e18))


def test_a_damaged_store_opens_empty_for_rebuilding(room, tmp_path):
    room = room()
    room.turn(1, event("p"))
    room.store.close()
    for table in (tmp_path / "0").glob("MANIFEST*"):
        table.write_bytes(b"rubbish" * 100)
    assert WaitingStore(tmp_path / "0").mark.position == 0
