"""The fast path gives what the plain `Decoder` does, and usual records take it."""

import json
import math
import random
from itertools import pairwise

import numpy as np
import pytest

from levbag.batch.refusals import BadEvent
from levbag.codecs.batch_decoder import BatchDecoder
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag_core.encoding.table import EXACT_INTEGERS, MOST_CELLS
from levbag_core.encoding.values import as_text

CONFIGS = [
    {},
    {"weight": "w", "missing": ["-1", "none", "true"]},
    {"id": "meta.id", "label": "meta.label", "weight": "meta.w"},
    {"id": "features.id", "label": "features.label"},
    {"id": "$key", "ignore": ["b", "meta.a"]},
    {"id": "$key.id", "ignore": ["features.a", "meta"], "label": "meta.label"},
    {"id": None, "label": "a.0"},
    {"features": {"a": "number", "meta.b": "category", "features.c": "number", "b.0": "number"}},
    {"types": {"a": "category", "label": "category", "meta.a": "number"}, "weight": "w"},
    {"types": {"a": "tags", "meta.b": "tags", "features.c": "tags", "b": "text"}},
    {"features": {"meta": "tags", "a": "text"}, "label": "meta.label", "wrong_type": "missing"},
    {"envelope": "connect", "weight": "w"},
    {"envelope": "debezium", "id": "$key"},
]
NAMES = ["id", "label", "w", "a", "b", "c", "meta", "features", "meta.a", "meta.label", "0", 'q"']
NUMBERS = [0, 1, -1, 1.0, -1.0, 2.5, -0.0, 1e15, 1e16, 1e300, 2**53 - 1]
HUGE = [2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 10**30]
TEXTS = ["a", " B ", "", "?", "None", "1", "-1", "1.0", "é🙂", "__debezium_unavailable_value"]
ODD = [None, True, False, math.nan, math.inf, [], {}, [1], {"a": 1}, "x" * 1100]
ANY = NUMBERS + HUGE + TEXTS + ODD
POOLS = [NUMBERS[:7], NUMBERS[:7], NUMBERS + HUGE, TEXTS, [True, False], [1, True, "1", 1.0], ANY]
KEYS = [b"k", b'{"id": 7}', b'{"id": "p"}', b'"q"', b"", None, bytes(8), b"\xff"]


def template(draw, depth=0):
    """Nested objects and lists, with a pool of values, as a tuple, in each field."""
    if depth and draw.random() < 0.2:
        return [tuple(draw.choice(POOLS)) for _ in range(draw.randint(1, 3))]
    names = draw.sample(NAMES[: draw.choice([8, 8, None])], draw.randint(1, 6))
    nests = {name: 0.8 if name in ("meta", "features") else 0.1 for name in names}
    return {
        name: template(draw, depth + 1)
        if depth < 2 and draw.random() < nests[name]
        else tuple(draw.choice(POOLS))
        for name in names
    }


def filled(draw, shape, mess):
    if draw.random() < mess:
        return draw.choice(ANY)
    if isinstance(shape, tuple):
        return draw.choice(shape)
    if isinstance(shape, list):
        return [filled(draw, item, mess) for item in shape if draw.random() >= mess]
    return {name: filled(draw, item, mess) for name, item in shape.items() if draw.random() >= mess}


def enveloped(draw, row, envelope):
    if envelope == "debezium":
        row = {"op": "u", "after": row if draw.random() < 0.95 else None}
    return {"schema": None, "payload": row} if envelope and draw.random() < 0.5 else row


def messy_records(draw, envelope):
    """Runs of one shape each, some cleaner than others."""
    for _ in range(2):
        shape, mess = template(draw), draw.choice([0, 0.01, 0.1])
        for _ in range(50):
            yield json.dumps(enveloped(draw, filled(draw, shape, mess), envelope)).encode()


def as_held(value):
    """As text. A model reads a number, a boolean or padded text as it does this spelling."""
    if type(value) is float and not math.isfinite(value):
        return None
    if type(value) is float or (type(value) is int and abs(value) < EXACT_INTEGERS):
        return as_text(float(value))
    return None if value is None else as_text(value)


def plain(id, features, label, weight):
    held = {name: as_held(value) for name, value in features.items()}
    return repr(id), {name: one for name, one in held.items() if one is not None}, label, weight


def one_by_one(decoder, payloads, keys):
    for payload, key in zip(payloads, keys, strict=True):
        try:
            event = decoder.decode(payload, key)
            yield plain(event.id, event.features, event.label, event.weight)
        except BadEvent as refusal:
            yield type(refusal), refusal.detail


def in_batches(decoder, payloads, keys, cuts=()):
    batches, found = BatchDecoder(decoder), []
    for start, end in pairwise([0, *cuts, len(payloads)]):
        rows = []
        for batch in batches.decode(payloads[start:end], keys[start:end], np.arange(start, end)):
            assert len(batch) * batch.features.width <= MOST_CELLS
            assert {type(text) for text in batch.features.texts} <= {str, type(None)}
            columns = batch.ids, batch.features.rows(), batch.labels, batch.weights.tolist()
            rows += zip(batch.sources.tolist(), map(plain, *columns), strict=True)
            found += [(source, (type(cause), cause.detail)) for source, cause in batch.refusals]
        assert [source for source, _ in rows] == sorted(source for source, _ in rows)
        found += rows
    return [outcome for _, outcome in sorted(found, key=lambda pair: pair[0])]


def as_documents(values):
    """As a registry's format gives them."""
    documents = (json.loads(value, parse_constant=lambda _: None) for value in values)
    return [one if type(one) is dict else json.dumps(one).encode() for one in documents]


def check_against_the_decoder(config, seed):
    draw = random.Random(f"{config}{seed}")
    decoder = Decoder(InputConfig(**config), labels_only=seed % 4 == 3)
    values = list(messy_records(draw, config.get("envelope")))
    keys = [draw.choice(KEYS[: draw.choice([3, 3, None])]) for _ in values]
    cuts = sorted(draw.sample(range(len(values)), 3))
    payloads = as_documents if seed % 3 == 2 else list
    expected = list(one_by_one(decoder, payloads(values), keys))
    found = in_batches(decoder, payloads(values), keys, cuts)
    for value, ours, theirs in zip(values, found, expected, strict=True):
        assert ours == theirs, (seed, value)


@pytest.mark.parametrize("config", CONFIGS, ids=str)
def test_messy_records_mean_what_they_do_one_by_one(config):
    for seed in range(12):
        check_against_the_decoder(config, seed)


@pytest.mark.parametrize(
    "records",
    [
        [{"a": "text"}, {"a": []}, {"a": 1.5}, {"a": True}],
        [{"meta.label": 1, "meta": {"label": 2}}, {"meta": {"label": 3}}],
    ],
    ids=["text or an empty list", "a name given twice"],
)
def test_a_shape_from_odd_records_misreads_no_later_one(records):
    values, keys = [json.dumps(record).encode() for record in records], [None] * len(records)
    decoder, cuts = Decoder(InputConfig(label="meta.label")), [len(records) // 2]
    assert in_batches(decoder, values, keys, cuts) == list(one_by_one(decoder, values, keys))


def test_records_with_nothing_in_common_come_in_tables_of_bounded_size():
    values = [
        json.dumps(
            {"id": n, "x": 1} | ({f"f{n}.{k}": k for k in range(4)} if n % 3 else {})
        ).encode()
        for n in range(600)
    ]
    decoder, keys = Decoder(InputConfig()), [None] * len(values)
    assert in_batches(decoder, values, keys) == list(one_by_one(decoder, values, keys))


def usual(n):
    return {"amount": n / 3 if n % 5 else None, "shop": f"s{n % 7}", "new": n % 2 == 0}


@pytest.mark.parametrize("payloads", [list, as_documents])
@pytest.mark.parametrize(
    ("config", "record"),
    [
        ({}, lambda n: {"id": n, **usual(n), "label": n % 2}),
        ({}, lambda n: {"id": f"p{n}", "features": usual(n)} | ({"label": "a"} if n % 9 else {})),
        ({}, lambda n: {"card": usual(n), "last": [n, 0.5], "label": "a"}),
        ({}, lambda n: usual(n) | ({"later": n} if n > 150 else {})),
        ({"id": "$key", "ignore": "trace"}, lambda n: usual(n) | {"trace": [n] * (n % 4)}),
        ({"weight": "meta.w", "missing": "-1"}, lambda n: usual(n) | {"meta": {"w": n}}),
        ({"features": {"amount": "number"}}, usual),
        ({"envelope": "connect"}, lambda n: {"schema": None, "payload": usual(n)}),
        ({"envelope": "debezium"}, lambda n: {"op": "c", "after": usual(n)}),
    ],
)
def test_usual_records_take_the_fast_path(monkeypatch, config, record, payloads):
    values = [json.dumps(record(n)).encode() for n in range(400)]
    decoder, keys, sources = Decoder(InputConfig(**config)), [b"k"] * 100, np.arange(100)
    batches = BatchDecoder(decoder)
    for start in (0, 100, 200):
        list(batches.decode(payloads(values[start : start + 100]), keys, sources))
    monkeypatch.delattr(Decoder, "from_fields")
    (batch,) = batches.decode(payloads(values[300:]), keys, sources)
    assert len(batch) == 100
