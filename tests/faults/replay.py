"""The state that the whole archive gives, with no periodic snapshot and none of recovery's code."""

from collections import defaultdict

import msgspec

from levbag.config.schema import InputConfig
from levbag.events.event import Event
from levbag.events.learner import Learner
from levbag.service.snapshots.snapshot import Snapshot, digest
from levbag_core import archive
from levbag_core.settings import Settings
from tests.faults.evidence import digest_of_waiting


class Replay:
    def __init__(self, evidence):
        self._evidence = evidence
        self._learner = None
        self._entries, self._slots = {}, {}
        self._sequence = 0

    def problems(self):
        """Replays every journal, and compares each sighting with the state at its offset."""
        sightings = defaultdict(list)
        for sighting in self._evidence.sightings:
            sightings[sighting.journal, sighting.position].append(sighting)
        for journal, entries in self._evidence.journals.items():
            self._entries, self._slots, self._sequence = {}, {}, 0
            for position, entry in entries:
                if entry["type"] == "batch":
                    yield from self._apply(entry)
                for sighting in sightings.pop((journal, position), []):
                    if sighting.digest != self._digest(sighting.part):
                        yield f"{sighting.part} differs from the replay: {sighting}"
        for unmatched in sightings.values():
            yield f"state at an offset that ends no entry: {unmatched[0]}"

    def _digest(self, part):
        if part == "model":
            return digest(self._learner.export())
        return digest_of_waiting(self._entries, self._slots)

    def _apply(self, batch):
        previous, self._sequence = self._sequence, batch["cursor"]["sequence"]
        if self._sequence != previous + 1:
            yield f"batch out of sequence: {self._sequence} after {previous}"
        for index, fact in enumerate(batch["facts"]):
            match fact["type"]:
                case "learned":
                    for event in msgspec.convert(fact["events"], list[Event]):
                        self._learner.learn(event)
                case "held":
                    self._entries |= fact["entries"]
                    self._slots[fact["deadline"], self._sequence, index] = list(fact["entries"])
                case "released":
                    for slot in fact["slots"]:
                        self._slots.pop(tuple(slot), None)
                    for key in fact["ids"]:
                        self._entries.pop(key, None)
                case "barrier":
                    yield from self._cross(fact)
                case kind:
                    yield f"unknown fact: {kind}"
        if self._learner is not None:
            self._learner.earlier = batch["cursor"]["earlier"]

    def _cross(self, barrier):
        blueprint = barrier["blueprint"]
        inputs = InputConfig.model_validate(blueprint["input"])
        if barrier["snapshot"] is None:
            self._learner = Learner(Settings(**blueprint["model"]), inputs)
        else:
            data = self._evidence.barrier_snapshots[barrier["snapshot"]]
            learned = Snapshot.from_state(archive.unpack(data)).learner
            if {digest(learned), barrier["checksum"]} != {self._meant_by(barrier["cause"])}:
                yield f"barrier to the wrong model: {barrier['cause']}"
            self._learner = Learner.restore(learned, inputs)
        self._learner.start_window(blueprint["window"])

    def _meant_by(self, cause):
        """The digest of the model that a swap should go on from, so that it hides no error."""
        if cause == "changed config":
            return self._digest("model")
        snapshot = cause.split()[-1]
        return next((one.digest for one in self._evidence.sightings if one.where == snapshot), None)
