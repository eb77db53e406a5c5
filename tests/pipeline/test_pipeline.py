import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from levbag.errors import BadUsage
from levbag_core.engines.hoeffding.vote_weights import Schemes
from levbag_core.learning.learner import Learner
from tests.support.pipeline import LateLabel, LocalPipeline, answers_of


def messy_events(seed, count):
    """Features, categories and classes keep appearing, and some values and labels are missing."""
    rng = random.Random(seed)
    for index in range(count):
        x = rng.random()
        event = {"x": x, "town": f"t{rng.randrange(1 + index // 20)}", "gone": None}
        if rng.random() < 0.2:
            event[f"late{index // 150}"] = rng.choice([rng.random(), "?", "text"])
        if rng.random() < 0.8:
            event["label"] = f"c{int(x * (2 + index // 200))}"
        yield event


def outcomes(results):
    return [getattr(result, "reason", result) for result in results]


@settings(max_examples=15)
@given(seed=st.integers(0, 99), cut=st.sampled_from([1, 7, 500]), restore_at=st.integers(0, 599))
def test_batch_cuts_and_restores_change_nothing(seed, cut, restore_at):
    events = list(messy_events(seed, 600))
    whole, pieces = LocalPipeline(), LocalPipeline()
    expected, got = whole.send(*events), []
    for start in range(0, len(events), cut):
        if start <= restore_at < start + cut:
            pieces.restore()
        got += pieces.send(*events[start : start + cut])
    assert outcomes(got) == outcomes(expected)
    assert pieces.digest() == whole.digest()


@given(seed=st.integers(0, 99))
def test_unlabeled_and_refused_events_change_nothing(seed):
    events = list(messy_events(seed, 400))
    everything, learned_only = LocalPipeline(), LocalPipeline()
    results = everything.send(*events)
    accepted = (e for e, result in zip(events, results, strict=True) if hasattr(result, "learned"))
    learned_only.send(*(event for event in accepted if "label" in event))
    assert everything.digest() == learned_only.digest()


def test_a_prediction_never_depends_on_its_own_label():
    labeled, asked = LocalPipeline(), LocalPipeline()
    for event in messy_events(1, 600):
        question = {name: value for name, value in event.items() if name != "label"}
        before, _ = asked.send(question, event)
        assert outcomes(labeled.send(event)) == outcomes([before])


def test_there_is_no_prediction_before_the_first_label():
    first, second = LocalPipeline().send({"x": 1, "label": "a"}, {"x": 1})
    assert (first.prediction, first.probabilities, first.learned) == (None, {}, 0)
    assert (second.prediction, second.probabilities, second.learned) == ("a", {"a": 1.0}, 1)


def test_a_refused_event_leaves_no_trace():
    pipeline = LocalPipeline()
    pipeline.send({"x": 1, "label": "a"})
    before = pipeline.digest()
    (refusal,) = pipeline.send({"new": 1, "x": "abc", "label": "b"})
    assert refusal.reason == "wrong_type"
    assert "'x'" in refusal.detail
    assert "abc" not in refusal.detail
    assert pipeline.digest() == before


def test_a_late_label_scores_the_prediction_that_was_served():
    pipeline = LocalPipeline()
    pipeline.send({"x": 0, "label": "a"})
    held = pipeline.hold({"x": 1})
    pipeline.send(*[{"x": 1, "label": "b"}] * 50)
    correct = pipeline.learner.tally.correct
    pipeline.reveal(held, ["b"])
    assert pipeline.send({"x": 1})[0].prediction == "b"
    assert (answers_of(held)[0].prediction, pipeline.learner.tally.correct) == ("a", correct)


def test_declaring_another_type_replaces_the_feature():
    pipeline = LocalPipeline()
    pipeline.send({"zip": "12345", "label": "a"})
    pipeline.restore(zip="category")
    assert pipeline.send({"zip": "AB1 2CD", "label": "b"})[0].prediction == "a"
    assert pipeline.learner.feature_types == {"zip": "category"}


@pytest.mark.parametrize("value", [lambda n: f"user-{n}", lambda n: f"user-{n // 2}" * 30])
def test_the_vocabulary_stays_within_the_memory_bound(value):
    pipeline = LocalPipeline({"max_memory": "1MiB"})
    pipeline.send(*({"x": n % 7, "who": value(n), "label": n % 7 > 3} for n in range(20_000)))
    assert pipeline.learner.schema.vocabulary.nbytes <= 2**20 // 16
    assert pipeline.learner.nbytes <= 2**20
    assert ["'who'" in warning for warning in pipeline.learner.warnings()] == [True]


ODD_VALUES = [
    "a",
    "inf",
    "None",
    "1",
    "1.0",
    "True",
    "?",
    1,
    1.0,
    1.5,
    True,
    None,
    10**400,
    "1e999",
]


@given(st.lists(st.tuples(*[st.sampled_from(ODD_VALUES)] * 3), max_size=40))
def test_a_replay_of_the_journal_gives_the_live_model(rows):
    live, replayed = LocalPipeline(), LocalPipeline()
    values = (json.dumps({"a": a, "b": b, "label": label}) for a, b, label in rows)
    live.send(*(value.replace('"1e999"', "1e999").encode() for value in values))
    replayed.replay(live.results)
    assert replayed.digest() == live.digest()


def test_one_stray_wide_event_does_not_widen_a_settled_model():
    pipeline, wide = LocalPipeline(), {"x": 1, "stray": list(range(100)), "label": 0}
    pipeline.send(*({"x": n, "label": n % 2} for n in range(1500)))
    assert pipeline.send(wide)[0].prediction is not None
    assert len(pipeline.learner.feature_types) == 1
    pipeline.send(wide)
    assert len(pipeline.learner.feature_types) == 101


def test_a_bound_too_low_for_the_members_is_bad_usage():
    with pytest.raises(BadUsage, match=r"model\.max_memory"):
        LocalPipeline({"max_memory": "64KiB", "members": 100})


@pytest.mark.parametrize("cut", [1, 7, 10_000])
def test_how_late_labels_are_counts_the_same_live_and_in_a_replay(new_join, cut):
    live, replayed, records = new_join(LocalPipeline()), LocalPipeline(), []
    for n in range(600):
        records.append({"id": n, "x": n % 7 / 7})
        records += [LateLabel(id=n - 50, label=n % 7 > 3)] * (n >= 50)
    for start in range(0, len(records), cut):
        live.commit(1, *records[start : start + cut])
    state = live.pipeline.learner.export()
    assert state.arrays["model/schemes"].view(Schemes.dtype)["age"] == pytest.approx(50, abs=1)
    replayed.replay(live.results)
    assert replayed.digest() == live.pipeline.digest()


def test_settings_name_classes_in_any_spelling_and_hold_after_a_restore():
    pipeline = LocalPipeline({"class_weights": {"FRAUD": 20, "fruad": 2}, "positive_class": "OK"})
    pipeline.send(*({"x": 0, "label": "ok" if n % 5 else "Fraud"} for n in range(500)))
    pipeline.restore()
    (served,) = pipeline.send({"x": 0})
    assert (served.prediction, round(served.probabilities["Fraud"], 1)) == ("Fraud", 0.2)
    assert pipeline.learner.classes[pipeline.learner.quality.positive] == "ok"
    assert (
        pipeline.learner.quality.summary().average_precision > 0.5
    )  # The rare class's is under 0.2.
    assert ["'fruad'" in warning for warning in pipeline.learner.warnings()] == [True]


def test_a_negative_weight_is_refused_until_the_model_is_told_what_to_do():
    record = {"x": 1, "label": "a", "w": -1}
    (refusal,) = LocalPipeline(weight="w").send(record)
    assert refusal.reason == "bad_weight"
    assert "model.negative_weights" in str(refusal)
    pairing = LocalPipeline({"negative_weights": "pair"}, weight="w")
    pairing.send(record)
    assert pairing.learner.learned == 1


def test_features_are_ranked_by_name_and_one_that_was_retyped_starts_anew():
    pipeline, draw = LocalPipeline(), random.Random(1)
    assert pipeline.learner.ranking() == {}
    rows = [{name: draw.random() for name in ("noise", "strong", "weak")} for _ in range(4000)]
    pipeline.send(*(row | {"label": 2 * row["strong"] + row["weak"] > 1.5} for row in rows))
    ranking = pipeline.learner.ranking()
    assert (list(ranking), sum(ranking.values())) == (["strong", "weak", "noise"], pytest.approx(1))
    retyped = Learner.restore(pipeline.learner.export(), {"strong": "category"})
    assert list(retyped.ranking()) == ["weak", "noise"]
    assert sum(retyped.ranking().values()) == pytest.approx(1)
