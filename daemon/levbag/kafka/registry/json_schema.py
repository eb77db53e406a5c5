"""JSON Schema records. They are JSON already, but Kafka Connect writes their decimals in Base64."""

import json
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any
from urllib.parse import unquote

import msgspec

from levbag.decimals import CONNECT_DECIMAL, VARIABLE_DECIMAL, base64_decimal
from levbag.kafka.registry.client import SchemaTexts
from levbag.kafka.registry.plain import plain
from levbag_core.encoding import limits

_DEEPEST = limits.NESTING + 2  # with an envelope around the row
_Node = tuple[dict[str, Any], Any]  # a part of a schema, and the document that it is in


def json_schema_reader(texts: SchemaTexts) -> Callable[[bytes], Any]:
    """A function from a record's bytes to its plain value, or to JSON that needs no change."""
    every = texts.root + "".join(texts.references.values())
    if CONNECT_DECIMAL not in every and VARIABLE_DECIMAL not in every:
        return bytes
    root = json.loads(texts.root)
    references = {name: json.loads(text) for name, text in texts.references.items()}
    schema = _Schema([(root, root)], references)

    def read(body: bytes) -> Any:
        try:
            document = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return body  # The decoder says what is wrong with it.
        return schema.with_numbers(document, 0)

    return read


class _Schema:
    """All that a schema says of one place in a record, through its unions and references.

    The places inside it are looked up on first use, as a schema may refer to itself.
    """

    def __init__(self, nodes: list[tuple[Any, Any]], references: dict[str, Any]) -> None:
        self._references = references
        self._nodes = list(self._alternatives(nodes))
        names = [(node.get("title") or node.get("connect.name"), node) for node, _ in self._nodes]
        parameters = (n.get("connect.parameters", {}) for t, n in names if t == CONNECT_DECIMAL)
        self._scale = next((each.get("scale", 0) for each in parameters), None)
        self._has_own_scale = any(name == VARIABLE_DECIMAL for name, _ in names)
        self._named = {name for node, _ in self._nodes for name in node.get("properties", ())}
        self._inner: dict[tuple[str, str | None], _Schema] = {}

    def with_numbers(self, value: Any, depth: int) -> Any:
        if type(value) is str and self._scale is not None:
            return plain(base64_decimal(value, self._scale))
        if not self._nodes or depth > _DEEPEST:
            return value
        if type(value) is list:
            items = self._within("items")
            return [items.with_numbers(item, depth + 1) for item in value]
        if type(value) is not dict:
            return value
        if self._has_own_scale:
            return plain(base64_decimal(value["value"], value["scale"]))
        return {key: self._of(key).with_numbers(item, depth + 1) for key, item in value.items()}

    def _of(self, field: str) -> "_Schema":
        is_named = field in self._named
        return (
            self._within("properties", field) if is_named else self._within("additionalProperties")
        )

    def _within(self, keyword: str, field: str | None = None) -> "_Schema":
        if (keyword, field) not in self._inner:
            found = [(node[keyword], root) for node, root in self._nodes if keyword in node]
            if field is not None:
                found = [(fields.get(field), root) for fields, root in found]
            self._inner[keyword, field] = _Schema(found, self._references)
        return self._inner[keyword, field]

    def _alternatives(self, nodes: list[tuple[Any, Any]]) -> Iterator[_Node]:
        seen = set()
        while nodes:
            node, root = nodes.pop()
            if type(node) is not dict or id(node) in seen:
                continue
            seen.add(id(node))
            yield node, root
            nodes += [
                (one, root) for key in ("oneOf", "anyOf", "allOf") for one in node.get(key, ())
            ]
            if type(reference := node.get("$ref")) is str:
                name, _, pointer = reference.partition("#")
                root = self._references.get(name) if name else root
                nodes.append((reduce(_step, pointer.split("/")[1:], root), root))


def _step(node: Any, token: str) -> Any:
    """One step of a JSON Pointer. None if it leads nowhere."""
    key = unquote(token).replace("~1", "/").replace("~0", "~")
    if type(node) is list:
        node = {str(at): item for at, item in enumerate(node)}
    return node.get(key) if type(node) is dict else None
