import random

import pytest

from levbag.batch.json_rows import Answer, ServedEvent, to_batches
from levbag.errors import Failure
from levbag.journal.framing import Assembler, Stored, pack
from levbag.journal.records import Batch, Learned, Takeover
from levbag.kafka.reader import Record
from levbag.snapshots.checkpoint import Checkpoint


def assemble(values):
    assembler = Assembler()
    return [assembler.add(Record("j", 0, n, 0, None, value)) for n, value in enumerate(values)]


def large_batch():
    rng = random.Random(1)
    answer = Answer("a", {"a": 1.0}, 0)
    events = [
        ServedEvent(n, {"x": rng.randbytes(500).hex()}, "a", 1.0, answer) for n in range(3000)
    ]
    return Batch(Checkpoint(sequence=1), 0, [Learned.of(to_batches(events))])


def test_a_large_batch_is_split_and_counts_only_when_complete():
    parts = pack(batch := large_batch())
    assert len(parts) > 2
    assert max(map(len, parts)) <= 512 * 1024
    assert assemble(parts) == [None] * (len(parts) - 1) + [Stored(batch, 0, len(parts))]


def test_parts_whose_start_was_trimmed_are_passed_over():
    results = assemble(pack(large_batch())[1:] + pack(Takeover("t")))
    assert [stored.entry for stored in results if stored] == [Takeover("t")]


def test_values_come_back_with_their_meaning():
    features = {"a": 1, "b": 1.0, "c": True, "d": "1", "e": None, "f": 10**30, "g": 0.1 + 0.2}
    learned = Learned.of(to_batches([ServedEvent("i", features, "x")]))
    (stored,) = assemble(pack(Batch(Checkpoint(), 0, [learned])))
    (batch,) = stored.entry.changes[0].batches()
    texts = {"c": "true", "d": "1", "f": str(10**30)}
    assert batch.features.rows() == [{"a": 1, "b": 1, "g": 0.1 + 0.2} | texts]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: b"hello, journal, how are you", "was not written by levbag"),
        (lambda part: part[:-3] + b"xyz", "is damaged"),
        (lambda part: part[:4] + b"\x00\x63" + part[6:], "is in format 99"),
    ],
)
def test_an_unreadable_record_is_a_clear_stop(change, message):
    with pytest.raises(Failure, match=message):
        assemble([change(pack(Takeover("t"))[0])])
