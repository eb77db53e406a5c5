"""Stored aggregates always open, and today's events find their keys in them."""

from contextlib import closing

import pytest

from levbag.batch.json_rows import to_batches
from levbag.errors import BadUsage, Failure
from levbag.journal.state import ReplicaState
from levbag.kafka.reader import Record
from levbag.models.artifact import open_trained
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_aggregates
from levbag.scoring import handover
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core.aggregates.stored import definitions_in
from tests.golden import meaning
from tests.golden.make_aggregates import SECTIONS, SETS, WAITING, label, make, probe
from tests.golden.reading import Golden, assert_holds, from_the_future
from tests.support.memory_leader import MemoryLeader
from tests.support.pipeline import LocalPipeline

FOLDERS = sorted(SETS.iterdir())


@pytest.fixture(scope="module", params=[*FOLDERS, None], ids=lambda f: f.name if f else "today")
def golden(request, tmp_path_factory):
    """Each committed set, and one made now, so that the script is known to work."""
    if (folder := request.param) is None:
        make(folder := tmp_path_factory.mktemp("golden"))
    return Golden(folder)


def replayed(golden, state=None):
    state = state or ReplicaState(golden.recorded["journal_id"])
    for stored in golden.journal():
        state.apply(stored, golden.store)
    return state.models


def assert_serves(models, recorded):
    """The inputs are compared exactly, as a key's hash that is off by one is another key."""
    found = probe(models)
    assert_holds(found, recorded)
    assert [inputs for *_, inputs in found] == [inputs for *_, inputs in recorded]
    assert all(features["user.count.1d"] > 5 for _, features, *_ in found)


def test_the_journal_opens_whole(golden):
    for one, recorded in zip(golden.journal(), golden.recorded["entries"], strict=True):
        found = meaning.of_entry(one.entry)
        assert_holds(found, recorded)
        for ours, theirs in zip(found["facts"], recorded["facts"], strict=True):
            assert ours == theirs or theirs["type"] not in ("counted", "learned", "held")


def test_the_journal_replays_from_its_start_and_from_a_snapshot(golden):
    snapshot = golden.store.load(golden.recorded["snapshot"])
    assert snapshot.header.position < golden.journal()[-1].end
    for state in (None, ReplicaState.restore(snapshot)):
        assert_serves(replayed(golden, state), golden.recorded["end"])


def test_labels_count_for_the_keys_of_the_events_that_wait(golden, new_join):
    join = new_join(LocalPipeline(models=replayed(golden)))
    for stored in golden.journal():
        join.store.apply(stored.entry.changes, stored.end, stored.start, stored.end)
    join.pipeline.process(join.decode(list(map(label, WAITING)), 1), 0, join.begin(1))
    assert_serves(join.pipeline.models, golden.recorded["once_labeled"])


def test_a_model_file_serves_as_recorded(golden):
    trained = open_trained((golden.folder / "trained.levbag").read_bytes())
    aggregates = new_aggregates(definitions_in(trained.aggregates), "1MiB", trained.aggregates)
    models = ModelSet(trained.restore(), trained.input, aggregates=aggregates)
    assert_serves(models, golden.recorded["end"])


def test_a_model_files_waiting_events_are_learned_after_an_import(golden, tmp_path):
    with closing(MemoryLeader(tmp_path)) as leader:
        leader.start(**SECTIONS)
        assert leader.import_(golden.folder / "trained.levbag").done
        leader.send(*map(label, WAITING))
        assert leader.state.models.champion.learned == WAITING.stop
        found, recorded = probe(leader.state.models), golden.recorded["once_labeled"]
    assert_holds([event[:2] for event in found], [event[:2] for event in recorded])
    assert_holds([event[4][:3] for event in found], [event[4][:3] for event in recorded])


def test_a_hand_over_record_has_the_aggregates_inputs(golden):
    record = Record("h", 0, 0, 0, None, (golden.folder / "handover.record").read_bytes())
    (batch,) = to_batches(handover.unpack(record).events)
    assert meaning.of_events(batch) == golden.recorded["handover"]


def test_newer_aggregates_are_refused_and_not_passed_over(tmp_path, monkeypatch):
    source = min((FOLDERS[-1] / "snapshots").iterdir())
    from_the_future(source, tmp_path / source.name, "aggregates.format", monkeypatch)
    store = SnapshotStore(FolderBlobStore(tmp_path))
    with pytest.raises(Failure, match="needs a newer levbag") as caught:
        list(store.readable(store.sizes()))
    assert not isinstance(caught.value, Unusable)
    with pytest.raises(BadUsage, match="needs a newer levbag"):
        open_trained((tmp_path / source.name).read_bytes())
