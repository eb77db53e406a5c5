"""Finds a record's schema id, as a prefix or in a header, and the reader for that schema."""

import uuid
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
from cachetools import TTLCache

from levbag.config.registry import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from levbag.errors import Failure
from levbag.kafka.reader import Record
from levbag.kafka.registry.client import Registry, SchemaId, SchemaTexts
from levbag.kafka.registry.errors import UnreadableRecord
from levbag.kafka.registry.json_schema import json_schema_reader

T = TypeVar("T")
_Place = tuple[str, str, bytes]  # a topic, `key` or `value`, and the id in front of it

_ID_BYTES = {b"\0": 5, b"\1": 17}  # by the magic byte: itself, and a number or a GUID
_JAVA_LONG_BYTES = 8
_REFUSALS_LAST = 10.0  # seconds; not for ever, as an id may yet be registered


class Retrier(Protocol):
    """Decides how to wait for a registry that does not answer."""

    def __call__(self, request: Callable[[], T]) -> T:
        """Makes the request, for as long as it raises `TryLater`."""


class SchemaReader(NamedTuple):
    """Reads the records that start with one schema id."""

    prefix: bytes
    read_body: Callable[[bytes], Any]

    def read(self, framed: bytes) -> Any:
        """The value that the same record would have in JSON, or else that JSON's bytes."""
        try:
            return self.read_body(framed[len(self.prefix) :])
        except UnreadableRecord:
            raise
        except Exception:  # Garbage can lead to any exception, which may quote it.
            detail = f"the bytes don't match schema {_id_in(self.prefix)}: mend their producer"
            raise UnreadableRecord("undecodable", detail) from None


class SchemaReaders:
    """Fetches each schema once, and keeps its reader.

    Its methods raise `UnreadableRecord` for a bad record, and `Failure` if we must stop.
    """

    def __init__(self, registry: Registry, retry: Retrier) -> None:
        self._registry = registry
        self._retry = retry
        self._readers: dict[_Place, SchemaReader] = {}
        self._refused: TTLCache[_Place, UnreadableRecord] = TTLCache(10_000, _REFUSALS_LAST)
        self._unkeyed_topics: TTLCache[str, None] = TTLCache(10_000, _REFUSALS_LAST)
        self._keyed_topics: set[str] = set()

    def for_value(self, record: Record) -> tuple[SchemaReader, bytes]:
        """The reader of a record's value, and the bytes to give it."""
        framed = _header(record, VALUE_SCHEMA_HEADER) + (record.value or b"")
        if not _is_framed(framed):
            cure = "set input.format to json" if framed[:1] == b"{" else "mend its producer"
            raise UnreadableRecord(
                "wrong_format", f"the record has no schema id, as a prefix or in a header: {cure}"
            )
        return self._for(framed, record.topic, "value"), framed

    def key(self, record: Record, may_be_plain: bool) -> bytes | None:
        """As JSON. None for a key that is not in the registry's format, as text often isn't."""
        header = _header(record, KEY_SCHEMA_HEADER)
        if record.key is None or not _is_framed(framed := header + record.key):
            return None
        # A Java long starts with a zero too, and its next bytes may well spell a schema's id.
        is_in_doubt = may_be_plain and not header and len(framed) == _JAVA_LONG_BYTES
        if is_in_doubt and not self._is_keyed(record.topic):
            return None
        try:
            key = self._for(framed, record.topic, "key").read(framed)
        except UnreadableRecord as refusal:
            raise UnreadableRecord(refusal.code, f"in the key, {refusal.detail}") from None
        return key if type(key) is bytes else msgspec.json.encode(key)

    def _is_keyed(self, topic: str) -> bool:
        if topic not in self._keyed_topics and topic not in self._unkeyed_topics:
            if self._retry(lambda: self._registry.has_subject(f"{topic}-key")):
                self._keyed_topics.add(topic)
            else:
                self._unkeyed_topics[topic] = None
        return topic in self._keyed_topics

    def _for(self, framed: bytes, topic: str, part: str) -> SchemaReader:
        prefix = framed[: _ID_BYTES[framed[:1]]]
        place = topic, part, prefix  # One id may mean another schema in each.
        if place in self._readers:
            return self._readers[place]
        if refusal := self._refused.get(place):
            raise UnreadableRecord(refusal.code, refusal.detail)
        schema_id = _id_in(prefix)
        try:
            texts = self._retry(lambda: self._registry.fetch(schema_id, f"{topic}-{part}"))
            read_body = _reader(self._registry.format, schema_id, texts)
        except UnreadableRecord as refusal:
            self._refused[place] = UnreadableRecord(refusal.code, refusal.detail)  # no traceback
            raise
        self._readers[place] = SchemaReader(prefix, read_body)
        return self._readers[place]


def _reader(format: str, schema_id: SchemaId, texts: SchemaTexts) -> Callable[[bytes], Any]:
    try:
        if format == "avro":
            from levbag.kafka.registry.avro import avro_reader

            return avro_reader(texts)
        if format == "protobuf":
            from levbag.kafka.registry.protobuf import ProtobufReader

            return ProtobufReader(texts).read
        return json_schema_reader(texts)
    except (Failure, ImportError):
        raise
    except Exception as error:
        cause = ascii(f"{type(error).__name__}: {error}"[:200])
        raise UnreadableRecord(
            "bad_schema", f"schema {schema_id} cannot be used: {cause}"
        ) from None


def _header(record: Record, name: str) -> bytes:
    for key, value in reversed(record.headers or ()):
        if key == name:
            return value or b""
    return b""


def _is_framed(data: bytes) -> bool:
    length = _ID_BYTES.get(data[:1])
    return length is not None and len(data) >= length


def _id_in(prefix: bytes) -> SchemaId:
    return uuid.UUID(bytes=prefix[1:]) if prefix[0] else int.from_bytes(prefix[1:])
