"""The checker fails on each kind of harm that is done to the evidence of a sound run."""

import json
import pickle
import time
from types import SimpleNamespace

import msgspec
import pytest

from levbag.models.spec import ModelSpec, new_aggregates
from tests.faults import checker, steps, swaps, traps
from tests.faults.pauses import LONGEST_BESIDE_OTHER_TESTS
from tests.faults.rig import Rig

DIFFERENT_AGGREGATES = "aggregates differs from the replay"


@pytest.fixture(scope="module")
def pickled_evidence(bootstrap, tmp_path_factory):
    one_broker = SimpleNamespace(bootstrap=bootstrap, brokers=[1])
    with Rig(one_broker, tmp_path_factory.mktemp("rig"), seed=0) as rig:
        rig.evidence.faults.append(("a kill", time.monotonic()))
        swaps.kill_config_change_at(rig, steps.SWAP[0])
        rig.settle()
        rig.wait_until(lambda: any(rig.evidence.facts("released")), "a deadline")
        rig.wait_until(lambda: len(rig.evidence.sent) > 400, "more keys than fit")
        return pickle.dumps(rig.finish())


@pytest.fixture
def evidence(pickled_evidence):
    return pickle.loads(pickled_evidence)


def kinds_of_problem(evidence):
    return {
        problem.partition(":")[0]
        for problem in checker.problems(evidence, LONGEST_BESIDE_OTHER_TESTS)
    }


def first_learned(evidence):
    """The first learned event that came with its label, after the list that it is in."""
    values = [one.value for one in evidence.inputs]
    labeled = {json.loads(one)["id"] for one in values if b"colour" in one and b"label" in one}
    return next(
        (fact["events"], event)
        for fact in evidence.facts("learned")
        for event in fact["events"]
        if event[0] in labeled
    )


def counted_rows(evidence):
    return [row for fact in evidence.facts("counted") for row in fact["rows"]]


def test_a_sound_run_passes_and_has_something_of_each_kind(evidence):
    assert checker.problems(evidence, LONGEST_BESIDE_OTHER_TESTS) == []
    assert evidence.dead_letters
    parts = {sighting.part for sighting in evidence.sightings}
    assert parts == {"model", "challengers", "aggregates", "waiting"}


def test_the_aggregates_have_had_to_evict_keys(evidence):
    users = {inputs['key of ["user"]'] for inputs, _ in counted_rows(evidence)}
    pairs = {inputs['key of ["colour", "user"]'] for inputs, _ in counted_rows(evidence)}
    *_, barrier = evidence.facts("barrier")
    spec = msgspec.convert(barrier["blueprint"], ModelSpec)
    assert (
        len(users) + len(pairs) > new_aggregates(spec.definitions, spec.aggregates_memory).capacity
    )


@pytest.mark.parametrize(
    ("records", "name"), [("predictions", "prediction"), ("dead_letters", "dead letter")]
)
def test_a_doubled_or_lost_answer_fails(evidence, records, name):
    answers = getattr(evidence, records)
    answers.append(answers[0])
    assert kinds_of_problem(evidence) == {f"{name} doubled"}
    del answers[0], answers[-1]
    assert f"{name} lost" in kinds_of_problem(evidence)


def test_an_altered_dead_letter_fails(evidence):
    evidence.dead_letters[0] = evidence.dead_letters[0]._replace(value=b"?")
    assert kinds_of_problem(evidence) == {"dead letter lost", "dead letter unasked for"}


def test_a_prediction_that_is_not_the_journaled_one_fails(evidence):
    _, (key, *_) = first_learned(evidence)
    next(one for one in evidence.predictions if one["id"] == key)["probabilities"]["a"] = 0.123
    assert kinds_of_problem(evidence) == {"served differs from the prediction"}


@pytest.mark.parametrize(
    ("harm", "kind"),
    [
        (lambda events, event: events.append(event), "label doubled"),
        (lambda events, event: events.remove(event), "label lost"),
        (lambda _, event: event.__setitem__(2, "other"), "label altered"),
        (lambda _, event: event[1].update(x=-1.0), "features altered"),
    ],
)
def test_harm_to_what_was_learned_fails(evidence, harm, kind):
    harm(*first_learned(evidence))
    assert {kind, "model differs from the replay"} <= kinds_of_problem(evidence)


@pytest.mark.parametrize("what", ["event", "label"])
@pytest.mark.parametrize(("harm", "kind"), [(list.append, "doubled"), (list.remove, "lost")])
def test_a_doubled_or_lost_count_fails(evidence, what, harm, kind):
    harm(
        *next(
            (fact["rows"], row)
            for fact in evidence.facts("counted")
            for row in fact["rows"][1:]
            if (row[1] is None) == (what == "event")
        )
    )
    assert {f"{what}'s count {kind}", DIFFERENT_AGGREGATES} <= kinds_of_problem(evidence)


def test_a_count_for_another_key_fails(evidence):
    inputs, _ = next(row for row in counted_rows(evidence) if row[1] is None)
    inputs['key of ["user"]'] += 1
    assert {"inputs altered", DIFFERENT_AGGREGATES} <= kinds_of_problem(evidence)


def test_a_feature_that_is_not_the_replays_fails_unless_a_scorer_may_have_served_it(evidence):
    _, (key, features, *_) = first_learned(evidence)
    features["user.count.1h"] += 1e-9
    assert "served features differ from the replay" in kinds_of_problem(evidence)
    evidence.maybe_scored.add(key)
    assert "served features differ from the replay" not in kinds_of_problem(evidence)


def test_a_barrier_that_lacks_what_was_counted_before_it_fails(evidence):
    (entries,) = evidence.journals.values()
    *_, barrier = evidence.facts("barrier")
    facts = next(entry["facts"] for _, entry in entries if barrier in entry.get("facts", ()))
    facts.insert(0, next(evidence.facts("counted")))
    assert "barrier to the wrong aggregates" in kinds_of_problem(evidence)


def test_learning_in_another_order_fails(evidence):
    for fact in evidence.facts("learned"):
        fact["events"].reverse()
    assert "model differs from the replay" in kinds_of_problem(evidence)


def test_stacking_that_learned_without_an_experts_answers_fails(evidence):
    for fact in evidence.facts("learned"):
        for *_, served in fact["events"]:
            served[6].pop("trees", None)
    assert {"experts' answers lost", "model differs from the replay"} <= kinds_of_problem(evidence)


def test_a_challenger_that_was_scored_on_another_answer_fails(evidence):
    for fact in evidence.facts("learned"):
        for *_, served in fact["events"]:
            served[3] = None
    assert "challengers differs from the replay" in kinds_of_problem(evidence)


def test_a_long_pause_fails_unless_nothing_could_serve(evidence):
    key = max(evidence.answered, key=evidence.answered.get)
    evidence.answered[key] += LONGEST_BESIDE_OTHER_TESTS
    assert kinds_of_problem(evidence) == {"pause too long"}
    evidence.outages.append((evidence.sent[key] - 5, evidence.sent[key] + 40))
    assert kinds_of_problem(evidence) == set()


def test_a_waiting_store_that_is_not_the_journals_fails(evidence):
    *_, last = evidence.facts("held")
    last["entries"].popitem()
    assert kinds_of_problem(evidence) == {"waiting differs from the replay"}


def test_a_doubled_batch_fails(evidence):
    (entries,) = evidence.journals.values()
    entries.append(entries[-1])
    assert "batch out of sequence" in kinds_of_problem(evidence)


def test_a_barrier_to_another_model_fails(evidence):
    *_, barrier = evidence.facts("barrier")
    barrier["checksum"] = "0" * 64
    assert kinds_of_problem(evidence) == {"barrier to the wrong model"}


def test_a_step_that_no_longer_exists_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(
        steps, "ALL", [steps.Step("after", "runtime.committer", "Committer.renamed")]
    )
    with pytest.raises(AttributeError, match="renamed"):
        traps.Traps(tmp_path).install()
