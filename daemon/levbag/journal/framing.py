"""The journal's records: an entry is MessagePack, compressed with Zstandard and cut into parts."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import zstandard

from levbag.batch.json_rows import ServedEvent, to_batches
from levbag.errors import Failure
from levbag.journal.records import Entry, Learned
from levbag.kafka.reader import Reader, Record

FORMAT = 2
_MAGIC = b"LVBJ"
_HEADER = struct.Struct(">4sHII")  # magic, format, this part's index, number of parts
_RECORD_BYTES = 512 * 1024
_RECORDS_AT_ONCE = 16

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode


class Stored(NamedTuple):
    """An entry, and where it lies in the journal."""

    entry: Entry
    start: int  # the offset of its first part
    end: int  # the offset after its last


def pack(entry: Entry, most_bytes: int = _RECORD_BYTES) -> list[bytes]:
    size = min(most_bytes, _RECORD_BYTES) - _HEADER.size
    body = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress(_encode(entry))
    starts = range(0, len(body), size)
    return [
        _HEADER.pack(_MAGIC, FORMAT, index, len(starts)) + body[start : start + size]
        for index, start in enumerate(starts)
    ]


class Assembler:
    """Puts entries together from the journal's records, given in order."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._start = 0

    def add(self, record: Record) -> Stored | None:
        value = record.value or b""
        if len(value) < _HEADER.size or not value.startswith(_MAGIC):
            raise _unreadable(record, "was not written by levbag")
        _, version, index, count = _HEADER.unpack_from(value)
        if version > FORMAT:
            raise Failure(
                f"The journal {record.topic} is in format {version}, and this levbag reads up to "
                f"{FORMAT}. Run the newer levbag that wrote it."
            )
        if index == 0:
            self._parts, self._start = [], record.offset
        elif index != len(self._parts):
            return None  # The entry's start was trimmed. Its sequence number will be missed.
        self._parts.append(value[_HEADER.size :])
        if len(self._parts) < count:
            return None
        body, self._parts = b"".join(self._parts), []
        try:
            decode = _decode_format_1 if version == 1 else _decode
            return Stored(decode(zstandard.decompress(body)), self._start, record.offset + 1)
        except (zstandard.ZstdError, msgspec.DecodeError) as error:
            raise _unreadable(record, f"is damaged ({error})") from error


class JournalTail:
    """Follows the journal from an offset."""

    def __init__(self, reader: Reader, topic: str, offset: int) -> None:
        self._reader = reader
        self._partition = (topic, 0)
        self._assembler = Assembler()
        reader.add({self._partition: offset})

    def read(self, timeout: float) -> Iterator[Stored]:
        for record in self._reader.read(_RECORDS_AT_ONCE, timeout):
            if (stored := self._assembler.add(record)) is not None:
                yield stored

    def has_reached(self, offset: int) -> bool:
        """Whether all is read that was committed before `offset`."""
        reader = self._reader
        return reader.positions[self._partition] >= offset or self._partition in reader.exhausted


def _decode_format_1(body: bytes) -> Entry:
    """That was JSON, with each learned event and each held entry as a row of it."""
    entry = msgspec.json.decode(body)
    for change in entry.get("facts", ()):
        if change["type"] == "learned":
            events = msgspec.convert(change.pop("events"), list[ServedEvent])
            change["examples"] = Learned.of(to_batches(events)).examples
            change["is_exact"] = True
        elif change["type"] == "held":
            change["entries"] = {k: msgspec.json.encode(v) for k, v in change["entries"].items()}
    converted: Entry = msgspec.convert(entry, Entry, str_keys=True)
    return converted


def _unreadable(record: Record, why: str) -> Failure:
    return Failure(
        f"Record {record.offset} of the journal {record.topic} {why}. Only levbag may write to "
        "that topic. Delete it and run `levbag reset --skip-lost-input` to go on from a snapshot."
    )
