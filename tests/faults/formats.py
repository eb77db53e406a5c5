"""The suite's own reading of the journal's format 2. It shares no code with the service's."""

import math
import struct
from itertools import islice

import msgspec
import zstandard

FORMAT = 2
HEADER = struct.Struct(">4sHII")  # magic, format, this part's index, number of parts
NO_CHOICE = NEVER_ASKED = -1


def read_entry(body):
    """As plain values. A `learned` record gets `events`: id, features, label, weight, answer."""
    entry = msgspec.msgpack.decode(zstandard.decompress(body))
    for fact in entry.get("facts", ()):
        if fact["type"] == "learned":
            fact["events"] = [event for some in fact.pop("examples") for event in _events(some)]
    return entry


def _events(examples):
    rows = zip(examples["ids"], examples["labels"], read_rows(*examples["rows"]), strict=True)
    return [[key, features, label, *rest] for key, label, (features, *rest) in rows]


def read_rows(layout, values, texts):
    """Each packed row's features, weight and answer."""
    layout = msgspec.msgpack.decode(layout)
    width = 1 + len(layout["numbers"]) + sum(3 + len(one) for one in layout["classes"].values())
    texts = iter(texts)
    for row in map(iter, struct.iter_unpack(f"<{width}d", values)):
        weight = next(row)
        features = _present(layout["numbers"], row)
        features |= {name: text for name in layout["texts"] if (text := next(texts)) is not None}
        answers = {model: _answer(classes, row) for model, classes in layout["classes"].items()}
        champion = answers.pop("")
        champion[3] = {model: one for model, one in answers.items() if one[2] != NEVER_ASKED}
        yield features, weight, champion
    assert not list(texts), "there are more texts than the rows have room for"


def _answer(classes, row):
    """In the hand-over's shape: class, probabilities, learned, challengers, nothing, earlier."""
    choice, learned, earlier = map(int, islice(row, 3))
    predicted = None if choice == NO_CHOICE else classes[choice]
    return [predicted, _present(classes, row), learned, {}, None, earlier]


def _present(names, row):
    return {name: number for name in names if math.isfinite(number := next(row))}
