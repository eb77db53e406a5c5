"""Text and tags: how they are split, hashed, recognised, learned and named as reasons."""

import random
import uuid
import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import product

import numpy as np
import pytest

from levbag.batch.refusals import BadEvent
from levbag.codecs.prediction_size import PredictionSize
from levbag.kafka.reader import Record
from levbag_core.encoding.table import Table
from levbag_core.encoding.tags import tags_of
from levbag_core.encoding.text import is_free_text, words_of
from levbag_core.encoding.token_cells import TokenField
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner, Steps
from levbag_core.learning.stored import with_settings
from levbag_core.settings import Settings
from tests.support.messages import only, tickets
from tests.support.pipeline import LocalPipeline

READER = {"experts": ["trees", "network"]}
BOTH = {"body": "text", "topics": "tags"}


def tokens_of(value, kind="text", name="body"):
    tokens = TokenField.read(Table.from_rows([{name: value}]), name, kind).tokens()
    own = slice(tokens.starts[0], tokens.ends[0])
    return tokens.keys[own].tolist(), tokens.values[own]


def accuracy(pipeline, rows):
    answers = pipeline.send(*rows)[-100:]
    return np.mean([a.prediction == r["label"] for a, r in zip(answers, rows[-100:], strict=True)])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Won't  PAY £5!", ["won", "'", "t", "pay", "£", "5", "!"]),
        ("Won\u2019t", ["won", "'", "t"]),
        ("CAFE\u0301 Straße \uff21\uff22", ["café", "strasse", "ab"]),
        ("退款ok 🙂", ["退", "款", "ok", "🙂"]),
        ("मेरा खाता", ["मेरा", "खाता"]),
        ("เงิน", ["เ", "ง", "ิ", "น"]),
        (" N/A ", []),
    ],
)
def test_words_are_normalised_in_any_script(text, words):
    assert words_of(text) == words


def test_the_keys_that_models_store_never_change():
    def checksum(*arguments):
        keys, _ = tokens_of(*arguments)
        return len(keys), zlib.crc32(np.array(keys, "<u4").tobytes())

    assert checksum("Call 0800-123 for a Café refund, 退款!") == (62, 12954854)
    assert checksum('{"vip": 1, "é": 3}', "tags") == (2, 2588707030)


def test_a_features_keys_are_its_own():
    assert set(tokens_of("my refund")[0]).isdisjoint(tokens_of("my refund", name="subject")[0])


@pytest.mark.parametrize(
    "text", ["ha " * 10**6, "x" * 10**6, " ".join(map(str, range(10**5)))], ids=len
)
def test_a_text_has_each_token_once_and_a_bounded_number(text):
    keys, values = tokens_of(text)
    assert len(set(keys)) == len(keys) <= 1536
    assert np.square(values).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "spelling",
    [
        '["b", "a", "b", null, ""]',
        '{"b": 2.0, "a": true, "c": 0, "d": null}',
        '{"b": "2", "a": 1}',
        "['a', 'b', 'b']",
        "{'a': 1, \"b\": 2}",
        " a b  b",
        "b, a,b,",
        "a|b|b",
        "a; b; b",
    ],
)
def test_tags_may_be_spelled_in_many_ways(spelling):
    assert list(tags_of(spelling).items()) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(("name", "kind"), BOTH.items())
def test_a_declared_feature_is_learned_and_takes_no_column(name, kind):
    pipeline = LocalPipeline(READER, types={name: kind})
    assert accuracy(pipeline, only(tickets(300), name)) > 0.95
    learner = pipeline.learner
    assert (learner.feature_types, learner.model.n_features) == ({name: kind}, 0)
    assert (learner.featureless, learner.warnings(), learner.encoder.notes()) == (0, [], [])
    table = pipeline.decode([{name: "the refund"}, {name: "it crashed"}])[0].features
    assert [learner.classes[at] for at in learner.predict(table).choices] == ["billing", "outage"]
    pipeline.send({})
    assert learner.featureless == 1


def test_counts_matter_and_absent_is_zero():
    pipeline, draw = LocalPipeline(READER, types={"n": "tags"}), random.Random(0)
    counts = [draw.choice([0, 1, 9]) for _ in range(600)]
    rows = [{"n": {"retry": n}, "label": str(n)} for n in counts if n != 1]
    assert accuracy(pipeline, rows) == 1
    zero, *others = pipeline.send({"n": {"retry": 0}}, {"n": {}}, {"n": []}, {"n": None}, {})
    assert all(other == zero for other in others)
    once, often = pipeline.send({"n": ["retry"]}, {"n": {"retry": 9}})
    assert once.probabilities["9"] < often.probabilities["9"]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("topics", [["a"]], "a list or an object in a tag's place"),
        ("topics", {"a": "many"}, "a count for 'a'"),
        ("topics", {"a": -1}, "a count for 'a'"),
        ("topics", '["a", "b"', "is not valid JSON"),
        ("topics", "['a' 'b']", "is not valid JSON"),
        ("topics", r"['\ud800']", "is not valid JSON"),
        ("topics", "[" * 10**5, "is not valid JSON"),
        ("topics", list(range(5000)), "limit of 4096 tags"),
        ("body", {"html": "Hi"}, "an object or a list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_is_refused_by_name_or_is_missing(name, value, cause):
    rows = [*tickets(40), {name: value, "label": "outage"}]
    *good, refusal = LocalPipeline(READER, types=BOTH).send(*rows)
    assert not any(isinstance(one, BadEvent) for one in good)
    assert refusal.reason == "wrong_type"
    assert f"field '{name}'" in refusal.detail
    assert cause in refusal.detail
    lenient = partial(LocalPipeline, READER, types=BOTH, wrong_type="missing")
    assert lenient().send(*rows) == lenient().send(*rows[:-1], {"label": "outage"})


@pytest.mark.parametrize("types", [BOTH, {"topics": "tags"}], ids=["declared", "recognised"])
def test_neither_batch_cuts_nor_snapshots_nor_reasons_change_anything(types):
    rows = [{"body": "Ok", "label": "billing"}, *tickets(130)]
    for row in rows[3::5]:
        del row["label"]
    whole, singly = (LocalPipeline(READER, types=types, reasons=2) for _ in range(2))
    answers = []
    for at, row in enumerate(rows):
        answers += singly.send(row)
        if at % 20 == 0:
            singly.restore()
    assert answers == whole.send(*rows)
    plain = LocalPipeline(READER, types=types)
    plain.send(*rows)
    assert singly.digest() == whole.digest() == plain.digest()
    assert whole.learner.feature_types == BOTH


def test_free_text_is_recognised_with_a_note_and_no_warning():
    pipeline = LocalPipeline(READER)
    rows = [{"body": "Ok", "label": "billing"}, *only(tickets(1200), "body")]
    assert accuracy(pipeline, rows) > 0.95
    (note,) = pipeline.learner.encoder.notes()
    assert note.startswith("Feature 'body' is taken for free text")
    assert (pipeline.learner.warnings(), pipeline.learner.ranking()) == ([], {})

    learned = pipeline.send({"body": "my refund"})
    pipeline.restore(body="text")
    assert (pipeline.send({"body": "my refund"}), pipeline.learner.encoder.notes()) == (learned, [])
    pipeline.restore(body="category")
    assert pipeline.learner.feature_types == {"body": "category"}


_DAYS = [datetime(2026, 1, 1) + timedelta(hours=31 * n) for n in range(200)]
_NAMES = ["Ann", "Bo", "Cruz", "Dale", "Eve", "Fox"]
_NO_TEXT = {
    "ids": [str(uuid.UUID(int=n * 7**40)) for n in range(200)],
    "urls": [f"https://example.com/how-to-get-my-money-back?page={n}" for n in range(200)],
    "dates": [f"{day:%A, %B %d, %Y at %I:%M %p}" for day in _DAYS],
    "zoned dates": [f"{day:%a %b %d %Y %X} GMT+0000 (Coordinated Universal Time)" for day in _DAYS],
    "names": [" ".join(name).lower() for name in product(_NAMES, repeat=3)],
    "titled names": ["{}, Mrs. {} {}".format(*name) for name in product(_NAMES, repeat=3)],
    "Chinese dates": [f"{day:%Y年%m月%d日 %H时%M分}" for day in _DAYS],
    "a few long values": [row["body"] for row in tickets(40)] * 5,
}


@pytest.mark.parametrize("values", _NO_TEXT.values(), ids=_NO_TEXT)
def test_other_values_stay_categories(values):
    pipeline = LocalPipeline(READER)
    pipeline.send(*({"x": value, "label": n % 2} for n, value in enumerate(values)))
    assert pipeline.learner.feature_types == {"x": "category"}


@pytest.mark.parametrize(
    "text", ["我的账户已经三天无法登录了", "ฉันเข้าสู่ระบบบัญชีของฉันไม่ได้เลย", "WHERE IS MY CARD"]
)
def test_prose_needs_neither_spaces_nor_small_letters(text):
    assert is_free_text([f"{text} {n}" for n in range(64)])


@pytest.mark.parametrize(
    ("model", "types"), [(READER, {"body": "category"}), ({"experts": ["trees"]}, {})]
)
def test_a_declared_category_and_trees_alone_store_nothing_of_text(model, types):
    pipeline = LocalPipeline(model, types=types)
    pipeline.send(*only(tickets(100), "body"))
    assert pipeline.learner.feature_types == {"body": "category"}
    schema = pipeline.learner.export().arrays["schema"].tobytes()
    assert b"prose" not in schema
    assert b"tokenized" not in schema


def test_a_model_that_gains_the_network_late_still_recognises_its_text():
    rows = only(tickets(1500), "body")
    pipeline = LocalPipeline({"experts": "trees"})
    pipeline.send(*rows[:1300])
    settings = replace(pipeline.learner.settings, **READER)
    learner = Learner.restore(with_settings(pipeline.learner.export(), settings), {})
    table = Table.from_rows([{"body": row["body"]} for row in rows[1300:]])
    learner.run(Steps(table, [row["label"] for row in rows[1300:]], np.ones(200), np.arange(200)))
    assert learner.feature_types == {"body": "text"}


def test_a_literal_learner_reads_only_the_text_that_it_is_told_of():
    learner = Learner(Settings(members=1, **READER), {}, is_literal=True)
    learner.add_class("a")
    learner.add_class("b")
    learner.add_feature("body", "category")
    learner.add_feature("title", "text")
    table = Table.from_rows([{"body": row["body"], "title": "Hi"} for row in tickets(100)])
    learner.run_unscored(table, np.zeros(100, np.int32), np.ones(100))
    assert learner.feature_types == {"body": "category", "title": "text"}
    assert len(learner.export().arrays["model/network.word_keys"]) == len(tokens_of("Hi")[0])


def test_a_model_without_the_network_does_not_call_undeclared_text_an_id():
    pipeline = LocalPipeline({"calibrate": False})
    pipeline.send(*only(tickets(1300), "body"))
    (warning,) = pipeline.learner.warnings()
    assert "holds text" in warning


def test_a_model_without_the_network_says_what_it_lacks():
    pipeline = LocalPipeline({"learner": "leveraging-bagging"}, types=BOTH)
    assert len(pipeline.learner.warnings()) == 2
    pipeline.send(*tickets(20))
    assert pipeline.learner.feature_types == dict.fromkeys(BOTH, "category")
    warnings = pipeline.learner.warnings()
    assert [warning.split()[1] for warning in warnings] == ["'body'", "'topics'"]
    assert all("network in model.experts" in warning for warning in warnings)


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_release_0_1_is_told_that_it_cannot_open_these_types(kind):
    file = ModelFile(LocalPipeline({"experts": ["trees"]}).learner.export(), {"types": {"x": kind}})
    assert file.as_state().meta["trained"]["format"] == 2


@pytest.mark.parametrize(("name", "kind"), BOTH.items())
@pytest.mark.parametrize("others", [2, 300], ids=["short", "long"])
def test_a_reason_is_the_word_without_which_the_class_is_less_probable(name, kind, others):
    pipeline = LocalPipeline(READER, types={name: kind}, reasons=2)
    pipeline.send(*only(tickets(300), name))
    filler = [f"w{n}" for n in range(others)]
    full, without = pipeline.send(
        {name: " ".join([filler[0], "refund", *filler[1:]])}, {name: " ".join(filler)}
    )
    best = full.reasons[0]
    assert best.feature == f"{name}: refund"
    assert best.effect == full.probabilities["billing"] - without.probabilities["billing"]


def test_the_longest_prediction_allows_for_words():
    pipeline, word = LocalPipeline(READER, types={"topics": "tags"}, reasons=3), "\x01" * 500
    tags = [f"{word}{n}" for n in range(3)]
    pipeline.send(*[{"topics": tags, "label": "a"}, {"topics": ["x"], "label": "b"}] * 20)
    (served,) = pipeline.send({"topics": tags})
    assert [one.feature for one in served.reasons] == [f"topics: {word[:37]}..."] * 3
    record = Record("t", 0, 0, 0, None, None)
    size = PredictionSize(pipeline.learner.schema, "m", "t", 3, 10**6)
    assert not list(size.refused([record], pipeline.decode([{}])[0]))
    assert len(pipeline.published(record)[1]) <= size.longest
