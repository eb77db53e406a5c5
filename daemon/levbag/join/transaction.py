"""The store as one transaction sees it: what is on disk, under changes that are not committed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from levbag.batch.packing import PackedRows
from levbag.join.entries import Entry, Held, Released, Slot, decode_entries, encode_entry
from levbag.join.store import WaitingStore

_SLOT_IDS = 256
_IDS_IN_A_READ = 64  # Their size is known only once they are read.
_LOOK_UP_BYTES = 2 * 1024 * 1024
_ENTRY_BYTES = 300  # of Python objects


class StoreTransaction:
    """Caches the entries that were looked up, and turns the changes into journal records."""

    def __init__(self, store: WaitingStore) -> None:
        self._store = store
        self.entries: dict[str, Entry | None] = {}  # of the ids that were looked up
        self.nbytes = 0
        self._changed: dict[str, Entry | None] = {}
        self._released: list[Slot] = []

    @property
    def has_changes(self) -> bool:
        return bool(self._changed or self._released)

    def look_up(self, keys: list[str | None]) -> tuple[int, list[str]]:
        """Brings the first keys into `entries`. Returns how many, and those that were not there."""
        entries = self.entries
        unknown = [key for key in dict.fromkeys(keys) if key not in entries and key is not None]
        values: list[bytes | None] = []
        size = 0
        while len(values) < len(unknown) and size < _LOOK_UP_BYTES:
            read = self._store.get(unknown[len(values) : len(values) + _IDS_IN_A_READ])
            size += sum(map(len, filter(None, read)))
            values += read
        fetched = unknown[: len(values)]
        entries.update(zip(fetched, decode_entries(values), strict=True))
        self.nbytes += size + len(fetched) * _ENTRY_BYTES
        is_whole = len(fetched) == len(unknown)
        return len(keys) if is_whole else keys.index(unknown[len(fetched)]), fetched

    def put(self, key: str, entry: Entry | None) -> None:
        self.entries[key] = self._changed[key] = entry

    def put_all(
        self, changes: Mapping[str, Entry | None], requeued: list[str], rows: Sequence[PackedRows]
    ) -> None:
        """Ids come due in the order in which they were first put, or `requeued`. `rows` are new."""
        for key in requeued:
            self._changed.pop(key, None)
        self.entries.update(changes)
        self._changed.update(changes)
        self.nbytes += sum([len(row.layout) + len(row.values) for row in rows])

    def release(self, slots: Iterable[Slot]) -> None:
        self._released += slots

    def close(self, slot_span: int) -> list[Held | Released]:
        """The records that make the changes."""
        by_slot: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
        forgotten = []
        for key, entry in self._changed.items():
            if entry is None:
                forgotten.append(key)
            else:
                by_slot[-(-entry.deadline // slot_span)][key] = encode_entry(entry)
        records: list[Held | Released] = []
        if self._released or forgotten:
            records.append(Released(self._released, forgotten))
        for number, entries in by_slot.items():
            items = iter(entries.items())
            while some := dict(islice(items, _SLOT_IDS)):
                records.append(Held(number * slot_span, some))
        return records
