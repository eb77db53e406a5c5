"""What passes the check fits the topic, and a dead letter fits any topic."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs import outputs
from levbag.codecs.prediction_size import PredictionSize

SOURCE = outputs.Source("events", 3, 10**12)


@pytest.mark.parametrize("reasons", [0, 3])
@pytest.mark.parametrize("limit", [2000, 16_384])
def test_a_prediction_that_was_let_through_fits(line, limit, reasons):
    learner, chance = line().learner, random.Random(limit)
    learner.reasons = reasons
    size = PredictionSize(learner.schema, "m", SOURCE.topic, reasons, limit)
    lengths, refusals = [], set()
    for n in range(300):
        x, name = chance.random(), chance.choice('é"x') * 150
        label = f'class "{chance.randrange(400)}" ☃' if n % 2 else str(x > 0.5)
        event = Event(chance.choice("\x01😀a") * chance.randrange(1, 1025), {name: x}, label)
        key = chance.choice([None, b"k", bytes(chance.randrange(limit))])
        event.id = event.id if n % 3 else n
        try:
            size.check_event(event, key)
            size.check_label(label)
        except BadEvent as refusal:
            refusals.add(refusal.reason)
            continue
        learner.serve(event)
        learner.flush()
        key, value = outputs.prediction(event, key, SOURCE, "m", 1)
        lengths.append(len(key) + len(value) + outputs.FRAMING_BYTES)
    assert limit * 0.6 < max(lengths) <= limit
    assert Reason.TOO_LARGE in refusals


def test_new_classes_are_refused_while_events_can_still_be_answered(line):
    learner = line().learner
    size = PredictionSize(learner.schema, "m", SOURCE.topic, 0, 4000)
    with pytest.raises(BadEvent, match=r"one more class.*max\.message\.bytes"):  # noqa: PT012
        for n in range(200):
            size.check_label(f"Class {n}")
            learner.serve(Event(n, {"x": n}, f"Class {n}"))
    assert 60 < len(learner.classes) < 100
    size.check_label("CLASS 1")
    size.check_event(Event("an id", {}), b"k" * 400)


@settings(max_examples=50)
@given(
    st.integers(200, 3000),
    st.none() | st.integers(0, 4000).map(bytes),
    st.integers(0, 4000).map(bytes),
    st.integers(1, 600),
)
def test_a_dead_letter_fits_any_limit(limit, key, value, length):
    refusal, source = BadEvent(Reason.NOT_JSON, "☃" * length), outputs.Source("t" * 249, 0, 0)
    letter = outputs.dead_letter(key, value, source, refusal, limit, [("schema", bytes(256))])
    headers = {n: v if isinstance(v, bytes) else v.encode() for n, v in letter.headers}
    size = sum(len(name) + len(text) + 4 for name, text in headers.items())
    assert size + len(letter.key or b"") + len(letter.value) + outputs.FRAMING_BYTES <= limit
    is_whole = (letter.key, letter.value) == (key, value) and len(headers) == 6
    assert "levbag.truncated" in headers or is_whole


def test_a_huge_key_does_not_cost_a_dead_letter_its_value():
    value, refusal = json.dumps({"x": 1}).encode(), BadEvent(Reason.TOO_LARGE, "why")
    letter = outputs.dead_letter(bytes(35_000), value, SOURCE, refusal, 16_384)
    assert (letter.value, 16_000 < len(letter.key) < 16_384) == (value, True)
