"""Finds a record's schema id, and rewrites the record as JSON with that schema.

From there on it is read as any JSON record is, so the formats can't differ in what they mean.
"""

import uuid
from collections.abc import Callable
from typing import Protocol, TypeVar

from cachetools import TTLCache

from levbag.errors import Failure
from levbag.kafka.reader import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER, Record
from levbag.kafka.registry.client import Registry, SchemaId, SchemaTexts
from levbag.kafka.registry.errors import Unreadable

T = TypeVar("T")
ToJson = Callable[[bytes], bytes]
_Place = tuple[str, str, bytes]  # a topic, `key` or `value`, and the id in front of it

_ID_BYTES = {b"\0": 5, b"\1": 17}  # by the magic byte: itself, and a number or a GUID
_JAVA_LONG_BYTES = 8
_REFUSALS_LAST = 10.0  # seconds; not for ever, as an id may yet be registered


class Patience(Protocol):
    """A way to wait for the registry."""

    def __call__(self, request: Callable[[], T]) -> T:
        """Makes the request, for as long as it raises `TryLater`."""


class Transcoder:
    """Its methods raise `Unreadable` for a bad record, and `Failure` if we must stop."""

    def __init__(self, registry: Registry, patiently: Patience) -> None:
        self._registry = registry
        self._patiently = patiently
        self._readers: dict[_Place, ToJson] = {}
        self._refused: TTLCache[_Place, Unreadable] = TTLCache(10_000, _REFUSALS_LAST)
        self._unkeyed_topics: TTLCache[str, None] = TTLCache(10_000, _REFUSALS_LAST)
        self._keyed_topics: set[str] = set()

    def value(self, record: Record) -> bytes:
        framed = _header(record, VALUE_SCHEMA_HEADER) + (record.value or b"")
        if not _is_framed(framed):
            cure = "set input.format to json" if framed[:1] == b"{" else "mend its producer"
            raise Unreadable(
                "wrong_format", f"the record has no schema id, as a prefix or in a header: {cure}"
            )
        return self._to_json(framed, record.topic, "value")

    def key(self, record: Record, may_be_plain: bool) -> bytes | None:
        """None for a key that is not in the registry's format, as text keys often aren't."""
        header = _header(record, KEY_SCHEMA_HEADER)
        if record.key is None or not _is_framed(framed := header + record.key):
            return None
        # A Java long starts with a zero too, and its next bytes may well spell a schema's id.
        is_in_doubt = may_be_plain and not header and len(framed) == _JAVA_LONG_BYTES
        if is_in_doubt and not self._is_keyed(record.topic):
            return None
        try:
            return self._to_json(framed, record.topic, "key")
        except Unreadable as refusal:
            raise Unreadable(refusal.code, f"in the key, {refusal.detail}") from None

    def _is_keyed(self, topic: str) -> bool:
        if topic not in self._keyed_topics and topic not in self._unkeyed_topics:
            if self._patiently(lambda: self._registry.has_subject(f"{topic}-key")):
                self._keyed_topics.add(topic)
            else:
                self._unkeyed_topics[topic] = None
        return topic in self._keyed_topics

    def _to_json(self, framed: bytes, topic: str, part: str) -> bytes:
        length = _ID_BYTES[framed[:1]]
        prefix = framed[:length]
        place = topic, part, prefix  # One id may mean another schema in each.
        read = self._readers.get(place) or self._look_up(place)
        try:
            return read(framed[length:])
        except Unreadable:
            raise
        except Exception:  # The libraries raise whatever garbage leads to, and may quote it.
            raise Unreadable(
                "undecodable",
                f"the bytes don't match schema {_id_in(prefix)}: mend their producer",
            ) from None

    def _look_up(self, place: _Place) -> ToJson:
        if refusal := self._refused.get(place):
            raise Unreadable(refusal.code, refusal.detail)
        topic, part, prefix = place
        schema_id = _id_in(prefix)
        try:
            texts = self._patiently(lambda: self._registry.fetch(schema_id, f"{topic}-{part}"))
            self._readers[place] = _reader(self._registry.format, schema_id, texts)
        except Unreadable as refusal:
            self._refused[place] = Unreadable(refusal.code, refusal.detail)  # with no traceback
            raise
        return self._readers[place]


def _reader(format: str, schema_id: SchemaId, texts: SchemaTexts) -> ToJson:
    try:
        if format == "avro":
            from levbag.kafka.registry.avro import AvroReader

            return AvroReader(texts).to_json
        if format == "protobuf":
            from levbag.kafka.registry.protobuf import ProtobufReader

            return ProtobufReader(texts).to_json
    except (Failure, ImportError):
        raise
    except Exception as error:
        cause = ascii(f"{type(error).__name__}: {error}"[:200])
        raise Unreadable("bad_schema", f"schema {schema_id} cannot be used: {cause}") from None
    return bytes  # What follows a JSON Schema's id is JSON already.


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
