import pytest

from levbag.batch.packing import unpack
from levbag.batch.refusals import BadEvent
from levbag.join.entries import WaitingCounts
from levbag.join.store import WaitingStore
from tests.support.local_join import WAIT, event, label
from tests.support.pipeline import Served

JOINED = ["event joined", "label joined"]


@pytest.mark.parametrize("together", [True, False], ids=["one transaction", "a transaction each"])
@pytest.mark.parametrize(
    ("records", "outcomes"),
    [
        ([event(17), label("17", "a")], JOINED),
        ([label("17", "a"), event(17)], JOINED),
        ([event(17, "a")], JOINED),
        ([event(17), label(17, "a"), label(17, "b")], [*JOINED, "label repeated"]),
        ([label(17, "a"), label(17, "b"), event(17)], [*JOINED, "label repeated"]),
        ([label(17, "a"), event(17, "b")], [*JOINED, "label repeated"]),
        ([event(17), event(17), label(17, "a")], [*JOINED, "event repeated"]),
        ([event(17), label(17, "a"), event(17)], [*JOINED, "event repeated"]),
        ([event(17), event(17, "a")], [*JOINED, "event repeated"]),
    ],
)
def test_the_first_event_and_the_first_label_win(new_join, together, records, outcomes):
    join = new_join()
    parts = [records] if together else [[record] for record in records]
    answers = [answer for part in parts for answer in join.commit(1, *part)]
    assert [type(one) is Served for one in answers] == [type(one) is dict for one in records]
    assert (join.learned, join.counts) == ([("17", "a")], WaitingCounts())
    assert sorted(join.outcomes) == sorted(outcomes)


def test_a_repeated_id_does_not_replace_the_event_that_waits(new_join):
    join = new_join()
    join.commit(1, event("p", x=1), event("p", x=2))
    assert unpack([join.entries("p")[0].row]).features.rows() == [{"x": 1}]


def test_inline_labels_get_no_prediction(new_join):
    join = new_join(inline=True)
    first, second = join.commit(1, event("p"), event("p", "a"))
    assert (type(first), second) == (Served, None)
    assert join.learned == [("p", "a")]


def test_what_never_meets_expires_and_is_then_forgotten(new_join):
    join = new_join()
    join.commit(1, event("p"), label("q", "a"), event(None))
    join.commit(WAIT)
    assert join.counts == WaitingCounts(events=1, labels=1)
    join.commit(WAIT + 1)
    join.commit(WAIT + 2, label("p", "a"))
    assert join.outcomes == ["event no_id", "event expired", "label unmatched", "label too_late"]
    assert (join.learned, join.counts) == ([], WaitingCounts())
    join.commit(2 * WAIT + 1)
    assert (join.store.get(["p", "q"]), join.store.needed_from()) == ([None, None], None)


def test_with_a_default_label_every_event_is_learned_at_its_deadline_in_order(new_join):
    join = new_join(default_label="ok")
    join.commit(1, event("a"), event("b"), event("c", "fraud"))
    join.commit(5, event("d"), label("d", "fraud"), label("b", "fraud"))
    assert join.learned == []
    join.commit(WAIT + 1)
    assert join.learned == [("a", "ok"), ("b", "fraud"), ("c", "fraud")]
    join.commit(WAIT + 5)
    assert join.learned[3:] == [("d", "fraud")]
    assert join.outcomes.count("event defaulted") == 1


def test_a_label_that_came_first_does_not_move_its_event_forward(new_join):
    join = new_join(default_label="ok")
    join.commit(1, label("b", "fraud"), event("a"), event("b"))
    join.commit(WAIT + 1)
    assert join.learned == [("a", "ok"), ("b", "fraud")]


def test_eviction_takes_the_nearest_deadlines_and_is_counted(new_join):
    join = new_join(max_waiting=2, when_full="evict", default_label="ok")
    for time, id in enumerate("abcd", start=1):
        join.commit(time, event(id))
    assert join.outcomes == ["event evicted"] * 2
    join.commit(WAIT + 10)
    assert join.learned == [("c", "ok"), ("d", "ok")]


def test_eviction_forgets_no_settled_id(new_join):
    join = new_join(max_waiting=2, when_full="evict")
    join.commit(1, event("p", "a"))
    for time, id in enumerate("abcde", start=2):
        join.commit(time, event(id))
    join.commit(9, event("p", "a"), label("a", "a"))
    assert (join.learned, join.counts) == ([("p", "a")], WaitingCounts(events=2))
    assert join.outcomes[-3:] == ["event repeated", "label repeated", "label too_late"]


@pytest.mark.parametrize("record", [label(None, "a"), label("p", None), event("p", "x" * 600)])
def test_a_refused_record_changes_nothing(new_join, record):
    join = new_join()
    (refusal,) = join.commit(1, record)
    assert isinstance(refusal, BadEvent)
    assert (join.journal, join.counts) == ([[]], WaitingCounts())


def test_the_journal_from_needed_from_rebuilds_the_store(new_join, tmp_path):
    join = new_join()
    for n in range(30):
        join.commit(1 + n * 100, event(n), *([label(n - 3, "a")] if n % 2 else []))
    start = join.store.needed_from()
    assert start > 10
    rebuilt = WaitingStore(tmp_path / "rebuilt")
    for offset, changes in list(enumerate(join.journal))[start:]:
        rebuilt.apply(changes, offset + 1, offset, offset + 1)
    ids = [str(n) for n in range(-3, 30)]
    assert rebuilt.get(ids) == join.store.get(ids)
    assert list(rebuilt.slots(1e18)) == list(join.store.slots(1e18))


def test_a_damaged_store_opens_empty_for_rebuilding(new_join, tmp_path):
    join = new_join()
    join.commit(1, event("p"))
    join.store.close()
    for table in (tmp_path / "0").glob("MANIFEST*"):
        table.write_bytes(b"rubbish" * 100)
    assert WaitingStore(tmp_path / "0").mark.position == 0
