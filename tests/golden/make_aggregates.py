"""Makes the golden files of a model with aggregates: `python -m tests.golden.make_aggregates NAME`.

A real leader writes them. The set of a released version is never made again.
"""

import argparse
import json
import random
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from levbag.journal import framing
from levbag.kafka.reader import Record
from levbag.scoring import handover
from tests.golden import meaning
from tests.support.memory_leader import MemoryLeader, would_serve
from tests.support.memory_service import JOURNAL
from tests.support.pipeline import LateLabel

SETS = Path(__file__).parent / "aggregates"
START = 1_767_225_600  # seconds: 1 January 2026
USERS = [17, 2.5, -3, True, "ann", "blå", "x" * 100]  # Each kind of value has its own spelling.
SECTIONS = {
    "input": {"time": "at", "ignore": ["user"], "types": {"joined": "time"}},
    "aggregates": {
        "user": {"by": "user", "of": "amount", "over": ["10m", "1d"]},
        "pair": {"by": ["user", "shop"], "over": "1h"},
    },
    "aggregates_memory": "64KiB",
}
WAITING = range(40, 50)  # the ids of the events that get no label


def event(n):
    draw, user = random.Random(n), USERS[n % len(USERS)]
    fields = {"id": n, "at": START + 60 * n, "joined": "2025-12-24", "user": user}
    return fields | {"shop": draw.choice("st"), "amount": draw.choice([None, 1.5, 20, 300])}


def label(n):
    return LateLabel(id=n, label=["low", "high", "blå"][n % len(USERS) % 3])


def probe(models):
    """What some events would be served, with their aggregates' inputs. They meet every key."""
    return meaning.of_events(would_serve(models, *map(event, range(50, 50 + 2 * len(USERS)))))


def live(leader):
    """The second start writes a barrier with aggregates. Returns the id of a later snapshot."""
    leader.start(**SECTIONS)
    leader.send(*map(event, range(20)), *map(label, range(10)))
    leader.start(**SECTIONS, metrics={"window": 50})
    leader.send(*map(event, range(20, 30)), *map(label, range(10, 25)))
    snapshot = leader.snapshot()
    leader.send(*map(event, range(30, WAITING.stop)), *map(label, range(25, WAITING.start)))
    return snapshot


def copy_journal(log, folder, start=0):
    """From that offset on. Returns what its entries say."""
    folder.mkdir()
    assembler, entries = framing.Assembler(), []
    for offset, (message, _) in enumerate(log.entries):
        if message is not None and offset >= start:
            (folder / f"{offset:03}.record").write_bytes(message.value())
            entries.append(assembler.add(Record(*JOURNAL, offset, 0, None, message.value())))
    return [meaning.of_entry(stored.entry) for stored in entries if stored]


def make(folder):
    with tempfile.TemporaryDirectory() as scratch, closing(MemoryLeader(Path(scratch))) as leader:
        recorded = {"snapshot": live(leader), "journal_id": leader.state.journal_id}
        shutil.copytree(Path(scratch, "snapshots", "m"), folder / "snapshots")
        recorded["entries"] = copy_journal(leader.kafka.logs[JOURNAL], folder / "journal")
        recorded |= record_ending(
            leader, folder, probe, [event(50), event(51)], map(label, WAITING)
        )
    (folder / "recorded.json").write_text(json.dumps(recorded) + "\n")


def record_ending(leader, folder, probe, scored_events, last_labels):
    """Writes the model file and a hand-over record. Returns the answers before and after labels."""
    models = leader.state.models
    recorded = {"end": probe(models)}
    leader.save(folder / "trained.levbag")

    scored, served = handover.ScoredBatch(), would_serve(models, *scored_events)
    scored.add(served)
    (record,), _ = handover.pack(scored, 1 << 20)
    (folder / "handover.record").write_bytes(record)
    recorded["handover"] = meaning.of_events(served)

    leader.send(*last_labels)
    return recorded | {"once_labeled": probe(models)}


def new_set(sets, description):
    """The folder that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("name", type=lambda name: sets / Path(name).name, help="such as 0.2")
    if (folder := parser.parse_args().name).exists():
        parser.error("that set exists: give a new name, or delete it if it is not released")
    return folder


if __name__ == "__main__":
    make(new_set(SETS, __doc__))
