"""Makes a set of golden files from generated data: `python -m tests.golden.make NAME`.

The set of a released version is never made again. When a stored format grows, add a set.
"""

import argparse
import json
import random
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from levbag.batch.event import Event
from levbag.config.loading import validate_config
from levbag.join import entries as late
from levbag.journal import framing, records
from levbag.journal.state import ModelSet, ReplicaState
from levbag.models.artifact import save_learner
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.checkpoint import TopicOffsets, Unread
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import Snapshot, SnapshotId, digest, digests, journal_tag
from levbag.snapshots.store import SnapshotStore
from levbag_core import Classifier

SETS = Path(__file__).parent / "sets"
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


def serve(learner, batch):
    batch = list(batch)
    for event in batch:
        learner.serve(event)
    learner.flush()
    return batch


def probe(learner):
    """The probabilities for some events that are never learned."""
    asked = (Event(event.id, event.features) for event in events(range(-20, 0)))
    return [event.served.probabilities for event in serve(learner, asked)]


def outcome(champion):
    challengers = {
        name: {"predictions": probe(one.learner), "pairs": one.pairs.held().tolist()}
        for name, one in champion.challengers.items()
    }
    own = {"learned": champion.learner.learned, "predictions": probe(champion.learner)}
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

    @property
    def pupil(self):
        return self.state.models.pupil

    def write(self, entry):
        for part in framing.pack(entry, PART_BYTES):
            (self._journal / f"{self.state.position:03}.record").write_bytes(part)
            self.state.position += 1
        self.recorded["entries"].append(json.loads(msgspec.json.encode(entry)))

    def commit(self, *happened):
        checkpoint = self.state.checkpoint
        checkpoint.sequence += 1
        checkpoint.inputs["events"] = TopicOffsets(
            "topic-id", {0: checkpoint.sequence, 1: 7}, {0: 3}
        )
        self.write(records.Batch(checkpoint, 1, list(happened)))

    def learn(self, ids):
        self.commit(records.Learned(serve(self.pupil, events(ids))))

    def swap(self, cause, learned=None):
        barrier, others = records.Barrier(cause, self.spec), {}
        if learned is not None:
            others = self.state.models.export_challengers()
            barrier.snapshot, barrier.checksum = self.save(learned, True), digest(learned)
            barrier.challengers = digests(others)
        self.state.models = ModelSet.after(barrier, learned, others)
        self.state.checkpoint.generation += 1
        self.commit(barrier)

    def save(self, learned, is_barrier=False):
        taken = datetime(2026, 1, 1, tzinfo=UTC)
        name = SnapshotId(taken, journal_tag(JOURNAL_ID), self.state.position, is_barrier)
        others = self.state.models.export_challengers()
        snapshot = Snapshot(self.state.header(self.spec), learned, others)
        self._store.save(name, snapshot)
        self.recorded["snapshots"][str(name)] = {
            "header": json.loads(msgspec.json.encode(snapshot.header)),
            "contents": contents(name, snapshot),
            "predictions": probe(ReplicaState.restore(snapshot).champion.learner),
        }
        return str(name)

    def pin(self, name):
        self._store.pin(SnapshotId.parse(name))
        self.recorded["pinned"] = [name]

    def hold_and_release(self):
        (event,) = serve(self.pupil, [Event("a", {"x": 0.5, "new": True}, weight=2.0)])
        (labeled,) = serve(self.pupil, [Event("d", {"x": 0.25})])
        labeled.label, arrival = "high", late.Arrival(1500, self.state.checkpoint.sequence)
        waiting = {
            "a": late.WaitingEvent(2000, 1000, event),
            "b": late.WaitingLabel(2000, "low", arrival),
            "c": late.Settled(2000, was_labeled=True),
            "d": late.WaitingEvent(2000, 1000, labeled, arrival),
        }
        checkpoint = self.state.checkpoint
        checkpoint.control, checkpoint.watermark, checkpoint.waiting = (
            3,
            1000,
            late.WaitingCounts(2, 1),
        )
        checkpoint.sweep = late.Sweep(
            "e", 1, [late.LabelDrop(1600, checkpoint.sequence)], untimed_until=900
        )
        checkpoint.unread = Unread(1700, {"events": {1: 9}})
        checkpoint.waiting_from = self.state.position
        held = {key: msgspec.Raw(late.encode_entry(entry)) for key, entry in waiting.items()}
        self.commit(late.Held(2000, held))
        checkpoint.watermark, checkpoint.waiting, checkpoint.waiting_from = (
            2000,
            late.WaitingCounts(),
            None,
        )
        checkpoint.sweep, checkpoint.unread = late.Sweep(None, untimed_until=900), None
        self.commit(late.Released([late.Slot(2000, checkpoint.sequence, 0)], list(waiting)))


def make_service_files(folder):
    """The journal opens on a model from a barrier, so that it needn't hold all that model saw."""
    history = History(folder)
    history.write(records.Takeover("token"))
    history.swap("first start")
    history.learn(range(10))
    serve(history.pupil, events(range(10, 1500)))
    history.swap("rollback", history.learner.export())
    history.learn(range(1500, 1540))
    history.pin(history.save(history.learner.export()))
    history.hold_and_release()
    history.learn(range(1540, 1560))
    save_learner(history.learner, folder / "trained.levbag")
    return history.recorded | {"end": outcome(history.state.models)}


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
