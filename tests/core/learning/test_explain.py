"""Reasons are true of the model, and asking for them changes nothing."""

import random
from dataclasses import replace
from itertools import pairwise

import msgspec
import pytest

from levbag.journal.records import Learned
from levbag.kafka.reader import Record
from levbag_core.learning import explain
from levbag_core.presets import PRESETS
from tests.support.pipeline import LocalPipeline

NARROW, WIDE = 6, 200


def records(count, width, seed=0):
    """`f3` decides the class. Some values are missing."""
    draw = random.Random(seed)
    for _ in range(count):
        row = {f"f{n}": draw.random() for n in range(width) if n == 3 or draw.random() > 0.1}
        yield row | {"shop": draw.choice("abc"), "label": "high" if row["f3"] > 0.5 else "low"}


def explaining(**model):
    return LocalPipeline(model, reasons=3)


def unlabeled(record, *without):
    return {name: value for name, value in record.items() if name not in ("label", *without)}


@pytest.mark.parametrize("learner", PRESETS)
def test_the_reasons_are_the_features_whose_absence_costs_most(learner):
    model = explaining(learner=learner)
    model.send(*records(400, NARROW))
    given = 0
    for record in records(15, NARROW, seed=1):
        names = list(unlabeled(record))
        without = model.send(*(unlabeled(record, name) for name in names))
        (served,) = model.send(record)  # It is learned too, which must not show in its reasons.
        own = served.probabilities[served.prediction]
        falls = [own - other.probabilities[served.prediction] for other in without]
        by_name = dict(zip(names, falls, strict=True))
        assert [one.effect for one in served.reasons] == sorted(
            (fall for fall in falls if fall > 0), reverse=True
        )[:3]
        assert all(by_name[one.feature] == one.effect for one in served.reasons)
        given += len(served.reasons)
    assert given > 5


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_a_planted_cause_comes_first_with_its_true_effect(width):
    model = LocalPipeline({"members": 5})
    model.send(*records(2000, width))
    model.reasons = 2
    asked = [unlabeled(record) for record in records(60, width, seed=1)]
    answers = model.send(*asked)
    firsts = [served.reasons[0].feature for served in answers if served.reasons]
    assert firsts.count("f3") >= 54
    for record, served in zip(asked[:10], answers, strict=False):
        for one in served.reasons:
            (other,) = model.send(unlabeled(record, one.feature))
            shares = served.probabilities, other.probabilities
            assert one.effect == shares[0][served.prediction] - shares[1][served.prediction]


@pytest.mark.parametrize("width", [NARROW, explain.TRIALS + 6])
def test_they_change_nothing_and_do_not_depend_on_batch_cuts(width, monkeypatch):
    stream = list(records(300, width))
    stream[150] |= {"late": 1.0, "label": "novel"}
    plain, whole, single = LocalPipeline(), explaining(), explaining()
    expected, at_once = plain.send(*stream), whole.send(*stream)
    monkeypatch.setattr(explain, "_MOST_VALUES", 1000)
    cuts = [0, 1, 2, 3, 50, 51, 177, 300]
    in_parts = [s for a, b in pairwise(cuts) for s in single.send(*stream[a:b])]
    assert at_once == in_parts
    assert [replace(served, reasons=None) for served in at_once] == expected
    assert plain.digest() == whole.digest() == single.digest()
    assert at_once[0].reasons == []
    assert sum(bool(served.reasons) for served in at_once) > 100


def test_the_widest_event_takes_a_bounded_number_of_trials(monkeypatch):
    model = explaining(members=1)
    model.send(*({f"f{n}": label for n in range(4096)} | {"label": label} for label in (0, 1)))
    answer, rows = model.learner._model.answer, []
    monkeypatch.setattr(
        model.learner._model, "answer", lambda *batch: rows.append(len(batch[0])) or answer(*batch)
    )
    model.send({f"f{n}": 1 for n in range(4096)})
    assert sum(rows) <= 195


def test_they_are_published_only_when_asked_for_and_never_journaled():
    def published(model):
        model.send(*records(300, NARROW))
        model.send({"id": 1, "f3": 0.9, "label": "high"})
        _, value = model.published(Record("t", 0, 0, 0, None, None))
        journaled = Learned.of(result.learned for result in model.results)
        return msgspec.json.decode(value), msgspec.msgpack.encode(journaled)

    (plain, journaled), (explained, also_journaled) = (
        published(LocalPipeline()),
        published(explaining()),
    )
    assert [one["feature"] for one in explained.pop("reasons")] == ["f3"]
    assert (explained, also_journaled) == (plain, journaled)
