"""The store keeps its latest batches in memory, which nobody can tell, even after a crash."""

import random
from contextlib import closing

import pytest

from levbag.join import store as store_module
from levbag.join.entries import Held, Released, Settled, Slot, encode_entry
from levbag.join.store import WaitingStore

IDS = [f"id{n}" for n in range(30)]


def history(seed, count=40):
    """Each batch's changes, and every id's entry after it."""
    draw, entries = random.Random(seed), dict.fromkeys(IDS)
    for sequence in range(count):
        ids = draw.sample(IDS, 8)
        held = {each: encode_entry(Settled(draw.randrange(99), True)) for each in ids[:5]}
        entries = entries | held | dict.fromkeys(ids[5:])
        yield (
            [Released([Slot(99, sequence - 3, 1)] * (sequence >= 3), ids[5:]), Held(99, held)],
            entries,
        )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_killed", [False, True])
def test_it_is_whole_again_once_it_has_had_the_journal_from_its_mark(
    tmp_path, monkeypatch, seed, is_killed
):
    monkeypatch.setattr(store_module, "_UNWRITTEN_BYTES", 8000)
    batches, store = list(history(seed)), WaitingStore(tmp_path)
    for offset, (changes, entries) in enumerate(batches):
        store.apply(changes, offset, offset, offset + 1)
        assert store.get(IDS) == list(entries.values())
    slots = list(store.slots(99))
    store._close() if is_killed else store.close()

    with closing(WaitingStore(tmp_path)) as store:
        assert (store.mark.position, store.mark.ahead) == (36 if is_killed else 40, 40)
        for offset in range(store.mark.position, 40):
            store.apply(batches[offset][0], offset, offset, offset + 1)
        assert (store.get(IDS), list(store.slots(99))) == (list(entries.values()), slots)
        assert set(store.entries_from("", 99, 10**6)[0]) == {k for k, v in entries.items() if v}
