"""What was once stored always opens. If this fails, mend the reader: see `make.py` on the files."""

import typing

import numpy as np
import pytest

from levbag.batch.events import RowKind
from levbag.batch.json_rows import to_batches
from levbag.errors import Failure
from levbag.join import entries as late
from levbag.journal import framing, records
from levbag.journal.state import ReplicaState
from levbag.kafka.reader import Record
from levbag.models.artifact import open_trained
from levbag.scoring import handover
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import SnapshotId
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core import Classifier, archive
from tests.golden import make_aggregates, make_flag_rate, meaning
from tests.golden.make import JOURNAL_ID, SETS, alone, events, examples, make, outcome, probe, serve
from tests.golden.reading import Golden, assert_holds, from_the_future

FOLDERS = sorted(SETS.iterdir())


@pytest.fixture(scope="module", params=[*FOLDERS, None], ids=lambda f: f.name if f else "today")
def golden(request, tmp_path_factory):
    """Each committed set, and one made now, so that the script is known to work."""
    if (folder := request.param) is None:
        make(folder := tmp_path_factory.mktemp("golden"))
    return Golden(folder)


def held_entries(entries):
    batches = (entry for entry in entries if isinstance(entry, records.Batch))
    held = (fact for batch in batches for fact in batch.changes if isinstance(fact, late.Held))
    return [raw for fact in held for raw in fact.entries.values()]


def test_snapshots_open_whole_predict_as_recorded_and_go_on_learning(golden):
    assert set(map(str, golden.store.sizes())) == set(golden.recorded["snapshots"])
    assert list(map(str, golden.store.pinned())) == golden.recorded.get("pinned", [])
    for name, recorded in golden.recorded["snapshots"].items():
        snapshot = golden.store.load(name)
        learner = ReplicaState.restore(snapshot).models.champion
        found = {
            "header": meaning.as_json(snapshot.header),
            "contents": contents(SnapshotId.parse(name), snapshot),
            "predictions": probe(learner),
        }
        del recorded["contents"]["model_bytes"]  # A later layout may take more or less.
        assert_holds(found, recorded)
        served = serve(alone(learner), events(range(5000, 10_000), shift=1))
        right = served.labels == served.predictions.champion.predicted()
        assert np.mean(right[:20]) < 0.3 < 0.9 < np.mean(right[-200:])


def test_the_journal_opens_whole(golden):
    stored = golden.journal()
    assert any(one.end - one.start > 1 for one in stored), "no entry has several parts"
    for one, recorded in zip(stored, golden.recorded["entries"], strict=True):
        found = meaning.of_entry(one.entry)
        for ours, theirs in zip(found.get("facts", []), recorded.get("facts", []), strict=True):
            if theirs["type"] in ("learned", "held"):  # Nothing is computed, so nothing is rounded.
                assert ours == meaning.in_full(theirs)
            else:
                assert_holds(ours, theirs)
        assert_holds(found, {key: value for key, value in recorded.items() if key != "facts"})


def test_the_journal_replays_from_its_start_and_from_a_snapshot(golden):
    periodic = next(one for one in golden.store.sizes() if not one.is_barrier)
    for state in (ReplicaState(JOURNAL_ID), ReplicaState.restore(golden.store.load(periodic))):
        for stored in golden.journal():
            state.apply(stored, golden.store)
        assert_holds(outcome(state.models), golden.recorded["end"])


def test_a_trained_model_predicts_as_recorded(golden):
    learner = open_trained((golden.folder / "trained.levbag").read_bytes()).restore()
    assert_holds(probe(learner), golden.recorded["end"]["predictions"])


@pytest.mark.parametrize(
    "file", sorted(SETS.glob("*/handover.record")), ids=lambda f: f.parent.name
)
def test_a_hand_over_record_opens_whole(file):
    record = Record("h", 0, 0, 0, None, file.read_bytes())
    scored, recorded = handover.unpack(record), Golden(file.parent).recorded["handover"]
    assert_holds(meaning.as_json(scored), recorded)
    assert handover.time_of(record) == 1001
    (batch,) = to_batches(scored.events)
    assert batch.kinds.tolist() == [RowKind.EVENT, RowKind.EVENT, RowKind.LABEL]
    served = meaning.in_full({"type": "learned", "events": recorded["events"][:2]})["events"]
    assert meaning.of_events(batch)[:2] == served


def test_every_format_of_the_journal_is_in_a_committed_set():
    formats = {int.from_bytes(Golden(folder).records[0].value[4:6]) for folder in FOLDERS}
    assert formats == set(range(1, framing.FORMAT + 1))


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
    folders = [*FOLDERS, *make_aggregates.SETS.iterdir(), *make_flag_rate.SETS.iterdir()]
    entries = [stored.entry for folder in folders for stored in Golden(folder).journal()]
    found = [*entries, *late.decode_entries(held_entries(entries))]
    found += [
        fact for entry in entries if isinstance(entry, records.Batch) for fact in entry.changes
    ]
    assert set(map(type, found)) == set(
        typing.get_args(records.Entry | records.JournalRecord | late.Entry)
    )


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


@pytest.mark.parametrize("key", [None, "trained.format", "learner.model.layout"])
def test_a_newer_classifier_is_refused(key, tmp_path, monkeypatch):
    from_the_future(FOLDERS[-1] / "classifiers/levbag.levbag", tmp_path / "new", key, monkeypatch)
    with pytest.raises(archive.NewerFormat, match="upgrade"):
        Classifier.load(tmp_path / "new")


def test_a_newer_journal_is_refused():
    record = Golden(FOLDERS[-1]).records[0]
    record.value = record.value[:4] + (999).to_bytes(2, "big") + record.value[6:]
    with pytest.raises(Failure, match=r"format 999.*newer levbag"):
        framing.Assembler().add(record)


def test_only_format_1_examples_are_replayed_with_spellings_apart(golden):
    batches = (one.entry for one in golden.journal() if isinstance(one.entry, records.Batch))
    learned = (one for b in batches for one in b.changes if isinstance(one, records.Learned))
    assert {one.is_exact for one in learned} == {golden.folder.name in ("0.1", "0.2")}
