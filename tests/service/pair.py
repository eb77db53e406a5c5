"""A leader and a standby without a broker: the journal is a list."""

import random

import msgspec

from levbag.batch.event import Event
from levbag.config.loading import validate_config
from levbag.config.schema import InputConfig
from levbag.control.lifecycle import ModelLifecycle, check_can_take
from levbag.journal.framing import Stored
from levbag.journal.records import Batch, Learned
from levbag.journal.state import ReplicaState
from levbag.models.artifact import save_learner
from levbag.models.spec import ModelSpec
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.snapshot import SnapshotId, digest, digests
from levbag.snapshots.store import SnapshotStore
from levbag_core.learning.learner import Learner
from levbag_core.settings import Settings

BASE = {"name": "m", "kafka": {"bootstrap.servers": "k:1"}, "topics": {"events": "e"}}
MODEL, TREE, BAG = {"members": 2}, {"learner": "hoeffding-tree"}, {"members": 3, "seed": 5}


def events(ids):
    for n in ids:
        draw = random.Random(n)
        x, shop = draw.random(), draw.choice("abc")
        label = "rare" if n % 97 == 96 else "yes" if x + draw.gauss(0, 0.1) > 0.5 else "no"
        yield Event(n, {"x": x, "shop": shop} | ({"new": x} if n > 120 else {}), label)


def stored_form(value):
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


class Pair:
    """A leader, and a standby that is checked against it after every commit."""

    def __init__(self, folder):
        self.folder = folder
        self.store = SnapshotStore(FolderBlobStore(folder))
        self.state, self.standby = ReplicaState("j"), ReplicaState("j")

    def start(self, **sections):
        config = validate_config(BASE | {"model": MODEL} | sections)
        check_can_take(self.state.models, ModelSpec.of(config))
        self.swaps = ModelLifecycle(config, self.store, self.state)
        first = self.commit(self.swaps.apply_config())
        self.align()
        return first

    def align(self):
        if second := self.swaps.apply_config():
            self.commit(second)
        assert self.swaps.apply_config() is None

    def commit(self, fact):
        state = self.state
        state.checkpoint.sequence, state.position = (
            state.checkpoint.sequence + 1,
            state.position + 1,
        )
        batch = stored_form(Batch(state.checkpoint, 0, [fact] if fact else []))
        self.standby.apply(Stored(batch, state.position - 1, state.position), self.store)
        ours, theirs = state.snapshot(), self.standby.snapshot()
        assert digest(ours.learner) == digest(theirs.learner)
        assert digests(ours.challengers) == digests(theirs.challengers)
        self.standby = ReplicaState.restore(self.store.load(self.snapshot(theirs)))
        return fact

    def snapshot(self, snapshot=None):
        name = SnapshotId.now("j", self.state.position)
        self.store.save(name, snapshot or self.state.snapshot())
        return str(name)

    def feed(self, batch):
        batch, pupil = list(batch), self.state.models.pupil
        for event in batch:
            pupil.serve(event)
        pupil.flush()
        self.commit(Learned([event for event in batch if event.label]))
        return batch

    def hold(self, ids):
        """Serves events, and returns them as the store would when their labels come."""
        labeled = list(events(ids))
        held = map(stored_form, self.feed(Event(one.id, one.features) for one in labeled))
        return [
            msgspec.structs.replace(h, label=e.label) for h, e in zip(held, labeled, strict=True)
        ]

    def reveal(self, held):
        pupil = self.state.models.pupil
        for event in held:
            pupil.learn(event)
        pupil.flush()
        self.commit(Learned(held))

    def import_(self, learner):
        save_learner(learner, self.folder / "trained")
        with self.store.uploaded((self.folder / "trained").read_bytes()) as name:
            return self.commit(self.swaps.import_model(name))

    @property
    def champion(self):
        return self.state.models.champion

    def learned(self):
        return {name: one.learner.learned for name, one in self.state.models.challengers.items()}


def trained(batch, settings=None, **input):
    learner = Learner(Settings(**TREE, **settings or {}), InputConfig(**input))
    for event in batch:
        learner.serve(event)
    return learner
