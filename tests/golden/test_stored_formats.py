"""What was once stored always opens. If this fails, mend the reader: see `make.py` on the files."""

import json
import typing
from functools import reduce

import msgspec
import numpy as np
import pytest

from levbag.errors import Failure
from levbag.join import entries as late
from levbag.journal import framing, records
from levbag.journal.state import ReplicaState
from levbag.kafka.reader import Record
from levbag.models.artifact import open_learner
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import SnapshotId
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core import Classifier, archive
from tests.golden.make import JOURNAL_ID, SETS, events, examples, make, outcome, probe, serve

FOLDERS = sorted(SETS.iterdir())
TOLERANCE = 1e-6  # CPUs round differently.


class Golden:
    def __init__(self, folder):
        self.folder = folder
        self.recorded = json.loads((folder / "recorded.json").read_text())
        self.store = SnapshotStore(FolderBlobStore(folder / "snapshots"))
        parts = sorted((folder / "journal").iterdir())
        self.records = [Record("j", 0, int(p.stem), 0, None, p.read_bytes()) for p in parts]

    def journal(self):
        return list(filter(None, map(framing.Assembler().add, self.records)))


@pytest.fixture(scope="module", params=[*FOLDERS, None], ids=lambda f: f.name if f else "today")
def golden(request, tmp_path_factory):
    """Each committed set, and one made now, so that the script is known to work."""
    if (folder := request.param) is None:
        make(folder := tmp_path_factory.mktemp("golden"))
    return Golden(folder)


def assert_holds(found, recorded):
    """All that was recorded is there. Later versions may add keys, and fields at a row's end."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value)
    elif isinstance(recorded, list):
        for ours, theirs in zip(found[: len(recorded)], recorded, strict=True):
            assert_holds(ours, theirs)
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, abs=TOLERANCE)
    else:
        assert found == recorded


def as_json(value):
    return json.loads(msgspec.json.encode(value))


def held_entries(entries):
    batches = (entry for entry in entries if isinstance(entry, records.Batch))
    held = (fact for batch in batches for fact in batch.changes if isinstance(fact, late.Held))
    return [raw for fact in held for raw in fact.entries.values()]


def test_snapshots_open_whole_predict_as_recorded_and_go_on_learning(golden):
    assert set(map(str, golden.store.sizes())) == set(golden.recorded["snapshots"])
    assert list(map(str, golden.store.pinned())) == golden.recorded.get("pinned", [])
    for name, recorded in golden.recorded["snapshots"].items():
        snapshot = golden.store.load(name)
        learner = ReplicaState.restore(snapshot).champion.learner
        found = {
            "header": as_json(snapshot.header),
            "contents": contents(SnapshotId.parse(name), snapshot),
            "predictions": probe(learner),
        }
        del recorded["contents"]["model_bytes"]  # A later layout may take more or less.
        assert_holds(found, recorded)
        served = serve(learner, events(range(5000, 10_000), shift=1))
        right = [event.served.prediction == event.label for event in served]
        assert np.mean(right[:20]) < 0.3 < 0.9 < np.mean(right[-200:])


def test_the_journal_opens_whole(golden):
    stored = golden.journal()
    assert any(one.end - one.start > 1 for one in stored), "no entry has several parts"
    entries = [one.entry for one in stored]
    assert_holds(as_json(entries), golden.recorded["entries"])
    for raw in held_entries(entries):
        assert_holds(as_json(late.decode_entry(raw)), json.loads(bytes(raw)))


def test_the_journal_replays_from_its_start_and_from_a_snapshot(golden):
    periodic = next(one for one in golden.store.sizes() if not one.is_barrier)
    for state in (ReplicaState(JOURNAL_ID), ReplicaState.restore(golden.store.load(periodic))):
        for stored in golden.journal():
            state.apply(stored, golden.store)
        assert_holds(outcome(state.models), golden.recorded["end"])


def test_a_trained_model_predicts_as_recorded(golden):
    learner = open_learner((golden.folder / "trained.levbag").read_bytes())
    assert_holds(probe(learner), golden.recorded["end"]["predictions"])


def test_saved_classifiers_predict_as_recorded_and_go_on_learning(golden):
    asked = [row for row, _ in examples(range(-20, 0))]
    rows, labels = map(list, zip(*examples(range(5000, 10_000), shift=1), strict=True))
    for name, recorded in golden.recorded["classifiers"].items():
        classifier = Classifier.load(golden.folder / "classifiers" / f"{name}.levbag")
        assert classifier.classes_.tolist() == recorded["classes"]
        assert_holds(classifier.predict_proba(asked).tolist(), recorded["predictions"])
        before = np.mean(classifier.predict(rows[-200:]) == labels[-200:])
        classifier.partial_fit(rows[:-200], labels[:-200])
        assert np.mean(classifier.predict(rows[-200:]) == labels[-200:]) > before + 0.5


def test_every_kind_of_entry_and_fact_is_in_a_committed_set():
    entries = [stored.entry for folder in FOLDERS for stored in Golden(folder).journal()]
    found = [*entries, *map(late.decode_entry, held_entries(entries))]
    found += [
        fact for entry in entries if isinstance(entry, records.Batch) for fact in entry.changes
    ]
    assert set(map(type, found)) == set(
        typing.get_args(records.Entry | records.JournalRecord | late.Entry)
    )


def from_the_future(source, target, key, monkeypatch):
    """Copies an archive with the version at `key` raised; without a key, the archive's own."""
    state = archive.unpack(source.read_bytes())
    with monkeypatch.context() as patch:
        if key is None:
            patch.setattr(archive, "FORMAT_VERSION", 999)
        else:
            *sections, last = key.split(".")
            reduce(dict.get, sections, state.meta)[last] = 999
        archive.write_file(target, state)


@pytest.mark.parametrize(
    "key",
    [
        None,
        "service.format",
        "learner.model.layout",
        "learner.model.settings.not_yet_invented",
        "learner.quality.layout",
        "challengers.tree.learner.model.layout",
    ],
)
def test_a_newer_snapshot_is_refused_and_not_passed_over(key, tmp_path, monkeypatch):
    source = min((FOLDERS[-1] / "snapshots").iterdir())
    from_the_future(source, tmp_path / source.name, key, monkeypatch)
    store = SnapshotStore(FolderBlobStore(tmp_path))
    with pytest.raises(Failure, match=f"{source.stem} needs a newer levbag") as caught:
        list(store.readable(store.sizes()))
    assert not isinstance(caught.value, Unusable)


@pytest.mark.parametrize("key", [None, "model.layout"])
def test_a_newer_classifier_is_refused(key, tmp_path, monkeypatch):
    from_the_future(FOLDERS[-1] / "classifiers/levbag.levbag", tmp_path / "new", key, monkeypatch)
    with pytest.raises(archive.NewerFormat, match="upgrade"):
        Classifier.load(tmp_path / "new")


def test_a_newer_journal_is_refused():
    record = Golden(FOLDERS[-1]).records[0]
    record.value = record.value[:4] + (999).to_bytes(2, "big") + record.value[6:]
    with pytest.raises(Failure, match=r"format 999.*newer levbag"):
        framing.Assembler().add(record)
