"""Protobuf records, read with message classes made from the registry's descriptors."""

import base64
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from confluent_kafka.schema_registry.common.serde import SchemaId
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from levbag.errors import Failure
from levbag.kafka.registry.client import SchemaTexts
from levbag.kafka.registry.protobuf_values import Convert, MessageConverter

_ROOT = "<root>"  # a name that no import has
_ID = bytes(5)  # The library wants one in front, though with no registry it looks nothing up.
_FIRST_MESSAGE = b"\0"  # how the usual indexes, [0], are written
_GOOGLES = re.compile(r"(google(/\w+)+)\.proto")
_INDEX_BYTES = 128  # at most


class ProtobufReader:
    """Reads the records of one .proto file, each of which names its message by indexes."""

    def __init__(self, texts: SchemaTexts) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        self._add(_ROOT, texts.references | {_ROOT: texts.root})
        self._file = _described(texts.root)
        self._parsers: dict[tuple[int, ...], tuple[Convert, Convert]] = {}
        self._converter = MessageConverter()

    def read(self, body: bytes) -> Any:
        indexes, start = ((0,), 1) if body.startswith(_FIRST_MESSAGE) else _indexes(body)
        if indexes not in self._parsers:
            descriptor = self._pool.FindMessageTypeByName(self._name_at(indexes))
            convert = self._converter.for_record(descriptor)
            self._parsers[indexes] = GetMessageClass(descriptor).FromString, convert
        parse, convert = self._parsers[indexes]
        return convert(parse(body[start:]))

    def _add(self, name: str, texts: Mapping[str, str]) -> None:
        """Adds a file after its imports. Registries leave out Google's and Confluent's own."""
        if name in self._added:
            return
        self._added.add(name)
        file = _described(texts[name]) if name in texts else _built_in(name)
        file.name = name
        for imported in file.dependency:
            self._add(imported, texts)
        self._pool.Add(file)

    def _name_at(self, indexes: tuple[int, ...]) -> str:
        names, messages = [self._file.package], self._file.message_type
        for index in indexes:
            if index < 0:
                raise IndexError(index)
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return ".".join(filter(None, names))


def _indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """The path to the record's message, and where the message starts."""
    schema_id = SchemaId("PROTOBUF")
    stream = schema_id.from_bytes(io.BytesIO(_ID + body[:_INDEX_BYTES]))
    return tuple(schema_id.message_indexes or ()), stream.tell() - len(_ID)


def _built_in(name: str) -> FileDescriptorProto:
    """The default pool knows a file only once its generated module has been imported."""
    if googles := _GOOGLES.fullmatch(name):
        with suppress(ImportError):  # The pool then says which file is missing.
            import_module(f"{googles[1].replace('/', '.')}_pb2")
    return FileDescriptorProto.FromString(
        descriptor_pool.Default().FindFileByName(name).serialized_pb
    )


def _described(text: str) -> FileDescriptorProto:
    if "{" in text:
        raise Failure(
            "The schema registry gives Protobuf schemas only as text. Nothing is lost: "
            "use a registry, or a version of it, that supports format=serialized."
        )
    return FileDescriptorProto.FromString(base64.b64decode(text))
