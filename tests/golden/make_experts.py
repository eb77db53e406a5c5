"""Makes the golden files of experts and text: `python -m tests.golden.make_experts NAME`.

A real leader writes them. The set of a released version is never made again.
"""

import json
import random
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from tests.golden import meaning
from tests.golden.make_aggregates import copy_journal, new_set, record_ending
from tests.support.memory_leader import MemoryLeader, would_serve
from tests.support.memory_service import JOURNAL
from tests.support.pipeline import LateLabel

SETS = Path(__file__).parent / "experts"
SECTIONS = {
    "input": {"types": {"body": "text", "tags": "tags"}},
    "model": {"experts": "all", "members": 2, "max_memory": "2MiB"},
}
CLASSES = ["low", "high", "blå"]
WORDS = ["Cheap, cheap!", "the parcel came", "smörgås 温度", "call 555-0100", "thanks"]
LEARNED = 600  # labels: enough for every expert to have a view
WAITING = range(LEARNED, LEARNED + 10)  # the ids of the events that get no label


def event(n):
    draw, kind = random.Random(n), n % len(CLASSES)
    body = f"{WORDS[kind + draw.randrange(2)]} {draw.choice(WORDS)}"
    tags = draw.choice([["new", f"t{kind}"], {"new": 2, "old": 0.5}, None])
    amount = draw.choice([None, *[round(draw.gauss(kind, 1), 2)] * 4])
    return {"id": n, "amount": amount, "shop": draw.choice("st"), "body": body, "tags": tags}


def label(n):
    return LateLabel(id=n, label=CLASSES[n % len(CLASSES)])


def probe(models):
    """The experts' weights, and what some new events would be served."""
    events = map(event, range(WAITING.stop, WAITING.stop + 12))
    served = meaning.of_events(would_serve(models, *events))
    return {"weights": models.champion.model.expert_weights, "events": served}


def live(leader):
    """Returns the id of a snapshot, and the journal's offset there. Events wait across it."""
    leader.start(**SECTIONS)
    for first in range(0, LEARNED - 20, 20):
        leader.send(*map(event, range(first, first + 20)), *map(label, range(first, first + 20)))
    start = leader.state.position
    leader.send(*map(event, range(LEARNED - 20, LEARNED)))
    snapshot = leader.snapshot()
    leader.send(*map(label, range(LEARNED - 20, LEARNED)), *map(event, WAITING))
    return snapshot, start


def make(folder):
    """Of the journal it keeps only the end, so that the set stays small."""
    with tempfile.TemporaryDirectory() as scratch, closing(MemoryLeader(Path(scratch))) as leader:
        snapshot, start = live(leader)
        (folder / "snapshots").mkdir(parents=True)
        shutil.copy(Path(scratch, "snapshots", "m", f"{snapshot}.levbag"), folder / "snapshots")
        entries = copy_journal(leader.kafka.logs[JOURNAL], folder / "journal", start)
        recorded, scored = {"snapshot": snapshot, "entries": entries}, [event(1000), event(1001)]
        recorded |= record_ending(leader, folder, probe, scored, map(label, WAITING))
    (folder / "recorded.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    make(new_set(SETS, __doc__))
