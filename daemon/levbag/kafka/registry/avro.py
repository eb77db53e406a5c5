"""Avro schemas, reduced to what reading a record needs."""

import json
from collections.abc import Callable
from typing import Any

import fastavro
from confluent_kafka.schema_registry.common.avro import parse_schema_with_repo

from levbag.decimals import CONNECT_DECIMAL
from levbag.kafka.registry.avro_values import AvroDecoder
from levbag.kafka.registry.client import SchemaTexts
from levbag.kafka.registry.plain import plain

# All that the bytes depend on. The rest only costs time, or has defaults that fastavro refuses.
_LAYOUT = ("type", "name", "namespace", "fields", "items", "values", "symbols", "size", "scale")


def avro_reader(texts: SchemaTexts) -> Callable[[bytes], Any]:
    """A function from a record's bytes to its plain value, for one thread."""
    references = {name: _simplified(text) for name, text in texts.references.items()}
    references |= {_full_name(one): one for one in references.values() if "name" in one}
    root = json.dumps(_simplified(texts.root))
    named: dict[str, Any] = {}
    schema = fastavro.parse_schema(parse_schema_with_repo(root, references), named)
    if (schema["type"] if isinstance(schema, dict) else schema) == "bytes":
        return plain  # Serializers write it with no length.
    return AvroDecoder(schema, named).decode


def _simplified(text: str) -> Any:
    return json.loads(text, object_hook=_simplify)


def _simplify(node: dict[str, Any]) -> Any:
    """The logical type is renamed, as fastavro refuses decimals that producers do write."""
    layout = {key: node[key] for key in _LAYOUT if key in node}
    if node.get("connect.name") == CONNECT_DECIMAL:  # Some converters add no logical type.
        return node.get("connect.parameters", {}) | layout | {"logical": "decimal"}
    return layout | {"logical": node.get("logicalType")}


def _full_name(schema: dict[str, Any]) -> str:
    name, namespace = schema.get("name", ""), schema.get("namespace")
    return f"{namespace}.{name}" if namespace and "." not in name else str(name)
