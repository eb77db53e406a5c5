import pytest

from levbag.batch.events import EventBatch
from levbag.join import exported
from levbag.join.exported import blocks_in, count_of, export_waiting, read_block
from levbag_core import archive
from tests.support.local_join import WAIT, LocalJoin, event, label
from tests.support.pipeline import answers_of


def history(folder, **config):
    """At 500, the events 2 to 9 have no label, and have waited for 400 or 200 ms."""
    join = LocalJoin(folder / "history", **config)
    join.commit(100, *(event(n, x=n) for n in range(5)), label(0, "a"), label("early", "b"))
    join.commit(300, label(1, "b"), *(event(n, x=n) | {"new": "text"} for n in range(5, 10)))
    state = export_waiting(join.store, end=500)
    return join, archive.unpack(b"".join(archive.pack(state)))


def adopt(join, waiting, now):
    transaction = join.begin(now)
    for number in range(blocks_in(waiting)):
        for batch in read_block(waiting, number, now):
            join.pipeline.process([transaction.adopt(batch)], 0, transaction)
            join.results += join.pipeline.results
    join.finish(transaction)


def test_events_go_on_waiting_with_their_features_and_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "_BLOCK_EVENTS", 3)
    before, waiting = history(tmp_path)
    assert (count_of(waiting), blocks_in(waiting)) == (8, 3)
    adopt(after := LocalJoin(tmp_path / "service"), waiting, now=9000)
    for join, time in ((before, 500), (after, 9000)):
        join.commit(time, label(4, "a"), label(9, "b"))
    ours, theirs = (
        EventBatch.concatenate([result.learned for result in join.results]).take(slice(-2, None))
        for join in (before, after)
    )
    assert theirs.ids.tolist() == ["4", "9"]
    assert (ours.features.rows(), answers_of(ours)) == (theirs.features.rows(), answers_of(theirs))


def test_each_waits_for_what_is_left_of_its_time(tmp_path):
    adopt(join := LocalJoin(tmp_path / "service"), history(tmp_path)[1], now=9000)
    counts = []
    for time in (9000 + WAIT - 401, 9000 + WAIT - 400, 9000 + WAIT - 200):
        join.commit(time)
        counts.append(join.counts.events)
    assert counts == [8, 5, 0]


def test_a_label_that_came_first_is_learned_and_a_known_id_is_left_alone(tmp_path):
    join = LocalJoin(tmp_path / "service")
    join.commit(9000, label(3, "b"), event(4, "a"), event(5, x=-1))
    adopt(join, history(tmp_path)[1], now=9000)
    assert join.learned == [("4", "a"), ("3", "b")]
    assert (join.counts.events, join.counts.labels) == (6, 0)
    join.commit(9000, label(5, "a"))
    assert join.results[-1].learned.features.rows() == [{"x": -1}]


def test_of_two_events_with_one_id_the_first_waits(tmp_path):
    before, _ = history(tmp_path)
    adopt(
        join := LocalJoin(tmp_path / "service"), export_waiting(before.store, 500, lambda _: "x"), 9
    )
    join.commit(9, label("x", "a"))
    assert (join.results[-1].learned.features.rows(), join.counts.total) == ([{"x": 2}], 0)


@pytest.mark.parametrize(
    ("config", "at_once", "by_the_end"),
    [({"default_label": "ok"}, "", "a b" + " ok" * 8), ({}, "a b", "a b")],
)
def test_a_label_that_waited_with_its_event_comes_along(tmp_path, config, at_once, by_the_end):
    _, waiting = history(tmp_path, default_label="ok")
    adopt(join := LocalJoin(tmp_path / "service", **config), waiting, now=9000)
    assert [label for _, label in join.learned] == at_once.split()
    join.commit(9000 + WAIT)
    assert [label for _, label in join.learned] == by_the_end.split()


def test_with_nothing_waiting_there_is_nothing_to_export(tmp_path):
    (join := LocalJoin(tmp_path)).commit(1, event(1, "a"))
    assert export_waiting(join.store, 1) is None
