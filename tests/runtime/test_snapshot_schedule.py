import pytest

from levbag.config.snapshots import SnapshotsConfig
from levbag.journal.records import Barrier
from levbag.journal.state import ReplicaState, models_after
from levbag.models.spec import ModelSpec
from levbag.observability.metrics import Metrics
from levbag.runtime.snapshot_schedule import SnapshotSchedule
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.store import SnapshotStore, Unusable

CONFIG = SnapshotsConfig(keep=2, keep_hourly=0, keep_daily=0)


class TruncatingStore(FolderBlobStore):
    def write(self, name, chunks):
        super().write(name, list(chunks)[:-1])


@pytest.fixture
def state():
    barrier = Barrier("first start", ModelSpec({"members": 2}, {}, 10))
    return ReplicaState("journal", models=models_after(barrier, None))


def lead(blobs, state, positions):
    """A new process's snapshots. Returns the positions stored, the trim and the failures."""
    store, metrics = SnapshotStore(blobs), Metrics("m")
    schedule = SnapshotSchedule(store, CONFIG, metrics)
    for state.position in positions:
        schedule.hurry()
        schedule.take_if_due(state)
        schedule.wait()
    failures = metrics.registry.get_sample_value("levbag_snapshot_failures_total", {"model": "m"})
    return sorted(one.position for one in store.sizes()), schedule.needed_from(state), failures


def test_nothing_is_given_up_for_snapshots_that_do_not_read_back(state, tmp_path):
    assert lead(FolderBlobStore(tmp_path), state, [1, 2, 3]) == ([2, 3], 2, 0)
    assert lead(TruncatingStore(tmp_path), state, [4, 5, 6]) == ([2, 3], 0, 3)


def test_a_new_leader_does_not_count_on_a_snapshot_that_has_been_damaged(state, tmp_path):
    lead(FolderBlobStore(tmp_path), state, [1, 2])
    next(tmp_path.glob("*-2.levbag")).write_bytes(b"")
    assert lead(FolderBlobStore(tmp_path), state, [3]) == ([1, 2, 3], 1, 0)


def test_a_pinned_snapshot_outlasts_retention_and_does_not_hold_back_the_trim(state, tmp_path):
    blobs = FolderBlobStore(tmp_path)
    lead(blobs, state, [1])
    store = SnapshotStore(blobs)
    (first,) = store.sizes()
    store.pin(first)
    assert lead(blobs, state, [2, 3, 4]) == ([1, 3, 4], 3, 0)
    store.unpin(first)
    store.pin(first)  # A slip can be undone.
    assert lead(blobs, state, [5]) == ([1, 4, 5], 4, 0)
    assert store.load(first).header.position == 1
    store.unpin(first)
    assert lead(blobs, state, [6]) == ([5, 6], 5, 0)


def test_a_pin_holds_even_if_retention_has_already_chosen_to_delete(state, tmp_path):
    operator = SnapshotStore(FolderBlobStore(tmp_path))

    class PinnedAtTheLastMoment(FolderBlobStore):
        def delete(self, name):
            operator.pin(first)
            super().delete(name)

    lead(FolderBlobStore(tmp_path), state, [1])
    (first,) = operator.sizes()
    assert lead(PinnedAtTheLastMoment(tmp_path), state, [2, 3]) == ([1, 2, 3], 2, 0)
    assert operator.load(first).header.position == 1


def test_a_damaged_snapshot_is_not_pinned_and_a_pinned_one_survives_damage(state, tmp_path):
    lead(FolderBlobStore(tmp_path), state, [1, 2])
    store = SnapshotStore(FolderBlobStore(tmp_path))
    second, first = store.sizes()
    store.pin(first)
    for file in tmp_path.glob("*.levbag"):
        file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(Unusable, match="damaged"):
        store.pin(second)
    assert (store.pinned(), store.load(first).header.position) == ({first}, 1)
