"""Records as confluent-kafka's own serializers write them, and the service's way to read them."""

import json
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent
from levbag.cli.wiring import build_registry
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.config.loading import validate_config
from levbag.kafka.reader import Record
from levbag.runtime.registry_input import RegistryInput

Write = Callable[[Any], Any]

FORMATS = ["avro", "protobuf", "json-schema"]
_TYPES = {
    "avro": {float: "double", int: "long", str: "string"},
    "protobuf": {float: "TYPE_DOUBLE", int: "TYPE_INT64", str: "TYPE_STRING"},
    "json-schema": {float: "number", int: "integer", str: "string"},
}


def avro_record(name: str, /, **types: Any) -> dict[str, Any]:
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


class Protos:
    """Message classes from descriptors in text format, which needs no compiler."""

    def __init__(self, *files: str) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        for text in files:
            file = text_format.Parse(text, FileDescriptorProto())
            for name in file.dependency:
                self._import(name)
            self._pool.Add(file)

    def _import(self, name: str) -> None:
        if name.startswith(("google/", "confluent/")):
            built_in = descriptor_pool.Default().FindFileByName(name)
            for imported in built_in.dependencies:
                self._import(imported.name)
            self._pool.AddSerializedFile(built_in.serialized_pb)

    def __getitem__(self, name: str) -> Any:
        return GetMessageClass(self._pool.FindMessageTypeByName(name))


class Writers:
    """Each method gives a function from a value to its bytes. `headers` is a list to add to."""

    def __init__(self, registry: Any, topic: str = "events") -> None:
        credentials = {"basic.auth.user.info": registry.user_info} if registry.user_info else {}
        self.client = SchemaRegistryClient({"url": registry.url, **credentials})
        self._topic = topic

    def avro(self, schema: Any, **options: Any) -> Write:
        schema = json.dumps(schema) if isinstance(schema, dict | list | str) else schema
        return self._writer(lambda conf: AvroSerializer(self.client, schema, conf=conf), **options)

    def protobuf(self, message: Any, **options: Any) -> Write:
        return self._writer(lambda conf: ProtobufSerializer(message, self.client, conf), **options)

    def json_schema(self, schema: Any, **options: Any) -> Write:
        text = json.dumps(schema)
        return self._writer(lambda conf: JSONSerializer(text, self.client, conf=conf), **options)

    def like(self, format: str, row: dict[str, Any], **options: Any) -> Write:
        """For flat rows with the fields and types of this one. Any value may be None."""
        types = {name: _TYPES[format][type(value)] for name, value in row.items()}
        if format == "avro":
            unions = {name: ["null", kind] for name, kind in types.items()}
            return self.avro(avro_record("Row", **unions), **options)
        if format == "json-schema":
            properties = {name: {"type": ["null", kind]} for name, kind in types.items()}
            return self.json_schema({"title": "Row", "properties": properties}, **options)
        fields = " ".join(
            f'field {{name: "{name}" number: {number} type: {kind} label: LABEL_OPTIONAL}}'
            for number, (name, kind) in enumerate(types.items(), start=1)
        )
        message = Protos(f'name: "row.proto" message_type {{name: "Row" {fields}}}')["Row"]
        write = self.protobuf(message, **options)
        return lambda row: write(message(**row))

    def _writer(self, serializer_for: Write, field: str = "value", headers: Any = None) -> Write:
        conf: dict[str, Any] = {"subject.name.strategy.type": "TOPIC"}
        if headers is not None:
            conf["schema.id.serializer"] = header_schema_id_serializer
        serialize, context = serializer_for(conf), SerializationContext(self._topic, field, headers)
        return lambda value: serialize(value, context)


def registry_input(url: Any, format: str, **input: Any) -> RegistryInput:
    """For the topics `events` and `more`. It asks the registry once."""
    config = validate_config(
        {
            "name": "formats",
            "kafka": {"bootstrap.servers": "127.0.0.1:1"},
            "topics": {"events": ["events", "more"]},
            "input": {"format": format, "schema_registry": url, **input},
        }
    )
    registry = build_registry(config)
    assert registry is not None
    return RegistryInput(config, registry, lambda request: request())


def reader(url: Any, format: str, **input: Any) -> Callable[..., Event]:
    """A function from a record of `events` or `more` to its event."""
    deserialize = registry_input(url, format, **input).deserialize
    decode = Decoder(InputConfig(**input)).decode

    def read(
        value: bytes, key: bytes | None = None, headers: Any = None, topic: str = "events"
    ) -> Event:
        (payload,), (key,) = deserialize([Record(topic, 0, 0, -1, key, value, headers)])
        if isinstance(payload, BadEvent):
            raise payload
        return decode(payload, key)

    return read
