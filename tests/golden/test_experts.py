"""A stored model's experts always open, give the answers that they had, and go on learning."""

from contextlib import closing

import pytest

from levbag.batch.json_rows import to_batches
from levbag.journal.state import ReplicaState
from levbag.kafka.reader import Record
from levbag.models.artifact import open_trained
from levbag.models.model_set import ModelSet
from levbag.scoring import handover
from tests.golden import meaning
from tests.golden.make_experts import SECTIONS, SETS, WAITING, label, make, probe
from tests.golden.reading import Golden, assert_holds
from tests.support.memory_leader import MemoryLeader
from tests.support.pipeline import LocalPipeline

FOLDERS = sorted(SETS.iterdir())


@pytest.fixture(scope="module", params=[*FOLDERS, None], ids=lambda f: f.name if f else "today")
def golden(request, tmp_path_factory):
    """Each committed set, and one made now, so that the script is known to work."""
    if (folder := request.param) is None:
        make(folder := tmp_path_factory.mktemp("golden"))
    return Golden(folder)


def replayed(golden):
    state = ReplicaState.restore(golden.store.load(golden.recorded["snapshot"]))
    for stored in golden.journal():
        state.apply(stored, golden.store)
    return state.models


def test_every_expert_has_a_view_of_the_recorded_events(golden):
    end = golden.recorded["end"]
    assert list(end["weights"]) == ["trees", "network", "neighbors", "boosted"]
    assert all(answer[6].keys() == end["weights"].keys() for *_, answer in end["events"])


def test_the_journal_has_the_experts_answers(golden):
    for one, recorded in zip(golden.journal(), golden.recorded["entries"], strict=True):
        assert_holds(meaning.of_entry(one.entry), recorded)


def test_the_journal_replays_from_a_snapshot(golden):
    assert_holds(probe(replayed(golden)), golden.recorded["end"])


def test_the_events_that_wait_teach_the_stack(golden, new_join):
    join = new_join(LocalPipeline(models=replayed(golden)))
    for stored in golden.journal():
        join.store.apply(stored.entry.changes, stored.end, stored.start, stored.end)
    join.pipeline.process(join.decode(list(map(label, WAITING)), 1), 0, join.begin(1))
    assert_holds(probe(join.pipeline.models), golden.recorded["once_labeled"])


def test_a_model_file_serves_as_recorded(golden):
    trained = open_trained((golden.folder / "trained.levbag").read_bytes())
    assert_holds(probe(ModelSet(trained.restore(), trained.input)), golden.recorded["end"])


def test_a_model_files_waiting_events_teach_the_stack_after_an_import(golden, tmp_path):
    with closing(MemoryLeader(tmp_path)) as leader:
        leader.start(**SECTIONS)
        assert leader.import_(golden.folder / "trained.levbag").done
        leader.send(*map(label, WAITING))
        found, recorded = probe(leader.state.models), golden.recorded["once_labeled"]
    assert_holds(found["weights"], recorded["weights"])
    assert_holds(*([answer[:3] for *_, answer in one["events"]] for one in (found, recorded)))


def test_a_hand_over_record_has_the_experts_answers(golden):
    record = Record("h", 0, 0, 0, None, (golden.folder / "handover.record").read_bytes())
    (batch,) = to_batches(handover.unpack(record).events)
    assert meaning.of_events(batch) == golden.recorded["handover"]
