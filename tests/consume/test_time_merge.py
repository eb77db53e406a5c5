"""The order in which the leader reads a backlog, and how the watermark follows it."""

import heapq
from operator import attrgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from levbag.consume import time_merge
from levbag.join.watermark import Watermark
from levbag.kafka.reader import READ_BYTES, Record
from levbag.scoring.handover import SourceOffset
from tests.support.memory_kafka import NOW, MemoryTransaction
from tests.support.memory_service import E0, E1, LABELS, Member, new_kafka, offsets_of, places

PAST = NOW - 3_600_000
SPAN = 60_000


@pytest.fixture
def kafka():
    return new_kafka()


def merging(kafka, owned=(E0, E1), watermark=0):
    leader = Member.leader(kafka)
    leader.watermark = Watermark(watermark)
    leader.inputs.merge_by_time(leader.watermark, SPAN)
    return leader.owning(*owned)


def idle(leader, seconds):
    """Reads as the loop would for so long. Returns the records."""
    records, until = [], leader.kafka.clock.monotonic() + seconds
    while leader.kafka.clock.monotonic() < until:
        records += leader.inputs.read(512, 0.05)
    return records


def times(records):
    return [record.timestamp for record in records]


def test_a_backlog_is_read_in_time_order_across_partitions(kafka):
    kafka.write(E0, range(PAST, PAST + 30_000, 10))
    kafka.write(E1, range(PAST + 5, PAST + 20_000, 70))
    kafka.write(LABELS, range(PAST + 10_001, PAST + 40_000, 20))
    read = times(merging(kafka).read_all())
    assert len(read) == 3000 + 286 + 1500
    assert read == sorted(read)


def in_turn(records):
    return [(record.timestamp, record.topic) for record in records]


@given(
    st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=60), min_size=3, max_size=3),
    st.integers(1, 40),
)
def test_at_one_time_events_come_before_labels_wherever_the_reads_end(stamps, most):
    kafka = new_kafka()
    for partition, each in zip((E0, E1, LABELS), stamps, strict=True):
        kafka.write(partition, sorted(PAST + time for time in each))
    leader, read = merging(kafka), []
    while records := leader.inputs.read(most, 0.05):
        read += in_turn(records)
    assert len(read) == sum(map(len, stamps))
    assert read == sorted(read)


def about_to_fetch(kafka, slow, start):
    """A leader that has read up to `start`. Both topics go on, but one's next fetch takes long."""
    leader = merging(kafka)
    leader.read_all()
    kafka.write(slow, [start])
    assert len(leader.inputs.read(1, 0)) == 1  # and not yet the partition's end
    for partition in (E0, LABELS):
        kafka.write(partition, [start + 10])
    kafka.logs[slow].is_down = True
    return leader


@pytest.mark.parametrize("slow", [E0, LABELS])
@pytest.mark.parametrize("pause", [0, 10])
def test_a_backlog_waits_for_a_partitions_next_fetch_also_after_a_long_commit(kafka, slow, pause):
    leader = about_to_fetch(kafka, slow, PAST)
    kafka.clock.sleep(pause)
    assert idle(leader, 1) == []
    kafka.logs[slow].is_down = False
    assert in_turn(leader.read_all()) == [(PAST + 10, "events"), (PAST + 10, "labels")]


def test_live_records_do_not_wait_for_a_partitions_next_fetch(kafka):
    leader = about_to_fetch(kafka, LABELS, NOW + 2500)
    assert in_turn(leader.inputs.read(512, 0)) == [(NOW + 2510, "events")]


@given(st.lists(st.lists(st.integers(-1, 200_000), max_size=40), min_size=3, max_size=3))
def test_each_partition_is_read_whole_and_in_its_own_order_whatever_its_timestamps(stamps):
    kafka = new_kafka()
    for partition, each in zip((E0, E1, LABELS), stamps, strict=True):
        if each:
            kafka.write(partition, each)
    leader, read = merging(kafka), []
    for _ in range(130):
        read += places(leader.inputs.read(8, 0.05))
    for partition, each in zip((E0, E1, LABELS), stamps, strict=True):
        assert [offset for at, offset in read if at == partition] == list(range(len(each)))


@given(st.lists(st.lists(st.integers(-1, 9), min_size=1, max_size=9), min_size=2, max_size=4))
def test_runs_are_merged_as_a_heap_would_merge_them(stamps):
    runs = [
        [Record("t", number, offset, time, None, b"") for offset, time in enumerate(each)]
        for number, each in enumerate(stamps)
    ]
    assert time_merge._merged(runs) == list(heapq.merge(*runs, key=attrgetter("timestamp")))


def test_the_watermark_follows_a_backlog_in_steps_and_passes_no_unread_record(kafka):
    for delay, partition in enumerate((E0, E1, LABELS)):
        kafka.write(partition, range(PAST + delay, PAST + 600_000, 1000))
    leader, marks = merging(kafka, watermark=PAST), []
    while records := leader.inputs.read(512, 0.05):
        assert max(times(records)) - min(times(records)) <= SPAN
        marks.append((leader.watermark.watermark, min(times(records))))
    assert len(marks) == 10
    assert all(watermark == first for watermark, first in marks)
    idle(leader, 1)
    assert leader.watermark.watermark > NOW


def test_the_first_records_set_the_first_watermark(kafka):
    kafka.write(E0, [PAST + 5000] * 3)
    kafka.write(LABELS, [1, PAST, PAST + 1])  # One stray timestamp doesn't count.
    leader = merging(kafka)
    leader.inputs.read(512, 0)
    assert leader.watermark.watermark == PAST


def test_a_silent_partition_holds_up_the_others_briefly_and_the_watermark_for_good(kafka):
    kafka.write(E0, range(PAST, PAST + 100))
    kafka.write(LABELS, [PAST + 50])
    leader = merging(kafka, watermark=PAST)
    kafka.logs[LABELS].is_down = True
    assert idle(leader, 1.5) == []
    assert len(idle(leader, 60)) == 100
    assert leader.watermark.watermark == PAST

    kafka.logs[LABELS].is_down = False
    assert places(idle(leader, 1)) == [(LABELS, 0)]
    assert leader.watermark.watermark > NOW


def test_an_open_transaction_holds_the_watermark_until_its_labels_are_read(kafka):
    leader, transaction = merging(kafka, watermark=NOW), MemoryTransaction()
    idle(leader, 1)
    kafka.write(LABELS, [written := kafka.clock.timestamp()], transaction=transaction)
    assert idle(leader, 30) == []
    assert written - 1000 < leader.watermark.watermark <= written

    kafka.finish(transaction, "committed")
    assert places(idle(leader, 1)) == [(LABELS, 0)]
    assert leader.watermark.watermark > written + 30_000


def test_a_scorers_partition_holds_the_watermark_but_no_record(kafka):
    kafka.write(E1, range(PAST, PAST + 10))
    kafka.write(LABELS, [NOW])
    leader = merging(kafka, owned=[E0], watermark=PAST - 1000)
    assert places(idle(leader, 5)) == [(LABELS, 0)]
    assert leader.watermark.watermark == PAST - 1000

    def hand_over(offset):
        last = list(range(PAST + offset - 3, PAST + offset))
        source = SourceOffset("events", kafka.topics["events"].id, 1, offset, last)
        leader.inputs.note_handed_over([source])
        idle(leader, 1)

    hand_over(6)
    assert leader.watermark.watermark == PAST + 3
    hand_over(10)
    assert leader.watermark.watermark > NOW


def test_a_partition_that_runs_ahead_is_paused_and_then_read_without_a_gap(kafka, monkeypatch):
    monkeypatch.setattr(time_merge, "_BUFFER_BYTES", 4 * 100_000)
    kafka.write(E0, range(PAST + 10_000, PAST + 13_000), b"x" * 750)
    kafka.write(E1, range(PAST, PAST + 1000))
    leader, first = merging(kafka), []
    while len(first) < 950:  # By then E0 has had its turn, whichever is fetched first.
        first += leader.inputs.read(50, 0.05)
    assert {record.partition for record in first} == {1}
    assert 100 < leader.reader.positions[E0] <= 150  # Its buffer takes 100, and one fetch more.
    read = places(first + leader.read_all())
    assert read == [(E1, n) for n in range(1000)] + [(E0, n) for n in range(3000)]


def test_only_offsets_that_were_passed_on_are_committed(kafka):
    kafka.write(E0, [PAST, PAST + 1, PAST + 10 * SPAN])
    leader = merging(kafka)
    assert len(leader.inputs.read(512, 0)) == 2
    assert leader.reader.positions[E0] == 3
    assert offsets_of(leader.inputs.advance())[E0] == 2


def test_what_was_fetched_from_a_revoked_partition_is_dropped(kafka):
    kafka.write(E0, [PAST, PAST + 1, PAST + 10 * SPAN])
    leader = merging(kafka)
    leader.inputs.put_back(leader.inputs.read(512, 0)[1:])
    leader.inputs.advance()
    assert leader.owning(E1).read_all() == []
    assert leader.checkpoint.inputs["events"].offsets[0] == 1


@pytest.mark.parametrize("merges", [True, False])
def test_records_that_are_put_back_are_not_committed_and_come_first(kafka, merges):
    kafka.write(E0, range(PAST, PAST + 10, 2))
    kafka.write(LABELS, range(PAST + 1, PAST + 10, 2))
    leader = merging(kafka) if merges else Member.leader(kafka).owning(E0, E1)
    records = leader.inputs.read(512, 0)
    done, rest = records[:3], records[3:]
    leader.inputs.put_back(rest)
    committed = offsets_of(leader.inputs.advance())
    for partition in (E0, LABELS):
        assert committed[partition] == sum(at == partition for at, _ in places(done))

    kafka.write(E1, [PAST - 1])
    again = leader.inputs.read(4, 0)
    leader.inputs.put_back(again[1:])
    assert places(again[:1] + leader.read_all()) == [*places(rest), (E1, 0)]
    assert offsets_of(leader.inputs.advance()) == {E0: 5, E1: 1, LABELS: 5}


def test_the_watermark_stands_still_until_what_was_put_back_is_read(kafka):
    leader = merging(kafka, watermark=NOW)
    idle(leader, 1)
    kafka.write(LABELS, range(start := kafka.clock.timestamp(), start + 20))
    records = leader.inputs.read(512, 0)
    before = leader.watermark.watermark
    leader.inputs.put_back(records)
    for record in records:
        kafka.clock.sleep(60)
        assert leader.inputs.read(1, 0) == [record]
        assert leader.watermark.watermark == before <= start
    idle(leader, 1)
    assert leader.watermark.watermark > start + 20 * 60_000


@pytest.mark.parametrize("merges", [True, False])
def test_a_read_of_large_records_is_bounded_in_bytes(kafka, merges):
    large = bytes(READ_BYTES // 2 + 1)
    for partition in (E0, E1):
        kafka.write(partition, range(PAST, PAST + 200), large)
    leader = merging(kafka) if merges else Member.leader(kafka).owning(E0, E1)
    count = 0
    while records := leader.inputs.read(512, 0.05):
        count += len(records)
        assert len(records) <= 2
        assert leader.reader.positions[E0] + leader.reader.positions[E1] - count < 20
    assert count == 400
