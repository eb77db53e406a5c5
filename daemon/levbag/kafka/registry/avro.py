"""Avro to JSON, with the values that Kafka Connect's JSON would have for the same row."""

import io
import json
import uuid
from typing import Any, cast

import fastavro
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.common.avro import parse_schema_with_repo
from fastavro.read import LOGICAL_READERS

from levbag.decimals import decimal
from levbag.kafka.registry.avro_bounds import Bounds
from levbag.kafka.registry.client import SchemaTexts

# All that the bytes depend on. The rest only costs time, or has defaults that fastavro refuses.
_LAYOUT = ("type", "name", "namespace", "fields", "items", "values", "symbols", "size", "scale")
_PREFIX = bytes(6)  # The deserializer refuses anything shorter. It is never read.

_OUR_TYPES: dict[str, Any] = {
    "bytes-levbag-decimal": lambda data, schema, _: decimal(data, int(schema.get("scale", 0))),
    "fixed-levbag-decimal": lambda data, schema, _: decimal(data, int(schema.get("scale", 0))),
    "record-levbag-decimal": lambda data, *_: decimal(data["value"], data["scale"]),
    "fixed-levbag-uuid": lambda data, *_: uuid.UUID(bytes=data),
}
LOGICAL_READERS.update(_OUR_TYPES)


class AvroReader:
    """For one schema, and one thread."""

    def __init__(self, texts: SchemaTexts) -> None:
        references = {name: _simplified(text) for name, text in texts.references.items()}
        references |= {_full_name(one): one for one in references.values() if "name" in one}
        root = json.dumps(_simplified(texts.root))
        schema = _without_parse_marks(parse_schema_with_repo(root, references))
        named: dict[str, Any] = {}
        self._bounds = Bounds(fastavro.parse_schema(schema, named), named)
        self._stream = io.BytesIO()
        self._deserialize = AvroDeserializer(
            cast(SchemaRegistryClient, _Fetched(Schema(json.dumps(schema)))),
            conf={"schema.id.deserializer": self._open},
        )

    def to_json(self, body: bytes) -> bytes:
        self._bounds.check(body)
        self._stream = io.BytesIO(body)
        value = self._deserialize(_PREFIX)
        if self._stream.tell() < len(body):
            raise ValueError("bytes are left over, so this is not their schema")
        return msgspec.json.encode(value)  # Bytes become Base64, and NaN null.

    def _open(self, _data: bytes, _context: object, schema_id: Any) -> io.BytesIO:
        schema_id.id = 0
        return self._stream


class _Fetched:
    """The deserializer's registry, so that it never makes a request of its own."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def get_schema(self, *_: object) -> Schema:
        return self._schema

    def config(self) -> dict[str, object]:
        return {}


def _simplified(text: str) -> Any:
    return json.loads(text, object_hook=_simplify)


def _simplify(node: dict[str, Any]) -> dict[str, Any]:
    """Times stay numbers: Python's own end in the year 9999, and databases' `infinity` doesn't."""
    simple = {key: node[key] for key in _LAYOUT if key in node}
    logical = node.get("logicalType")
    if "fields" in node and _full_name(node) == "io.debezium.data.VariableScaleDecimal":
        logical = "decimal"
    if f"{node.get('type')}-levbag-{logical}" in _OUR_TYPES:
        simple["logicalType"] = f"levbag-{logical}"
    return simple


def _full_name(schema: dict[str, Any]) -> str:
    name, namespace = schema.get("name", ""), schema.get("namespace")
    return f"{namespace}.{name}" if namespace and "." not in name else str(name)


def _without_parse_marks(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_parse_marks(branch) for branch in schema]
    if isinstance(schema, dict):
        return {k: _without_parse_marks(v) for k, v in schema.items() if not k.startswith("__")}
    return schema
