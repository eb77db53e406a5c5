"""Makes a set of golden files from generated data: `python -m tests.golden.make NAME`.

The set of a released version is never made again. When a stored format grows, add a set.
"""

import argparse
import json
import random
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from levbag.batch.event import Event
from levbag.batch.events import EventBatch, RowKind
from levbag.batch.json_rows import ServedEvent, to_batches
from levbag.batch.packing import pack_each
from levbag.config.input import InputConfig
from levbag.config.loading import validate_config
from levbag.join import entries as late
from levbag.join.store import WaitingStore
from levbag.journal import framing, records
from levbag.journal.state import ReplicaState, models_after
from levbag.models.artifact import save_learner
from levbag.models.model_set import ModelSet
from levbag.scoring import handover
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.checkpoint import TopicOffsets, Unread
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import Snapshot, SnapshotId, digest, digests, journal_tag
from levbag.snapshots.store import SnapshotStore
from levbag_core import Classifier
from tests.golden import meaning

SETS = Path(__file__).parent / "sets"
WAITING = Path(__file__).parent / "waiting" / "entries.json"  # by deadline and id
JOURNAL_ID = "golden"
CLASSES = ["low", "high", "blå"]
LEARNERS = ["levbag", "leveraging-bagging", "adaboost", "regularized-boosting"]
PART_BYTES = 2048
CONFIG = {
    "name": "golden",
    "kafka": {"bootstrap.servers": "127.0.0.1:9092"},
    "topics": {"events": ["events"]},
    "model": {"members": 3, "max_memory": "4MiB"},
    "challengers": {"tree": {"learner": "hoeffding-tree", "max_memory": "1MiB"}},
    "metrics": {"window": 50},
}


def examples(ids, shift=0):
    """Rows of a number, a category and a number that is often missing, each with its class."""
    for n in ids:
        draw = random.Random(n)
        x, colour = round(draw.random(), 2), draw.choice(["red", "green", "blue"])
        label = 2 if colour == "blue" else int(x > 0.5)
        yield [x, colour, draw.choice([None, 1.0, 2.0])], CLASSES[(label + shift) % 3]


def events(ids, shift=0):
    for n, (row, label) in zip(ids, examples(ids, shift), strict=True):
        yield Event(n, dict(zip(["x", "colour", "rare"], row, strict=True)), label)


def sparse_events(ids):
    """Each has a number and a text that few others have."""
    for event in events(ids):
        event.features |= {f"n{event.id % 20}": event.id, f"t{event.id % 19}": f"blå {event.id}"}
        event.weight = 0.5
        yield event


def serve(models, some):
    """Predicts the events, and learns those with labels. Returns them with their answers."""
    batch = EventBatch.from_events(list(some))
    answers, _ = models.run(batch, np.arange(len(batch)))
    return replace(batch, answers=answers)


def alone(learner):
    return ModelSet(learner, InputConfig())


def probe(learner):
    """The probabilities for some events that are never learned."""
    asked = (Event(event.id, event.features) for event in events(range(-20, 0)))
    return serve(alone(learner), asked).predictions.champion.by_class()


def outcome(models):
    challengers = {
        name: {"predictions": probe(one.learner), "pairs": one.pairs.held().tolist()}
        for name, one in models.challengers.items()
    }
    own = {"learned": models.champion.learned, "predictions": probe(models.champion)}
    return own | {"challengers": challengers}


class History:
    """A leader's life, with files in place of Kafka."""

    def __init__(self, folder):
        self.state = ReplicaState(JOURNAL_ID)
        self.spec = records.ModelSpec.of(validate_config(CONFIG))
        self.recorded = {"entries": [], "snapshots": {}}
        self._store = SnapshotStore(FolderBlobStore(folder / "snapshots"))
        self._journal = folder / "journal"
        self._journal.mkdir(parents=True)

    @property
    def learner(self):
        return self.state.models.champion

    def write(self, entry):
        for part in framing.pack(entry, PART_BYTES):
            (self._journal / f"{self.state.position:03}.record").write_bytes(part)
            self.state.position += 1
        self.recorded["entries"].append(meaning.of_entry(entry))

    def commit(self, record, **unpacked):
        """`unpacked` has what went into the record's packed rows, and is recorded for them."""
        checkpoint = self.state.checkpoint
        checkpoint.sequence += 1
        checkpoint.inputs["events"] = TopicOffsets(
            "topic-id", {0: checkpoint.sequence, 1: 7}, {0: 3}
        )
        checksum = self.state.models.digest() if checkpoint.sequence % 2 else None
        self.write(records.Batch(checkpoint, 1, [record], checksum))
        self.recorded["entries"][-1]["facts"][0] |= unpacked

    def learn(self, *parts):
        batches = [serve(self.state.models, part) for part in parts]
        rows = [row for batch in batches for row in meaning.of_events(batch)]
        self.commit(records.Learned.of(batches), events=rows)

    def swap(self, cause, learned=None):
        barrier, others = records.Barrier(cause, self.spec), {}
        if learned is not None:
            others = self.state.models.export_challengers()
            barrier.snapshot, barrier.checksum = self.save(learned, True), digest(learned)
            barrier.challengers = digests(others)
        self.state.models = models_after(barrier, learned, others)
        self.state.checkpoint.generation += 1
        self.commit(barrier)

    def save(self, learned, is_barrier=False):
        taken = datetime(2026, 1, 1, tzinfo=UTC)
        name = SnapshotId(taken, journal_tag(JOURNAL_ID), self.state.position, is_barrier)
        others = self.state.models.export_challengers()
        snapshot = Snapshot(self.state.header(self.spec, learned, others), learned, others)
        self._store.save(name, snapshot)
        self.recorded["snapshots"][str(name)] = {
            "header": meaning.as_json(snapshot.header),
            "contents": contents(name, snapshot),
            "predictions": probe(ReplicaState.restore(snapshot).models.champion),
        }
        return str(name)

    def pin(self, name):
        self._store.pin(SnapshotId.parse(name))
        self.recorded["pinned"] = [name]

    def hold_and_release(self):
        arrival = late.Arrival(1500, self.state.checkpoint.sequence)
        waiting = {
            "b": late.WaitingLabel(1999, "low", arrival),
            "c": late.Settled(2000, was_labeled=True),
        }
        stored_arrival = [arrival.time, arrival.sequence]
        recorded = {"b": ["l", 1999, "low", stored_arrival], "c": ["s", 2000, True]}
        dense = [Event("a", {"x": 0.5, "new": True}, weight=2.0), Event("d", {"x": 0.25})]
        sparse = [Event(f"s{n}", {f"n{n}": n, f"t{n}": "blå"}) for n in range(20)]
        for some in (dense, sparse):
            batch = serve(self.state.models, some)
            for row, event in zip(pack_each(batch), meaning.of_events(batch), strict=True):
                key = event[0]
                event[2], came = ("high", arrival) if key == "d" else (None, None)
                waiting[key] = late.WaitingEvent(1998, 1000, row, event[2], came)
                recorded[key] = ["e", 1998, 1000, event, came and stored_arrival]
        checkpoint = self.state.checkpoint
        checkpoint.control, checkpoint.watermark = 3, 1000
        checkpoint.waiting = late.WaitingCounts(22, 1)
        checkpoint.sweep = late.Sweep(
            "e", 1, [late.LabelDrop(1600, checkpoint.sequence)], untimed_until=900
        )
        checkpoint.unread = Unread(1700, {"events": {1: 9}})
        checkpoint.waiting_from = self.state.position
        held = {key: late.encode_entry(entry) for key, entry in waiting.items()}
        self.commit(late.Held(2000, held), entries=recorded)
        checkpoint.watermark, checkpoint.waiting_from = 2000, None
        checkpoint.waiting = late.WaitingCounts()
        checkpoint.sweep, checkpoint.unread = late.Sweep(None, untimed_until=900), None
        self.commit(late.Released([late.Slot(2000, checkpoint.sequence, 0)], list(waiting)))


def make_service_files(folder):
    """The journal opens on a model from a barrier, so that it needn't hold all that model saw."""
    history = History(folder)
    history.write(records.Takeover("token"))
    history.swap("first start")
    history.learn(events(range(10)))
    serve(history.state.models, events(range(10, 1500)))
    history.swap("rollback", history.learner.export())
    history.learn(events(range(1500, 1540)))
    history.pin(history.save(history.learner.export()))
    history.hold_and_release()
    history.learn(events(range(1540, 1560)), sparse_events(range(1560, 1600)))
    save_learner(history.learner, history.spec.input_config, folder / "trained.levbag")
    history.recorded["handover"] = make_handover(history.learner, folder / "handover.record")
    return history.recorded | {"end": outcome(history.state.models)}


def make_handover(learner, file):
    """An event without a label, one with its label, and a late label."""
    some = [Event(1, {"x": 0.5, "colour": "blå"}, weight=2.0), Event("b", {"x": 1}), Event(1, {})]
    batch = replace(
        serve(alone(learner), some),
        labels=np.array([None, "high", "low"]),
        times=np.array([1000, 1001, 1002]),
        kinds=np.array([RowKind.EVENT, RowKind.EVENT, RowKind.LABEL], np.int8),
    )
    scored = handover.ScoredBatch(reached=[handover.SourceOffset("events", "id", 1, 9, [1002], 3)])
    scored.add(batch)
    (record,), _ = handover.pack(scored, PART_BYTES)
    file.write_bytes(record)
    return meaning.as_json(scored)


def make_waiting_store(folder):
    """The entries of `WAITING`, which the release has also written to a store."""
    with closing(WaitingStore(folder)) as store:
        store.start_again(JOURNAL_ID, 7)
        for at, (deadline, entries) in enumerate(json.loads(WAITING.read_text()).items()):
            held = {key: late.encode_entry(_entry(one)) for key, one in entries.items()}
            store.apply([late.Held(int(deadline), held)], at + 1, at + 7, at + 8)
    for name in ("LOG", "LOCK"):  # RocksDB's diary names this machine's folders.
        (folder / name).unlink()


def _entry(listed):
    if listed[0] != "e":
        return msgspec.convert(listed, late.Entry)
    _, deadline, time, event = listed
    (batch,) = to_batches([msgspec.convert(event, ServedEvent)])
    return late.WaitingEvent(deadline, time, *pack_each(batch), batch.labels[0])


def make_classifier_files(folder):
    folder.mkdir()
    rows, labels = zip(*examples(range(1500)), strict=True)
    asked = [row for row, _ in examples(range(-20, 0))]
    recorded = {}
    for learner in LEARNERS:
        classifier = Classifier(learner=learner, members=3, categorical=[1])
        classifier.partial_fit(list(rows), list(labels)).save(folder / f"{learner}.levbag")
        recorded[learner] = {
            "classes": classifier.classes_.tolist(),
            "predictions": classifier.predict_proba(asked).tolist(),
        }
    return recorded


def make(folder):
    recorded = make_service_files(folder)
    make_waiting_store(folder / "waiting")
    recorded["classifiers"] = make_classifier_files(folder / "classifiers")
    (folder / "recorded.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", type=lambda name: SETS / Path(name).name, help="such as 0.1")
    parser.add_argument("--replace", action="store_true", help="only for an unreleased version")
    arguments = parser.parse_args()
    if arguments.name.exists():
        if not (arguments.replace and (arguments.name / "recorded.json").exists()):
            parser.error("that set exists: give a new name, or --replace")
        shutil.rmtree(arguments.name)
    make(arguments.name)
