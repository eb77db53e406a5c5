"""Opens a set of golden files, and compares it with what was recorded."""

import json
from functools import reduce

import pytest

from levbag.journal import framing
from levbag.kafka.reader import Record
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.store import SnapshotStore
from levbag_core import archive

TOLERANCE = 1e-6  # CPUs round differently.


class Golden:
    """One set's files, and its `recorded.json`."""

    def __init__(self, folder):
        self.folder = folder
        self.recorded = json.loads((folder / "recorded.json").read_text())
        self.store = SnapshotStore(FolderBlobStore(folder / "snapshots"))
        parts = sorted((folder / "journal").iterdir())
        self.records = [Record("j", 0, int(p.stem), 0, None, p.read_bytes()) for p in parts]

    def journal(self):
        return list(filter(None, map(framing.Assembler().add, self.records)))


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
