"""A waiting store that an earlier version left on disk is used as it is, with no rebuild.

Each store has the entries of `waiting/entries.json`. The release's own code wrote `waiting/0.1`,
by `tests/upgrade/in_release/waiting_store.py`.
"""

import json
import shutil
from collections import Counter
from contextlib import closing

import pytest

from levbag.batch.event import Event
from levbag.batch.events import EventBatch, RowKind
from levbag.config.input import InputConfig
from levbag.join.entries import LabelDrop, Sweep, WaitingCounts, decode_entries
from levbag.join.join import Join
from levbag.join.outcomes import EventOutcome, LabelOutcome
from levbag.join.rules import JoinSettings, JoinState
from levbag.join.store import FORMAT, WaitingStore
from levbag.join.watermark import Watermark
from levbag.models.challenger import Challenger, new_challenger
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_learner
from levbag.pipeline.pipeline import Pipeline
from levbag_core.settings import Settings
from tests.golden import meaning
from tests.golden.make import JOURNAL_ID, SETS, WAITING

STORES = {"0.1": WAITING.with_name("0.1")} | {f.parent.name: f for f in SETS.glob("*/waiting")}
LISTED = {
    key: one for some in json.loads(WAITING.read_text()).values() for key, one in some.items()
}
ENTRIES = meaning.in_full({"type": "held", "entries": LISTED})["entries"]


@pytest.fixture(params=sorted(STORES))
def store(request, tmp_path):
    with closing(WaitingStore(shutil.copytree(STORES[request.param], tmp_path / "w"))) as store:
        yield store


def transact(store, now, *batches, default_label=None, sweep=None):
    """Runs one transaction of a leader. Returns the events that it learned, and its report."""
    state = JoinState(Watermark(now), store.counts(), sweep or Sweep(None), sequence=2)
    join = Join(JoinSettings(1000, 1, default_label), store, state)
    learner = new_learner(Settings(members=1), InputConfig())
    challengers = {
        "tree": Challenger("tree", new_challenger(learner.export(), since=0), {}, window=10)
    }
    pipeline = Pipeline(ModelSet(learner, InputConfig(), challengers), join)
    join.sweep()
    results = [result for batch in batches for result in pipeline.process(batch)]
    results += [result for batch in join.due() for result in pipeline.process(batch)]
    position = store.mark.position
    store.apply(join.close(), position, position, position + 1)
    assert store.counts() == state.counts
    learned = [result.learned for result in results if len(result.learned)]
    return [event for batch in learned for event in meaning.of_events(batch)], join.report


def labels(**by_id):
    return EventBatch.of(by_id, labels=by_id.values(), kinds=RowKind.LABEL)


def event(key, label):
    """As it should be learned. Its id may be a number or that number's text."""
    _, features, _, weight, answer = ENTRIES[key][3]
    return [key, features, label, weight, answer]


def test_it_opens_at_its_position_with_every_entry_and_deadline(store):
    assert (store.mark.journal_id, store.mark.since, store.mark.position) == (JOURNAL_ID, 7, 9)
    assert (store.needed_from(), store.counts()) == (7, WaitingCounts(events=4, labels=1))
    entries = zip(ENTRIES, decode_entries(store.get(list(ENTRIES))), strict=True)
    found = {key: meaning.of_waiting(key, entry) for key, entry in entries}
    assert found == ENTRIES | {"17": ["e", 2000, 1000, event("17", None), None]}
    slots = {str(slot.deadline): ids for slot, ids in store.slots(5000)}
    assert slots == {at: list(some) for at, some in json.loads(WAITING.read_text()).items()}


def test_labels_join_its_events_and_an_event_joins_its_label(store):
    late = labels(**{"17": "high", "done": "low", "later": "blå", "labeled": "low"})
    early = EventBatch.from_events([Event("early", {"x": 1.0})])
    learned, report = transact(store, 1500, late, early)
    assert learned[:2] == [event("17", "high"), event("later", "blå")]
    assert [one[:3] for one in learned[2:]] == [["early", {"x": 1.0}, "low"]]
    assert +Counter(report.labels) == {LabelOutcome.JOINED: 3, LabelOutcome.REPEATED: 2}


def test_its_waits_end_at_their_deadlines(store):
    assert transact(store, 1999, default_label="low")[0] == []
    learned, report = transact(store, 2000, default_label="low")
    assert learned == [event("17", "low"), event("labeled", "high"), event("unlabeled", "low")]
    assert report.labels[LabelOutcome.UNMATCHED] == 1
    assert store.counts() == WaitingCounts(events=1)

    learned, report = transact(store, 5000)
    assert (learned, report.events[EventOutcome.EXPIRED]) == ([], 1)
    transact(store, 9000)
    assert (store.needed_from(), store.get(list(ENTRIES))) == (None, [None] * len(ENTRIES))


def test_a_sweep_counts_its_attached_labels(store):
    transact(store, 1500, sweep=(sweep := Sweep()))
    assert (sweep.next_id, sweep.attached) == (None, 1)


def test_a_sweep_drops_its_labels_and_keeps_their_events(store):
    sweep = Sweep(drops=[LabelDrop(since=1200, sequence=2)], untimed_until=1400)
    _, report = transact(store, 1500, sweep=sweep)
    assert (report.labels[LabelOutcome.DROPPED], sweep.attached) == (2, 0)
    assert transact(store, 1600, labels(labeled="low"))[0] == [event("labeled", "low")]


def test_it_opens_again_with_old_and_new_entries_side_by_side(store, tmp_path):
    new = EventBatch.from_events([Event("new", {"x": 1.0})])
    transact(store, 1500, new)
    store.close()
    with closing(WaitingStore(tmp_path / "w")) as again:
        assert (again.mark.position, again.mark.format) == (10, FORMAT)
        learned, _ = transact(again, 1600, labels(new="low", later="high"))
    assert [learned[0][:3], learned[1]] == [["new", {"x": 1.0}, "low"], event("later", "high")]
