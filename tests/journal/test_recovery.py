"""Recovery from a snapshot and the journal after it, on Kafka in memory."""

from contextlib import ExitStack, closing

import pytest

from levbag.errors import Failure, TryLater
from levbag.join.store import WaitingStore
from levbag.journal.framing import pack
from levbag.journal.records import Barrier, Batch, Takeover
from levbag.journal.recovery import Recovery
from levbag.kafka.writer import Transaction, Writer
from levbag.models.spec import ModelSpec
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.checkpoint import Checkpoint
from levbag.snapshots.snapshot import SnapshotId, digest
from levbag.snapshots.store import SnapshotStore
from tests.support.memory_kafka import NOW, MemoryTransaction
from tests.support.memory_service import E0, JOURNAL, changes, config_with, new_kafka


class History:
    """Writes a journal as a leader would, and recovers replicas from it."""

    def __init__(self, folder, cleanup):
        self.kafka, self.config, self.checkpoint = new_kafka(), config_with(), Checkpoint()
        self.folder, self._cleanup = folder, cleanup
        self.snapshots = SnapshotStore(FolderBlobStore(folder / "snapshots"))
        self.writer = Writer(self.kafka, "m", JOURNAL[0], self.kafka.reader(), lambda: None, 1000)

    def start(self):
        return self.commit([Barrier("first start", ModelSpec.of(self.config))])

    def parts(self, records):
        self.checkpoint.sequence += 1
        return pack(Batch(self.checkpoint, 0, records), most_bytes=200)

    def commit(self, records):
        """Returns the offset after the batch."""
        return self.writer.commit(Transaction(self.parts(records)))

    def hold(self, ids):
        if self.checkpoint.waiting_from is None:
            self.checkpoint.waiting_from = self.kafka.logs[JOURNAL].end
        return self.commit(changes(held=ids))

    def snapshot(self):
        state = self.recover().state
        name = SnapshotId.now(state.journal_id, state.position)
        self.snapshots.save(name, state.snapshot())
        return name

    def disk(self):
        folder = self.folder / f"disk-{len(list(self.folder.glob('disk-*')))}"
        return self._cleanup.enter_context(closing(WaitingStore(folder)))

    def recover(self, disk=None, on_poll=lambda: None):
        kafka = self.kafka
        parts = kafka.reader(), self.snapshots, disk or self.disk(), kafka.topics
        return Recovery(self.config, *parts, on_poll, kafka.clock)


@pytest.fixture
def history(tmp_path):
    with ExitStack() as cleanup:
        yield History(tmp_path, cleanup)


def model_of(recovery):
    assert recovery.loss is None
    return digest(recovery.state.snapshot().learner)


def test_a_first_start_has_no_model_and_has_lost_nothing(history):
    recovery = history.recover()
    assert (recovery.state.models, recovery.loss, recovery.restored) == (None, None, None)


def test_a_snapshot_and_the_rest_of_a_trimmed_journal_give_the_model_of_the_whole(history):
    history.start()
    standby = history.recover()
    history.commit(changes(learned=range(100)))
    snapshot, before = history.snapshot(), model_of(history.recover())
    end = history.commit(changes(learned=range(100, 200)))
    while standby.follow():
        pass

    history.kafka.trim(JOURNAL[0], snapshot.position)
    recovery = history.recover()
    assert (recovery.restored, recovery.state.position) == (snapshot, end)
    assert recovery.state.checkpoint == history.checkpoint
    assert model_of(recovery) == model_of(standby) != before


def test_a_damaged_snapshot_is_passed_over_for_an_older_one(history):
    history.start()
    older = history.snapshot()
    history.commit(changes(learned=range(50)))
    expected, newer = model_of(history.recover()), history.snapshot()
    assert history.recover().restored == newer
    (history.folder / "snapshots" / f"{newer}.levbag").write_bytes(b"damaged")
    recovery = history.recover()
    assert (recovery.restored, model_of(recovery)) == (older, expected)


def test_aborted_and_open_transactions_are_no_part_of_the_state(history):
    history.start()
    expected = model_of(history.recover())
    for state in ("aborted", "open"):
        transaction = MemoryTransaction()
        for part in history.parts(changes(learned=range(50))):
            history.kafka.write(JOURNAL, [NOW], part, transaction)
        if state != "open":
            history.kafka.finish(transaction, state)
    recovery = history.recover()
    assert (recovery.state.checkpoint.sequence, model_of(recovery)) == (1, expected)


@pytest.mark.parametrize("into_the_batch", [0, 1])
def test_a_journal_that_was_trimmed_past_every_snapshot_is_a_loss(history, into_the_batch):
    history.start()
    history.snapshot()
    end = history.commit(changes(learned=range(50)))
    history.commit(changes(learned=range(50, 100)))
    history.commit(changes(learned=range(100, 150)))
    history.kafka.trim(JOURNAL[0], end + 1 + into_the_batch)
    recovery = history.recover()
    assert recovery.state.models is None
    assert "is good and recent enough" in recovery.loss
    assert "--skip-lost-input" in recovery.loss


def test_a_gap_in_the_sequence_drops_the_model_until_the_next_barrier(history):
    history.start()
    standby = history.recover()
    history.checkpoint.sequence += 1
    history.commit(changes(learned=range(50)))
    standby.follow()
    assert standby.state.models is None
    assert "--fresh-model" in standby.loss
    history.start()
    standby.follow()
    assert standby.loss is None


def test_a_snapshot_of_a_deleted_journal_is_not_restored(history):
    history.start()
    history.snapshot()
    history.kafka.make_topic(JOURNAL[0])
    recovery = history.recover()
    assert recovery.restored is None
    assert "has run before, but its journal m-journal is gone" in recovery.loss


def test_offsets_in_the_group_show_a_past_where_nothing_else_is_left(history):
    history.kafka.set_offset(E0, 5)
    assert "neither a journal nor a snapshot" in history.recover().loss


def test_a_journal_that_ends_before_its_snapshot_is_waited_for(history):
    history.start()
    history.snapshot()
    history.kafka.logs[JOURNAL].entries.clear()
    with pytest.raises(TryLater, match="ends before the snapshot"):
        history.recover()


def test_a_foreign_record_in_the_journal_is_refused(history):
    history.start()
    history.kafka.write(JOURNAL, [NOW], b"hello")
    with pytest.raises(Failure, match="was not written by levbag"):
        history.recover()


def test_a_lost_disk_is_rebuilt_from_before_the_snapshot_without_learning_twice(history):
    history.start()
    history.hold(range(3))
    history.commit(changes(learned=range(50)))
    expected = model_of(history.recover(old := history.disk()))
    history.snapshot()
    end = history.hold(range(3, 5))
    for disk in (old, history.disk()):
        assert model_of(history.recover(disk)) == expected
        assert (disk.counts().events, disk.mark.position) == (5, end)


def test_waiting_events_that_were_trimmed_are_lost_only_with_the_disk(history):
    history.start()
    history.hold(range(3))
    history.recover(kept := history.disk())
    history.kafka.trim(JOURNAL[0], history.snapshot().position)
    assert history.recover(kept).loss is None
    assert "still waited for labels" in history.recover().loss


def test_a_standby_rebuilds_its_store_when_the_leader_has_gone_on_without_its_events(history):
    history.start()
    history.hold(range(3))
    standby = history.recover(disk := history.disk())
    history.checkpoint.waiting_from = None
    history.commit([])
    with pytest.raises(TryLater, match="rebuilding"):
        standby.follow()
    assert disk.counts().events == 0


def test_a_new_leader_that_has_read_its_takeover_has_all_that_its_predecessor_committed(history):
    history.start()
    successor = history.recover()
    history.writer.commit(Transaction(pack(Takeover("another's"))))
    for start in range(0, 500, 50):
        history.commit(changes(learned=range(start, start + 50)))
    end = history.writer.commit(Transaction(pack(takeover := Takeover("ours"))))
    successor.follow_to(takeover)
    assert (successor.state.position, successor.state.checkpoint.sequence) == (end, 11)
    assert model_of(successor) == model_of(history.recover())


def test_a_takeover_that_does_not_come_back_is_given_up(history):
    history.start()
    with pytest.raises(TryLater, match="takeover has not come back"):
        history.recover().follow_to(Takeover("never written"))


def test_a_recovery_that_waits_for_a_broker_can_be_stopped(history):
    def stop_after_a_minute():
        if history.kafka.clock.monotonic() > 60:
            raise InterruptedError

    history.start()
    history.kafka.logs[JOURNAL].is_down = True
    with pytest.raises(InterruptedError):
        history.recover(on_poll=stop_after_a_minute)
