import pytest

from levbag.config.schema import SnapshotsConfig
from levbag.monitoring.metrics import Metrics
from levbag.service.facts import Barrier, Blueprint
from levbag.service.snapshots.schedule import SnapshotSchedule
from levbag.service.snapshots.shelf import FolderShelf
from levbag.service.snapshots.store import SnapshotStore
from levbag.service.state import Champion, ReplicaState

CONFIG = SnapshotsConfig(keep=2, keep_hourly=0, keep_daily=0)


class CarelessShelf(FolderShelf):
    def write(self, name, chunks):
        super().write(name, list(chunks)[:-1])


@pytest.fixture
def state():
    barrier = Barrier("first start", Blueprint({"members": 2}, {}, 10))
    return ReplicaState("journal", champion=Champion.after(barrier, None))


def lead(shelf, state, positions):
    """A new process's snapshots. Returns the positions stored, the trim and the failures."""
    store, metrics = SnapshotStore(shelf), Metrics("m")
    schedule = SnapshotSchedule(store, CONFIG, metrics)
    for state.position in positions:
        schedule.hurry()
        schedule.take_if_due(state)
        schedule.wait()
    failures = metrics.registry.get_sample_value("levbag_snapshot_failures_total", {"model": "m"})
    return sorted(one.position for one in store.sizes()), schedule.needed_from(state), failures


def test_nothing_is_given_up_for_snapshots_that_do_not_read_back(state, tmp_path):
    assert lead(FolderShelf(tmp_path), state, [1, 2, 3]) == ([2, 3], 2, 0)
    assert lead(CarelessShelf(tmp_path), state, [4, 5, 6]) == ([2, 3], 0, 3)


def test_a_new_leader_does_not_count_on_a_snapshot_that_has_been_damaged(state, tmp_path):
    lead(FolderShelf(tmp_path), state, [1, 2])
    next(tmp_path.glob("*-2.levbag")).write_bytes(b"")
    assert lead(FolderShelf(tmp_path), state, [3]) == ([1, 2, 3], 1, 0)
