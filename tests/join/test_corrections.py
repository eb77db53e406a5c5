"""`late_labels.keep: last`, in the join and in the aggregates."""

import random
from collections import Counter
from itertools import pairwise

import msgspec
import pytest

from levbag.config.late_labels import LateLabelsConfig
from levbag.join.corrections import MOST_LABELS
from levbag.join.entries import Arrival, WaitingCounts, WaitingLabel, encode_entry
from levbag.models.spec import new_aggregates
from levbag.snapshots.snapshot import digest
from tests.join.test_dropping import drop
from tests.support.local_join import WAIT, event, label
from tests.support.pipeline import LocalPipeline

LAST = {"default_label": "ok", "keep": "last"}
AGGREGATES = {"user": {"by": "user", "over": ["10m", "1d"]}, "shop": {"by": "shop", "over": "1h"}}


def labels_by_outcome(join):
    return Counter(one.removeprefix("label ") for one in join.outcomes if one.startswith("label"))


def test_it_needs_a_default_label():
    with pytest.raises(ValueError, match="set default_label, or remove keep"):
        LateLabelsConfig(keep="last")


def test_an_entry_without_corrections_is_stored_as_it_always_was():
    stored = encode_entry(WaitingLabel(9, "a", Arrival(1, 2)))
    assert stored == msgspec.msgpack.encode(["l", 9, "a", [1, 2]])


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("sent", "learned", "outcomes"),
    [
        ("* fraud ok", "ok", {"corrected": 1}),
        ("fraud * ok", "ok", {"corrected": 1}),
        ("ok fraud *", "fraud", {"corrected": 1}),
        ("* fraud Fraud", "fraud", {"repeated": 1}),
        ("* fraud ok ok fraud", "fraud", {"corrected": 2, "repeated": 1}),
        ("*" + " ok fraud" * MOST_LABELS, "fraud", {"corrected": 2 * MOST_LABELS - 1}),
    ],
)
def test_the_event_is_learned_once_with_the_last(new_join, together, sent, learned, outcomes):
    join = new_join(**LAST)
    records = [event("a") if word == "*" else label("a", word) for word in sent.split()]
    for some in [records] if together else [[one] for one in records]:
        join.commit(10, *some)
    assert join.learned == []
    join.commit(WAIT + 10)
    join.commit(WAIT + 11, label("a", "other"))
    assert join.learned == [("a", learned)]
    assert labels_by_outcome(join) == {"joined": 1, "too_late": 1} | outcomes
    assert (join.counts, join.sweep.attached) == (WaitingCounts(), 0)


def test_a_correction_waits_for_its_event_as_long_as_any_label(new_join):
    join = new_join(**LAST)
    join.commit(10, label("a", "fraud"), label("b", "fraud"))
    join.commit(500, label("a", "other"), label("b", "other"))
    join.commit(WAIT + 100)
    join.commit(WAIT + 101, event("a"))
    join.commit(3 * WAIT)
    assert join.learned == [("a", "other")]
    assert labels_by_outcome(join) == {"joined": 1, "unmatched": 1, "corrected": 2}


@pytest.mark.parametrize("step", [1, 5000], ids=["met before the sweep", "swept at once"])
def test_dropping_a_correction_brings_back_the_label_before_it(new_join, monkeypatch, step):
    monkeypatch.setattr("levbag.join.join._MOST_SWEPT_AT_ONCE", step)
    join = new_join(**LAST)
    join.commit(10, *map(event, "abc"), *(label(id, "first") for id in "abw"), label("b", "second"))
    flood = [label("b", f"bad {n}") for n in range(20)]
    join.commit(20, *(label(id, name) for id in "acw" for name in ("bad", "worse")), *flood)
    drop(join, since=20)
    join.commit(21, event("w"))
    join.commit(WAIT + 21)
    assert join.learned == [("a", "first"), ("b", "second"), ("c", "ok"), ("w", "first")]
    outcomes = labels_by_outcome(join)
    assert (outcomes["joined"], outcomes["corrected"] + outcomes["dropped"]) == (3, 27)
    assert (join.counts, join.sweep.attached) == (WaitingCounts(), 0)


def with_aggregates():
    return LocalPipeline({"members": 1}, aggregates=AGGREGATES, time="at")


def payment(id, minute, user=1, **more):
    return {"id": id, "at": 1_700_000_000 + 60 * minute, "user": user, **more}


def features_for(join, event):
    join.commit(1, event)
    return join.results[-1].served.features.rows()[0]


def test_the_aggregates_are_as_if_only_the_last_labels_had_come(new_join):
    chance, placed = random.Random(1), []
    for id in range(60):
        minute = id // 2 * 2  # It takes two events to move the aggregates' clock.
        placed.append((minute, payment(id, minute, id % 3, shop=chance.choice(["s", None]))))
        names = chance.sample(["ok", "fraud", "other"], chance.randrange(4))
        placed += [(id + chance.uniform(-2, 20), label(id, name)) for name in names]
    records = [record for _, record in sorted(placed, key=lambda pair: pair[0])]
    last = {one["id"]: one for one in records if "label" in one}
    only_last = [one for one in records if "label" not in one or one is last[one["id"]]]

    corrected, whole, plain = (new_join(with_aggregates(), **LAST) for _ in range(3))
    for start, end in pairwise([*range(0, len(records), 7), None]):
        corrected.commit(1, *records[start:end])
    whole.commit(1, *records)
    plain.commit(1, *only_last)
    standby = with_aggregates()
    standby.replay(corrected.results)
    pipelines = corrected.pipeline, whole.pipeline, standby
    assert len({digest(one.models.export_aggregates()) for one in pipelines}) == 1
    for user in range(3):
        probe = payment(100 + user, 60, user, shop="s")
        assert features_for(corrected, probe) == pytest.approx(features_for(plain, probe))


def test_a_label_that_waited_before_the_setting_is_taken_back_too(new_join):
    join = new_join(with_aggregates(), default_label="ok")
    join.commit(1, payment(1, 0), payment(2, 0), label(1, "fraud"), label(2, "fraud"))
    join.config = join.config.model_copy(update={"keep": "last"})
    join.commit(1, label(1, "ok"))
    features = features_for(join, payment(3, 0))
    assert (features["user.labels.1d"], features["user.rate.fraud.1d"]) == (2, 0.5)


def test_sums_that_have_lost_the_label_do_not_go_negative(new_join):
    join = new_join(with_aggregates(), **LAST)
    join.commit(1, payment(1, 0), payment(2, 0), label(2, "fraud"), label(2, "ok"))
    models = join.pipeline.models
    before = models.export_aggregates()
    join.commit(1, label(1, "fraud"))
    rolled_back = models.aggregates.export_with_labels_of(before)
    models.aggregates = new_aggregates(models.aggregates.layout.definitions, "1MiB", rolled_back)
    join.commit(1, label(1, "ok"))
    features = features_for(join, payment(3, 0))
    assert [features[f"user.{name}.1d"] for name in ("labels", "rate.fraud", "rate.ok")] == [
        2,
        0,
        1,
    ]
