"""A leader and a standby without a broker: the journal is a list."""

import random
from dataclasses import replace

import msgspec

from levbag.batch.events import EventBatch, objects
from levbag.config.loading import validate_config
from levbag.control.lifecycle import ModelLifecycle, check_can_take
from levbag.journal.framing import Stored
from levbag.journal.records import Batch, Learned
from levbag.journal.state import ReplicaState
from levbag.models.artifact import save_learner
from levbag.models.spec import ModelSpec
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.snapshot import SnapshotId, digest, digests
from levbag.snapshots.store import SnapshotStore
from levbag_core.settings import Settings
from tests.support.pipeline import LocalPipeline, Served

BASE = {"name": "m", "kafka": {"bootstrap.servers": "k:1"}, "topics": {"events": "e"}}
MODEL, TREE, BAG = {"members": 2}, {"learner": "hoeffding-tree"}, {"members": 3, "seed": 5}


def events(ids):
    for n in ids:
        draw = random.Random(n)
        x, shop = draw.random(), draw.choice("abc")
        label = "rare" if n % 97 == 96 else "yes" if x + draw.gauss(0, 0.1) > 0.5 else "no"
        yield {"id": n, "x": x, "shop": shop, "label": label} | ({"new": x} if n > 120 else {})


def stored_form(value):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=type(value))


class Replicas:
    """A leader, and a standby that is checked against it after every commit."""

    def __init__(self, folder):
        self.folder = folder
        self.store = SnapshotStore(FolderBlobStore(folder))
        self.state, self.standby = ReplicaState("j"), ReplicaState("j")

    def start(self, **sections):
        config = validate_config(BASE | {"model": MODEL} | sections)
        check_can_take(self.state.models, ModelSpec.of(config))
        self.lifecycle = ModelLifecycle(config, self.store, self.state)
        first = self.commit(self.lifecycle.apply_config())
        self.align()
        return first

    def align(self):
        if second := self.lifecycle.apply_config():
            self.commit(second)
        assert self.lifecycle.apply_config() is None

    def commit(self, change):
        state = self.state
        state.checkpoint.sequence, state.position = (
            state.checkpoint.sequence + 1,
            state.position + 1,
        )
        batch = stored_form(Batch(state.checkpoint, 0, [change] if change else []))
        self.standby.apply(Stored(batch, state.position - 1, state.position), self.store)
        ours, theirs = state.snapshot(), self.standby.snapshot()
        assert digest(ours.learner) == digest(theirs.learner)
        assert digests(ours.challengers) == digests(theirs.challengers)
        self.standby = ReplicaState.restore(self.store.load(self.snapshot(theirs)))
        return change

    def snapshot(self, snapshot=None):
        name = SnapshotId.now("j", self.state.position)
        self.store.save(name, snapshot or self.state.snapshot())
        return str(name)

    def feed(self, records):
        """Returns each one's answer."""
        pipeline = LocalPipeline(models=self.state.models)
        answers = pipeline.send(*records)
        assert all(isinstance(answer, Served) for answer in answers)
        self.commit_learned(pipeline.results)
        return answers

    def hold(self, records):
        """Serves events without their labels, and returns them labeled, as the store would."""
        records = list(records)
        held = LocalPipeline(models=self.state.models).hold(*(r | {"label": None} for r in records))
        self.commit(None)
        labeled = replace(held, labels=objects([record["label"] for record in records]))
        return EventBatch.concatenate(list(stored_form(Learned.of([labeled])).batches()))

    def reveal(self, *held):
        pipeline, batch = LocalPipeline(models=self.state.models), EventBatch.concatenate(held)
        pipeline.reveal(batch, batch.labels)
        self.commit_learned(pipeline.results)

    def commit_learned(self, results):
        self.commit(Learned.of(result.learned for result in results))

    def import_(self, pipeline):
        save_learner(pipeline.learner, pipeline.input, self.folder / "trained")
        with self.store.uploaded((self.folder / "trained").read_bytes()) as name:
            return self.commit(self.lifecycle.import_model(self.lifecycle.open_import(name)))

    @property
    def champion(self):
        return self.state.models.champion

    def learned(self):
        return {name: one.learner.learned for name, one in self.state.models.challengers.items()}


def trained(records, settings=None):
    pipeline = LocalPipeline({"members": Settings().members} | TREE | (settings or {}))
    pipeline.send(*records)
    return pipeline
