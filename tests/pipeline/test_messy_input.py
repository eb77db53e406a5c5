"""Input that breaks online learners, from a record's bytes to what is served."""

import json
import math
import random
import tracemalloc
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from levbag.batch.refusals import BadEvent
from levbag.codecs import outputs
from levbag.kafka.reader import Record
from levbag.observability.warnings import InputWarnings
from levbag_core import archive
from levbag_core.encoding import limits
from levbag_core.learning.learner import Learner
from tests.support.pipeline import LocalPipeline, Served

MISSING = [None, math.nan, "", "?", "N/A", " n/a ", "NaN", math.inf, "-Infinity"]


def examples(count, seed=1, **extra):
    """The class is whether x + y is over 1. Each of `extra` gives a field from the row's number."""
    rng = random.Random(seed)
    for n in range(count):
        x, y = rng.random(), rng.random()
        yield {"x": x, "y": y, "label": x + y > 1} | {name: f(n) for name, f in extra.items()}


def accuracy(pipeline, events):
    before = pipeline.learner.tally.correct
    results = pipeline.send(*events)
    assert all(isinstance(result, Served) for result in results)
    return (pipeline.learner.tally.correct - before) / len(results)


@pytest.fixture(scope="module")
def clean():
    """What plain events get, and their accuracy."""
    return LocalPipeline().send(*examples(4000)), accuracy(LocalPipeline(), examples(4000))


@pytest.mark.parametrize("missing", MISSING, ids=repr)
def test_a_value_that_is_always_missing_is_as_good_as_absent(clean, missing):
    pipeline = LocalPipeline()
    assert pipeline.send(*examples(4000, z=lambda n: missing)) == clean[0]
    assert pipeline.learner.feature_types == {"x": "number", "y": "number"}


@pytest.mark.parametrize("missing", MISSING, ids=repr)
def test_a_missing_first_value_decides_no_type(missing):
    pipeline = LocalPipeline()
    pipeline.send({"a": missing, "b": missing, "label": 1}, {"a": 1.5, "b": "NZ", "label": 0})
    assert pipeline.learner.feature_types == {"a": "number", "b": "category"}
    assert isinstance(pipeline.send({"a": missing, "b": missing, "label": 1})[0], Served)


def test_a_users_own_marker_is_missing_in_every_spelling(clean):
    spellings = [-999, -999.0, "-999", "-999.00", "Unknown"]
    pipeline = LocalPipeline(missing=["-999", "unknown"])
    assert pipeline.send(*examples(4000, z=lambda n: spellings[n % 5])) == clean[0]


def test_an_event_without_the_split_feature_is_still_answered_and_learned():
    pipeline = LocalPipeline()
    pipeline.send(*examples(4000))
    assert accuracy(pipeline, ({**event, "x": None} for event in examples(2000, seed=2))) > 0.65


@pytest.mark.parametrize("model", [{}, {"experts": ["trees"]}], ids=["default", "trees"])
@pytest.mark.parametrize("blank", [{}, {"z": None}, {"z": ""}], ids=["absent", "null", "empty"])
@pytest.mark.parametrize("values", [["ios", "android"], [1.5, 20, 300]], ids=["category", "number"])
def test_a_blank_that_goes_with_the_class_is_evidence(model, blank, values):
    rng = random.Random(1)
    events = [e | (blank if e["label"] else {"z": rng.choice(values)}) for e in examples(1500)]
    events = [event | {"x": rng.random(), "y": rng.random()} for event in events]
    assert accuracy(LocalPipeline(model), events) > 0.95


@pytest.mark.parametrize("value", [1, True])
def test_words_that_are_written_only_where_they_occur_are_learned(value):
    rng, pipeline = random.Random(1), LocalPipeline()
    texts = [rng.sample(range(100), 5) for _ in range(2000)]
    events = [{f"w{word}": value for word in text} | {"label": min(text) < 10} for text in texts]
    pipeline.send(*events[:1000])
    assert accuracy(pipeline, events[1000:]) > 0.95


def test_a_categorys_new_values_are_not_taken_for_blanks():
    pipeline = LocalPipeline()
    pipeline.send(*(e | {"z": f"u{e['x']}" if e["label"] else "usual"} for e in examples(500)))
    assert pipeline.learner.model.export().meta["layout"] == 1


@pytest.mark.parametrize("every", [1, 3], ids=["always", "sometimes"])
def test_a_number_in_quotes_is_the_number(clean, every):
    events = [
        e | {"x": repr(e["x"])} if n % every == 0 else e for n, e in enumerate(examples(4000))
    ]
    assert LocalPipeline().send(*events) == clean[0]


def test_text_in_a_numbers_place_is_a_dead_letter_or_by_config_missing():
    records = [*examples(100), {"x": "abc", "y": 0.5}, {"y": 0.5}]
    refusal = LocalPipeline().send(*records)[-2]
    assert (refusal.reason, "'x'" in refusal.detail) == ("wrong_type", True)
    assert "input.wrong_type" in refusal.detail
    *_, lenient, absent = LocalPipeline(wrong_type="missing").send(*records)
    assert lenient == absent


def test_booleans_objects_and_lists_become_features():
    pipeline = LocalPipeline()
    pipeline.send({"new": True, "card": {"age": 3}, "last": [1.5, 2], "label": 0})
    numbers = dict.fromkeys(["card.age", "last.0", "last.1"], "number")
    assert pipeline.learner.feature_types == {"new": "category", **numbers}


@pytest.mark.parametrize("huge", [b"Infinity", b"1e999", b"1e300", b"-1e300", b"9" * 400])
def test_a_huge_value_does_no_lasting_harm(clean, huge):
    pipeline, events = LocalPipeline(), list(examples(4000))
    first = accuracy(pipeline, [*events[:50], b'{"x": %s, "y": 0.5, "label": true}' % huge])
    assert (first * 51 + accuracy(pipeline, events[50:]) * 3950) / 4001 > clean[1] - 0.01


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1.7e9)])
def test_a_features_scale_and_origin_do_not_matter(clean, scale, shift):
    events = (event | {"x": event["x"] * scale + shift} for event in examples(4000))
    assert accuracy(LocalPipeline(), events) == pytest.approx(clean[1], abs=0.005)


def test_a_category_that_is_unique_in_every_event_keeps_to_the_memory():
    pipeline = LocalPipeline({"max_memory": "256KiB"})
    for part in range(5):
        pipeline.send(*examples(2000, odd=lambda n, part=part: f"{part}-{n}-{'u' * 40}"))
        assert pipeline.learner.nbytes <= 256 << 10


def test_the_order_of_keys_does_not_matter(clean):
    assert (
        LocalPipeline().send(*(dict(reversed(event.items())) for event in examples(4000)))
        == clean[0]
    )


def test_a_feature_and_a_class_that_come_after_100_000_events_are_learned():
    pipeline = LocalPipeline()
    pipeline.send(*examples(100_000))
    late = [
        event | {"alarm": n % 2 == 0} | ({"label": "new"} if n % 2 == 0 else {})
        for n, event in enumerate(examples(6000, seed=2))
    ]
    pipeline.send(*late[:5000])
    assert accuracy(pipeline, late[5000:]) > 0.93


@pytest.mark.parametrize(
    ("value", "flaw"),
    [
        (lambda n: f"{random.Random(n).getrandbits(64):x}-u", "a new value in nearly every event"),
        (lambda n: datetime.fromtimestamp(n, UTC).isoformat(), "a new value in nearly every event"),
        (lambda n: datetime.fromtimestamp(n // 10, UTC).isoformat(), "holds dates"),
        (lambda n: 1.7e12 + 1000 * n + random.Random(n).randrange(5000), "keeps rising"),
        (lambda n: n, "keeps rising"),
        (lambda n: n - 250 * (n % 7 == 0), "keeps rising"),
        (lambda n: n * 37 % 70 if n else "unknown", "its first value was text"),
    ],
)
def test_ids_and_times_cost_little_accuracy_and_are_named(clean, value, flaw):
    pipeline = LocalPipeline()
    assert accuracy(pipeline, examples(4000, odd=value)) > clean[1] - 0.02
    (warning,) = pipeline.learner.warnings()
    assert "'odd'" in warning
    assert flaw in warning


def test_thousands_of_categories_are_learned_without_a_warning():
    pipeline, rng = LocalPipeline(), random.Random(1)
    towns = [rng.randrange(3000) for _ in range(40_000)]
    events = [{"town": f"t{town}", "label": town % 3 == 0} for town in towns]
    pipeline.send(*events[:35_000])
    assert accuracy(pipeline, events[35_000:]) > 0.97
    assert pipeline.learner.warnings() == []


@pytest.mark.parametrize("event", [{}, {"renamed": 0.99}, {"x": None}])
def test_an_event_with_no_known_feature_gets_the_prior_and_is_counted(event):
    pipeline, events = LocalPipeline(), list(examples(2000))
    pipeline.send(*events)
    before = pipeline.learner.featureless
    (served,) = pipeline.send(event)
    share = sum(each["label"] for each in events) / len(events)
    assert served.probabilities["true"] == pytest.approx(share, abs=0.01)
    assert pipeline.learner.featureless == before + 1


def test_spellings_of_a_label_are_one_class():
    pipeline, labels = (
        LocalPipeline(),
        [1, 1.0, "1", "1.0", True, "true", "True", "Yes", " yes ", 0, False],
    )
    pipeline.send(*({"x": 1, "label": label} for label in [*labels, None, "?"]))
    assert pipeline.learner.classes == ["1", "true", "Yes", "0", "false"]
    assert pipeline.learner.learned == len(labels)


def test_rs_missing_label_does_not_become_a_class_unnoticed():
    pipeline = LocalPipeline()
    pipeline.send({"x": 1, "label": 0}, {"x": 1, "label": "NA"})
    assert ["input.missing" in warning for warning in pipeline.learner.warnings()] == [True]


def test_2000_features_and_256_classes_work_with_the_default_settings():
    pipeline, rng = LocalPipeline({"members": 25}), random.Random(1)
    centres = [[rng.random() for _ in range(2000)] for _ in range(256)]
    events = [
        {"v": [value + rng.gauss(0, 0.001) for value in centres[n % 256]], "label": n % 256}
        for n in range(256 + 16)
    ]
    accuracy(pipeline, events)
    assert (len(pipeline.learner.feature_types), len(pipeline.learner.classes)) == (2000, 256)
    assert pipeline.learner.nbytes <= 512 << 20


def test_past_the_limits_of_features_and_classes_the_limit_is_named():
    pipeline = LocalPipeline({"members": 1})
    pipeline.send(*({"label": n} for n in range(limits.CLASSES)))
    (refusal,) = pipeline.send({"label": "one more"})
    assert (refusal.reason, "1024 classes" in refusal.detail) == ("too_many_classes", True)
    pipeline = LocalPipeline({"members": 1})
    _, refusal = pipeline.send({"v": [1] * limits.FEATURES, "label": 0}, {"w": 1, "label": 0})
    assert (refusal.reason, "4096 features" in refusal.detail) == ("too_many_features", True)


@pytest.mark.parametrize(
    ("record", "limit"),
    [
        (b'{"x": "%s"}' % (b"z" * limits.RECORD_BYTES), limits.RECORD_BYTES),
        (b'{"a":' * 20 + b"1" + b"}" * 20, limits.NESTING),
        (b"[" * 100_000, limits.NESTING),
    ],
    ids=["size", "nesting", "endless nesting"],
)
def test_past_the_limits_of_size_and_nesting_the_limit_is_named(record, limit):
    (refusal,) = LocalPipeline().send(record)
    assert str(limit) in refusal.detail.replace(",", "")


def test_a_label_that_flips_along_a_counter_leaves_a_model_that_loads():
    pipeline = LocalPipeline()
    pipeline.send(*({"x": n, "label": n // 10 % 2} for n in range(30_000)))
    before = pipeline.digest()
    state = archive.unpack(b"".join(archive.pack(pipeline.learner.export())))
    pipeline.restore(state)
    assert pipeline.digest() == before


def test_restoring_a_full_model_makes_no_copy_beside_the_model():
    """The trees' own regions are mapped, and not traced; NumPy's arrays and bytes are."""
    growing = {"grace_period": 10, "tie_threshold": 1.0}
    pipeline = LocalPipeline({"experts": ["trees"], "max_memory": "1MiB", **growing})
    pipeline.learner.start_window(100)
    pipeline.send(*examples(20_000, label=lambda n: random.Random(n).random() < 0.5))
    data = b"".join(archive.pack(pipeline.learner.export()))
    assert len(data) > 1 << 19
    tracemalloc.start()
    Learner.restore(archive.unpack(data), {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 2


def test_one_abrupt_drift_is_one_incident():
    pipeline, warnings, incidents = LocalPipeline({"members": 25}), InputWarnings(), []
    for step in range(200):
        batch = examples(100, seed=step)
        pipeline.send(*(event | {"label": event["label"] != (step >= 50)} for event in batch))
        if warnings.is_new_drift(pipeline.learner.learned, pipeline.learner.drifts):
            incidents.append(step)
    assert (incidents, pipeline.learner.drifts > 1) == ([50], True)
    assert (
        accuracy(pipeline, (e | {"label": not e["label"]} for e in examples(1000, seed=-1))) > 0.93
    )


names = st.sampled_from(
    ["id", "label", "w", "features", "x", "x.y", "y", "schema", "payload", "after", "op", "fields"]
) | st.text(max_size=3)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | names
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4)
)
documents = (st.dictionaries(names, values, max_size=6) | values).map(json.dumps).map(str.encode)
damaged = st.builds(
    lambda whole, at, junk: whole[:at] + junk + whole[at + 1 :],
    documents,
    st.integers(0, 40),
    st.binary(max_size=2),
)
configs = st.fixed_dictionaries(
    {
        "envelope": st.sampled_from([None, None, "connect", "debezium"]),
        "id": st.sampled_from(["id", "$key", "$key.id"]),
        "weight": st.sampled_from([None, "w"]),
        "missing": st.sampled_from([[], ["-1"]]),
    }
)


@settings(max_examples=150)
@given(configs, st.lists(st.tuples(documents | damaged | st.binary(), st.none() | damaged)))
def test_any_record_ends_as_a_prediction_or_a_dead_letter(config, records):
    pipeline, plain = LocalPipeline(**config), LocalPipeline()
    plain.send(*examples(40))
    pipeline.models.champion = plain.learner
    for value, key in records:
        (result,), record = pipeline.send(value, key=key), Record("t", 0, 0, 0, key, value)
        if isinstance(result, BadEvent):
            letter = outputs.dead_letter(record, result, 1_000_000)
            assert (letter.key, letter.value) == (key, value)
            assert dict(letter.headers)["levbag.detail"].encode()
        else:
            assert json.loads(pipeline.published(record)[1])["prediction"]
    (probe,) = plain.send({"x": 0.9, "y": 0.9})
    assert sum(probe.probabilities.values()) == pytest.approx(1, abs=1e-5)
