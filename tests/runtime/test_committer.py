"""The leader's commit on Kafka in memory: all or nothing, retries and fencing."""

from contextlib import closing
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaError, KafkaException

from levbag.errors import Failure
from levbag.join.entries import Released, Slot
from levbag.join.store import WaitingStore
from levbag.journal.framing import JournalTail
from levbag.journal.state import ReplicaState
from levbag.kafka.errors import Denied, Deposed
from levbag.kafka.writer import Writer
from levbag.observability.metrics import Metrics
from levbag.runtime.committer import Committer
from tests.support.memory_kafka import NOW
from tests.support.memory_service import E0, E1, JOURNAL, Member, changes, new_kafka

ABORTED = KafkaError(KafkaError.UNKNOWN_PRODUCER_ID, "aborted", txn_requires_abort=True)
TIMED_OUT = KafkaError(KafkaError._TIMED_OUT, "timed out", retriable=True)
OUTPUT = {
    "m-predictions": [(b"1", b"first"), (None, b"second")],
    "m-dead-letter": [(b"3", b"third", [("reason", b"undecodable")])],
}


class Retention:
    """Stands for the snapshot schedule and the topic watch: what is needed, and what is trimmed."""

    snapshot_position = trimmed_to = 0

    def needed_from(self, state):
        return self.snapshot_position

    def trim(self, needed_from, committed):
        self.trimmed_to = needed_from


@pytest.fixture
def kafka():
    return new_kafka()


@pytest.fixture
def committer(kafka, tmp_path):
    """Of a leader that has read three events, and committed nothing."""
    kafka.write(E0, [NOW] * 3)
    state, metrics, retention = ReplicaState("journal"), Metrics("m"), Retention()
    leader = Member.leader(kafka, state.checkpoint).owning(E0, E1)
    leader.read_all()
    writer = new_writer(kafka, metrics.aborts.inc)
    with closing(WaitingStore(tmp_path)) as waiting:
        yield Committer(state, waiting, leader.inputs, writer, retention, retention, metrics)


def new_writer(kafka, on_abort=lambda: None):
    return Writer(kafka, "m", JOURNAL[0], kafka.reader(), on_abort, batch_bytes=1200)


def journal_of(kafka):
    tail = JournalTail(kafka.reader(), JOURNAL[0], 0)
    return [stored for _ in range(100) for stored in tail.read(0)]


def counted(committer, name):
    return committer.metrics.registry.get_sample_value(f"levbag_{name}_total", {"model": "m"})


def assert_committed_once(kafka, committer):
    assert kafka.committed_values("m-predictions") == [b"first", b"second"]
    assert kafka.committed_values("m-dead-letter") == [b"third"]
    assert kafka.group_offsets()[E0] == 3
    (stored,) = journal_of(kafka)
    assert stored.entry.checkpoint.sequence == 1
    assert stored.entry.checkpoint.inputs["events"].offsets == {0: 3, 1: 0}
    assert committer.state.position == committer.waiting.mark.position == stored.end
    assert committer.waiting.counts().events == 2
    assert committer.waiting.needed_from() == stored.start
    assert counted(committer, "commits") == 1


def assert_nothing_committed(kafka, committer):
    assert [kafka.committed_values(topic) for topic in OUTPUT] == [[], []]
    assert (kafka.group_offsets(), journal_of(kafka)) == ({}, [])
    assert (committer.waiting.counts().events, counted(committer, "commits")) == (0, 0)


def test_output_offsets_and_journal_are_committed_together(kafka, committer):
    committer.commit(changes(learned=range(2000), held=[1, 2]), OUTPUT)
    assert_committed_once(kafka, committer)
    assert kafka.committed_by == ["member"]
    parts = kafka.committed_values(JOURNAL[0])
    assert len(parts) > 1
    assert max(map(len, parts)) < committer.writer.batch_bytes


def test_an_aborted_transaction_is_sent_again_and_counts_once(kafka, committer):
    kafka.commit_errors = [ABORTED, ABORTED]
    committer.commit(changes(held=[1, 2]), OUTPUT)
    assert_committed_once(kafka, committer)
    assert counted(committer, "aborts") == 2


@pytest.mark.parametrize("errors", [[], [ABORTED]])
def test_records_that_are_sent_ahead_are_committed_once_and_no_sooner(kafka, committer, errors):
    kafka.commit_errors = list(errors)
    for count in (0, 1, 1):
        committer.writer.send_ahead("m-predictions", OUTPUT["m-predictions"][:count])
    assert_nothing_committed(kafka, committer)
    committer.commit(changes(held=[1, 2]), OUTPUT)
    assert_committed_once(kafka, committer)


def test_a_failure_while_sending_ahead_aborts_and_sends_all_again(kafka, committer, monkeypatch):
    writer = committer.writer
    writer.send_ahead("m-predictions", OUTPUT["m-predictions"][:1])
    with monkeypatch.context() as patch:
        patch.setattr(writer._producer, "produce", Mock(side_effect=KafkaException(ABORTED)))
        writer.send_ahead("m-predictions", OUTPUT["m-predictions"])
    committer.commit(changes(held=[1, 2]), OUTPUT)
    assert_committed_once(kafka, committer)
    assert counted(committer, "aborts") == 1


@pytest.mark.parametrize(
    ("errors", "ending", "message"),
    [
        ([ABORTED] * 3, Deposed, "aborted 3 times"),
        ([TIMED_OUT], Deposed, "outcome is unknown"),
        ([ABORTED, TIMED_OUT], Deposed, "outcome is unknown"),
        ([KafkaError(KafkaError.INVALID_RECORD)], Failure, "cleanup.policy=delete"),
        ([KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED)], Denied, "lists the ACLs"),
    ],
)
def test_a_failed_commit_leaves_nothing_behind(kafka, committer, errors, ending, message):
    kafka.commit_errors = list(errors)
    with pytest.raises(ending, match=message):
        committer.commit(changes(held=[1, 2]), OUTPUT)
    new_writer(kafka)  # The successor aborts what is still open.
    assert_nothing_committed(kafka, committer)


def test_a_leader_that_its_successor_has_fenced_commits_nothing(kafka, committer):
    new_writer(kafka)
    with pytest.raises(Deposed):
        committer.commit(changes(held=[1, 2]), OUTPUT)
    assert_nothing_committed(kafka, committer)


def test_the_journal_is_trimmed_only_to_what_both_snapshots_and_waiting_events_need(
    kafka, committer
):
    committer.commit([], {})
    committer.schedule.snapshot_position = snapshot = committer.state.position
    committer.commit(changes(held=[1]), {})
    assert committer.watch.trimmed_to == snapshot

    committer.schedule.snapshot_position = committer.state.position
    committer.commit([], {})
    _, holding, last = journal_of(kafka)
    assert committer.watch.trimmed_to == last.entry.needed_from == holding.start


def test_a_trim_spares_what_waited_at_the_commit_before_as_readers_may_be_that_far_behind(
    kafka, committer
):
    committer.commit(changes(held=[1]), {})
    committer.commit([Released([Slot(1000, 1, 0)], ["1"])], {})
    committer.schedule.snapshot_position = snapshot = committer.state.position
    committer.commit([], {})
    holding, before, last = journal_of(kafka)
    assert last.entry.checkpoint.waiting_from is None
    assert committer.watch.trimmed_to == before.entry.checkpoint.waiting_from == holding.start
    committer.commit([], {})
    assert committer.watch.trimmed_to == snapshot
