"""The store as one transaction sees it: what is on disk, under changes that are not committed."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import msgspec

from levbag.join.entries import Entry, Held, Released, Slot, encode_entry
from levbag.join.store import WaitingStore

_SLOT_IDS = 256  # The queue is dealt with a whole slot at a time.


class Ledger:
    def __init__(self, store: WaitingStore) -> None:
        self._store = store
        self.entries: dict[str, Entry | None] = {}  # of the ids that were looked up
        self._changed: dict[str, Entry | None] = {}
        self._released: list[Slot] = []

    def look_up(self, ids: Iterable[str]) -> list[str]:
        """Brings these into `entries`, in one read. Returns those that were not there yet."""
        entries = self.entries
        if unknown := [each for each in ids if each not in entries]:
            entries.update(zip(unknown, self._store.get(unknown), strict=True))
        return unknown

    def put(self, key: str, entry: Entry | None) -> None:
        self.entries[key] = self._changed[key] = entry

    def put_last(self, key: str, entry: Entry) -> None:
        """Among the ids of one deadline, it comes due after all that were put before."""
        self._changed.pop(key, None)
        self.put(key, entry)

    def release(self, slot: Slot) -> None:
        self._released.append(slot)

    def close(self) -> list[Held | Released]:
        """The facts that make the changes. Each waiting event must have been served by now."""
        by_deadline: defaultdict[int, dict[str, msgspec.Raw]] = defaultdict(dict)
        forgotten = []
        for key, entry in self._changed.items():
            if entry is None:
                forgotten.append(key)
            else:
                by_deadline[entry.deadline][key] = msgspec.Raw(encode_entry(entry))
        facts: list[Held | Released] = []
        if self._released or forgotten:
            facts.append(Released(self._released, forgotten))
        for deadline, entries in by_deadline.items():
            items = iter(entries.items())
            while some := dict(islice(items, _SLOT_IDS)):
                facts.append(Held(deadline, some))
        self.entries, self._changed, self._released = {}, {}, []
        return facts
