"""Rebalances: where a leader or a scorer starts in a partition, and which offsets it commits."""

import pytest

from levbag.kafka.writer import Transaction, Writer
from levbag.scoring.handover import SourceOffset
from levbag.snapshots.checkpoint import Checkpoint, TopicOffsets
from tests.support.memory_kafka import NOW
from tests.support.memory_service import (
    E0,
    E1,
    HANDOVER,
    LABELS,
    Member,
    new_kafka,
    offsets_of,
    places,
)


@pytest.fixture
def kafka():
    """Each events partition has the offsets 0 to 9."""
    kafka = new_kafka()
    for partition in (E0, E1):
        kafka.write(partition, range(NOW, NOW + 10))
    return kafka


def journal_at(kafka, first, second):
    return Checkpoint(
        inputs={"events": TopicOffsets(kafka.topics["events"].id, {0: first, 1: second})}
    )


def offsets_read(member, partition):
    return [offset for at, offset in places(member.read_all()) if at == partition]


def test_a_leader_reads_no_label_before_it_knows_its_partitions(kafka):
    kafka.write(LABELS, [NOW])
    leader = Member.leader(kafka)
    leader.open()
    assert leader.read_all() == []
    assert (LABELS, 0) in places(leader.owning(E0).read_all())


@pytest.mark.parametrize(("start", "first"), [("earliest", 4), ("latest", 10)])
def test_a_first_start_goes_by_the_config_and_a_later_partition_is_read_whole(kafka, start, first):
    kafka.logs[E0].start = 4
    leader = Member.leader(kafka, start=start).owning(E0)
    kafka.write(E0, [NOW])
    assert offsets_read(leader, E0) == list(range(first, 11))
    kafka.add_partition("events")
    kafka.write(added := ("events", 2), [NOW, NOW])
    assert offsets_read(leader.owning(E0, added), added) == [0, 1]


@pytest.mark.parametrize(("journal", "group"), [(7, 3), (3, 7), (7, None)])
def test_a_leader_opens_at_the_later_of_the_journals_and_the_groups_offset(kafka, journal, group):
    if group is not None:
        kafka.set_offset(E0, group)
    leader = Member.leader(kafka, journal_at(kafka, journal, 0), start="latest").owning(E0)
    assert offsets_read(leader, E0) == [7, 8, 9]


def test_a_leader_opens_a_scorers_partition_only_after_what_it_handed_over(kafka):
    kafka.set_offset(E0, 7)
    kafka.write(HANDOVER, [NOW, NOW])
    leader = Member.leader(kafka, journal_at(kafka, 3, 0)).owning(E0)
    assert places(leader.read_all()) == [(HANDOVER, 0), (HANDOVER, 1)]
    leader.inputs.advance()
    leader.open()
    assert offsets_read(leader, E0) == [7, 8, 9]


def test_offsets_from_a_deleted_topic_do_not_count_in_its_successor(kafka):
    kafka.set_offset(E0, 7)
    stale = SourceOffset("events", kafka.topics["events"].id, 1, 7, [])
    kafka.make_topic("events", 2)
    kafka.write(E0, range(NOW, NOW + 10))
    assert Member.scorer(kafka).owning(E0).read_all() == []
    leader = Member.leader(kafka).owning(E0)
    assert offsets_read(leader, E0) == list(range(10))
    leader.inputs.note_handed_over([stale])
    assert leader.checkpoint.inputs["events"].offsets[1] == 0


def test_only_changed_offsets_are_committed_and_as_a_member_only_for_owned_partitions(kafka):
    kafka.set_offset(E1, 0)
    leader = Member.leader(kafka).owning(E0)
    leader.read_all()
    offsets = leader.inputs.advance()
    assert offsets_of(offsets) == {E0: 10, LABELS: 0, HANDOVER: 0}
    assert offsets.member_metadata() == "member"
    assert not leader.inputs.has_moved

    kafka.write(LABELS, [NOW])
    leader.read_all()
    assert leader.inputs.has_moved
    offsets = leader.inputs.advance()
    assert (offsets_of(offsets), offsets.member_metadata) == ({LABELS: 1}, None)


def test_a_scorer_waits_for_the_leader_to_seed_a_partition_that_has_no_offset(kafka):
    scorer = Member.scorer(kafka).owning(E1)
    assert scorer.read_all() == []
    assert scorer.inputs.problem == "Waiting for the learner to say where to start in events[1]"

    kafka.set_offset(E0, 9)
    seeds = offsets_of(Member.leader(kafka, journal_at(kafka, 2, 6)).owning().inputs.advance())
    assert (seeds.get(E0), seeds[E1]) == (None, 6)
    kafka.set_offset(E1, seeds[E1])
    scorer.open()
    assert offsets_read(scorer, E1) == [6, 7, 8, 9]
    assert scorer.inputs.problem is None


def test_expired_offsets_are_seeded_only_once_the_hand_over_is_read(kafka):
    """Until then the journal is behind what scorers answered, and they would answer it twice."""
    kafka.write(HANDOVER, [NOW])
    leader = Member.leader(kafka, journal_at(kafka, 2, 6)).owning()
    assert E1 not in leader.inputs.advance().positions
    leader.read_all()
    leader.inputs.note_handed_over([SourceOffset("events", kafka.topics["events"].id, 1, 8, [])])
    leader.inputs.advance()
    leader.open()
    assert offsets_of(leader.inputs.advance()) == {E0: 2, E1: 8}


def test_a_partition_that_comes_back_is_read_from_where_its_other_owner_left_it(kafka):
    for partition in (E0, E1):
        kafka.set_offset(partition, 0)
    scorer = Member.scorer(kafka).owning(E0, E1)
    scorer.read_all()
    offsets, reached = scorer.inputs.advance()
    assert offsets_of(offsets) == {E0: 10, E1: 10}
    assert {(one.partition, one.offset, *one.times) for one in reached} == {
        (number, 10, NOW + 7, NOW + 8, NOW + 9) for number in (0, 1)
    }

    kafka.write(E1, range(NOW, NOW + 5))
    assert scorer.owning(E0).read_all() == []
    assert not scorer.inputs.has_moved
    kafka.set_offset(E1, 13)
    assert offsets_read(scorer.owning(E0, E1), E1) == [13, 14]


def test_a_scorer_reports_neither_the_offsets_nor_the_times_of_what_it_put_back(kafka):
    kafka.set_offset(E0, 0)
    scorer = Member.scorer(kafka).owning(E0)
    scorer.inputs.put_back(scorer.inputs.read(512, 0)[4:])
    offsets, (reached,) = scorer.inputs.advance()
    assert (offsets_of(offsets), reached.offset) == ({E0: 4}, 4)
    assert all(time < NOW + 4 for time in reached.times)
    assert offsets_read(scorer, E0) == list(range(4, 10))


def test_a_new_owner_waits_for_the_transaction_that_the_last_one_left_open(kafka):
    kafka.set_offset(E0, 0)
    dying = Member.scorer(kafka).owning(E0)
    dying.inputs.read(4, 0)
    writer = Writer(kafka, "dying", HANDOVER[0], dying.reader, lambda: None, 1000)
    writer._finish = lambda: None
    writer.commit(Transaction([b""], offsets=dying.inputs.advance()[0]))

    successor = Member.scorer(kafka).owning(E0)
    assert successor.read_all() == []
    kafka.finish(kafka.producers["dying"].transaction, "committed")
    successor.open()
    assert offsets_read(successor, E0) == list(range(4, 10))


def test_lag_counts_what_is_unread_in_the_partitions_that_we_read(kafka):
    leader = Member.leader(kafka).owning(E0)
    leader.inputs.read(5, 0)
    read = leader.reader.positions[E0]
    assert 0 < read < 10
    assert leader.inputs.lag() == {"events": 10 - read, "labels": 0, "m-handover": 0}
