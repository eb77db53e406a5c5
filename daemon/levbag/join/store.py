"""What waits for the join, on disk: a view of the journal, in RocksDB, with a position of its own.

| Key | Value |
|---|---|
| `i` id | the id's entry |
| `q` deadline, sequence, index | the slot's ids |
| `o` sequence, deadline, index | the journal's offset at or before the slot's batch |
| `m` | `Mark` |

An id stays in every slot that it was ever put in. Its entry's own deadline says if it is due.

The latest batches' entries are kept in memory for a while. An event whose label comes soon is then
never written, or read, at all. After a crash, the journal has those batches.
"""

import logging
import shutil
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import rocksdict

from levbag.errors import Failure, TryLater
from levbag.join.entries import (
    Entry,
    Held,
    Released,
    Slot,
    WaitingCounts,
    WaitingEvent,
    WaitingLabel,
    decode_entries,
)

FORMAT = 2  # Format 1 differs only in its entries, which `decode_entries` reads.
_log = logging.getLogger(__name__)
_ID, _QUEUE, _AGE, _MARK = b"i", b"q", b"o", b"m"
_NUMBERS = struct.Struct(">QQI")  # big-endian, so that keys sort as their numbers do
_MEBIBYTE = 1 << 20
_UNWRITTEN_BYTES, _UNWRITTEN_BATCHES = 64 * _MEBIBYTE, 64  # at most
_ENTRY_BYTES = 200  # for an id and its places in two dicts


class Mark(msgspec.Struct):
    """Which journal the store mirrors, and which stretch of it."""

    journal_id: str = ""
    since: int = 0
    position: int = 0
    format: int = FORMAT
    ahead: int = 0  # Batches from `position` to here are in it in part, and must be applied again.


class _Unwritten(NamedTuple):
    """One batch's changes to entries."""

    entries: dict[str, bytes | None]
    nbytes: int
    start: int  # the batch's offset


class WaitingStore:
    """Holds committed changes only, so it can be behind the journal but never ahead."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._open()
        except TryLater:  # It was unreadable, and is now gone. The journal has all that it had.
            self._open()

    def _open(self) -> None:
        self._db: rocksdict.Rdict | None = None
        self._batches: deque[_Unwritten] = deque()
        self._recent: dict[str, bytes | None] = {}  # the latest that those have for each id
        with self._access():
            self._db = rocksdict.Rdict(str(self._folder), _options())
            mark = self._db.get(_MARK)
        if mark is not None and msgspec.json.decode(mark).get("format") not in (1, FORMAT):
            self._destroy()
            raise TryLater("The waiting store is in another format, and must be rebuilt")
        self.mark = Mark() if mark is None else msgspec.json.decode(mark, type=Mark)
        # No live key of each index is below its floor. Seeking there skips deleted keys at once.
        self._floors = {_QUEUE: _QUEUE, _AGE: _AGE}
        self._evicted = _QUEUE  # Slots below this hold only settled ids.

    def start_again(self, journal_id: str, offset: int) -> None:
        """Empties the store, to be rebuilt from `offset` of the journal."""
        if self.mark != Mark():
            self._destroy()
            self._open()
        self.mark = Mark(journal_id, offset, offset)

    def get(self, ids: Sequence[str]) -> list[bytes | None]:
        """Their entries, encoded."""
        recent = self._recent
        with self._access():
            keys: list[Any] = [_ID + each.encode() for each in ids if each not in recent]
            stored = iter(self._open_db.get(keys) or ())
        return [recent[each] if each in recent else next(stored) for each in ids]

    def slots(self, through: float) -> Iterator[tuple[Slot, list[str]]]:
        """The slots whose deadline is at most `through`, earliest first."""
        for key, value in self._scan(_QUEUE):
            slot = Slot(*_NUMBERS.unpack(key[1:]))
            if slot.deadline > through:
                return
            yield slot, msgspec.json.decode(value)

    def evictable(self) -> Iterator[tuple[Slot, list[str]]]:
        """Slots, earliest first. Each is offered again until the caller goes on to the next."""
        for key, value in self._scan(_QUEUE, self._evicted):
            self._evicted = key
            yield Slot(*_NUMBERS.unpack(key[1:])), msgspec.json.decode(value)

    def entries_from(
        self, first: str, most: int, most_bytes: int
    ) -> tuple[dict[str, Entry | None], str | None]:
        """Some entries in the order of their ids, and the id after them if there is one."""
        values: dict[str, bytes] = {}
        following = None
        self._flush()
        for key, value in self._scan(_ID, _ID + first.encode()):
            if len(values) >= most or most_bytes <= 0:
                following = key[1:].decode()
                break
            values[key[1:].decode()] = value
            most_bytes -= len(key) + len(value)
        return dict(zip(values, decode_entries([*values.values()]), strict=True)), following

    def needed_from(self) -> int | None:
        """The offset from which the journal could rebuild the store; None if it is empty."""
        return next((int(value) for _, value in self._scan(_AGE)), None)

    def counts(self) -> WaitingCounts:
        """Counts by reading everything."""
        counts = WaitingCounts()
        self._flush()
        for _, value in self._scan(_ID):
            kind = type(decode_entries([value])[0])
            counts.events += kind is WaitingEvent
            counts.labels += kind is WaitingLabel
        return counts

    def apply(self, changes: Iterable[object], sequence: int, start: int, end: int) -> None:
        """Takes the batch that lies between two offsets."""
        write = rocksdict.WriteBatch(raw_mode=True)
        entries: dict[str, bytes | None] = {}
        for index, change in enumerate(changes):
            if isinstance(change, Held):
                entries |= change.entries
                self._queue(write, Slot(change.deadline, sequence, index), [*change.entries], start)
            elif isinstance(change, Released):
                entries |= dict.fromkeys(change.ids)
                for key in [key for slot in change.slots for key in _keys_of(slot)]:
                    write.delete(key)
        self._recent |= entries
        nbytes = sum(map(len, filter(None, entries.values()))) + len(entries) * _ENTRY_BYTES
        self._batches.append(_Unwritten(entries, nbytes, start))
        ahead = max(self.mark.ahead, end)
        self.mark = msgspec.structs.replace(self.mark, position=end, ahead=ahead, format=FORMAT)
        self._write(write, keep_bytes=_UNWRITTEN_BYTES)

    def close(self) -> None:
        if self._db is not None:
            with suppress(Failure):  # The journal has whatever this fails to write.
                self._flush()
        self._close()

    def _flush(self) -> None:
        if self._batches:
            self._write(rocksdict.WriteBatch(raw_mode=True), keep_bytes=0)

    def _write(self, write: rocksdict.WriteBatch, keep_bytes: int) -> None:
        """Adds the oldest batches' entries and the mark, and writes all at once."""
        batches, recent = self._batches, self._recent
        oldest: dict[str, bytes | None] = {}
        while batches and (
            len(batches) > _UNWRITTEN_BATCHES
            or sum(one.nbytes for one in batches) >= keep_bytes
            or not batches[0].entries
        ):
            entries = batches.popleft().entries.items()  # Later batches replace some of them.
            oldest |= {
                each: recent.pop(each) for each, value in entries if recent.get(each, 0) is value
            }
        for each in sorted(oldest):  # RocksDB takes keys in order at half the cost.
            if (value := oldest[each]) is None:
                write.delete(_ID + each.encode())
            else:
                write.put(_ID + each.encode(), value)
        position = batches[0].start if batches else self.mark.position
        write.put(_MARK, msgspec.json.encode(msgspec.structs.replace(self.mark, position=position)))
        with self._access():
            self._open_db.write(write)

    def _close(self) -> None:
        if self._db is not None:
            db, self._db = self._db, None
            with suppress(Exception):  # What it fails to flush is in its log, or in the journal.
                db.close()

    def _queue(self, batch: rocksdict.WriteBatch, slot: Slot, ids: list[str], start: int) -> None:
        queue_key, age_key = _keys_of(slot)
        batch.put(queue_key, msgspec.json.encode(ids))
        batch.put(age_key, b"%d" % start)
        self._floors[_QUEUE] = min(self._floors[_QUEUE], queue_key)
        self._evicted = min(self._evicted, queue_key)
        self._floors[_AGE] = min(self._floors[_AGE], age_key)

    def _scan(self, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        floor = self._floors.get(prefix, prefix)
        end = bytes([prefix[0] + 1])
        options = rocksdict.ReadOptions()
        options.set_iterate_upper_bound(end)
        with self._access():
            cursor = self._open_db.iter(options)
            cursor.seek(max(floor, start))
            cursor.status()
            if prefix in self._floors and start <= floor:
                self._floors[prefix] = cursor.key() if cursor.valid() else end
            while cursor.valid():
                yield cursor.key(), cursor.value()
                cursor.next()
            cursor.status()

    @property
    def _open_db(self) -> rocksdict.Rdict:
        assert self._db is not None
        return self._db

    def _destroy(self) -> None:
        self._close()
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error) is not Exception:  # RocksDB's errors have no class of their own.
                raise
            if "Corruption" in str(error) or "No such file" in str(error):
                _log.error("The waiting store is damaged; rebuilding", extra={"cause": str(error)})
                self._destroy()
                raise TryLater("The waiting store must be rebuilt from the journal") from error
            raise Failure(
                f"Cannot use the store of waiting events in {self._folder}: {error}. Nothing is "
                "lost: make room on that disk, or mend it, and start again."
            ) from error


def _keys_of(slot: Slot) -> tuple[bytes, bytes]:
    return (
        _QUEUE + _NUMBERS.pack(slot.deadline, slot.sequence, slot.index),
        _AGE + _NUMBERS.pack(slot.sequence, slot.deadline, slot.index),
    )


def _options() -> rocksdict.Options:
    """Memory is two write buffers and the cache, however much waits."""
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(rocksdict.Cache(96 * _MEBIBYTE))
    table.set_cache_index_and_filter_blocks(True)
    table.set_bloom_filter(10, False)  # Most lookups are of new ids.
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(table)
    options.set_write_buffer_size(16 * _MEBIBYTE)
    options.set_max_write_buffer_number(2)
    options.set_memtable_whole_key_filtering(True)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_max_open_files(512)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 * _MEBIBYTE)
    return options
