"""Finding fields in a nested object, and flattening the rest into named features."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import msgspec

from levbag.batch.refusals import BadEvent, Reason
from levbag.config.input import InputConfig
from levbag_core.encoding import limits
from levbag_core.encoding.spellings import FeatureNames
from levbag_core.encoding.values import Value, quoted
from levbag_core.features.input_rules import with_parents

_PLAIN = frozenset({float, int, str, bool, type(None)})


def take(fields: dict[str, Any], path: str) -> Any:
    """Removes and returns the value at a dotted path, or None. A key may itself hold dots."""
    if path in fields:
        return fields.pop(path)
    dot = path.find(".")
    while dot >= 0:
        inner = fields.get(path[:dot])
        if isinstance(inner, dict) and (value := take(inner, path[dot + 1 :])) is not None:
            return value
        dot = path.find(".", dot + 1)
    return None


def find(within: Any, path: str) -> Any:
    """The value at a dotted path, which stays there, or None. A number indexes a list."""
    if isinstance(within, list):
        head, has_rest, rest = path.partition(".")
        item = within[int(head)] if head.isdecimal() and int(head) < len(within) else None
        return find(item, rest) if has_rest else item
    if not isinstance(within, dict):
        return None
    if path in within:
        return within[path]
    dot = path.find(".")
    while dot >= 0:
        if (value := find(within.get(path[:dot]), path[dot + 1 :])) is not None:
            return value
        dot = path.find(".", dot + 1)
    return None


def peek(within: Any, path: str) -> Value:
    """As `find`, but an object or a list counts as none."""
    return None if isinstance(found := find(within, path), dict | list) else found


def respelled(value: Any, names: FeatureNames, depth: int = 0) -> Any:
    """A copy, with the accents in its keys written as in `names`, which are the config's."""
    if depth > limits.NESTING or type(value) in _PLAIN:
        return value
    if isinstance(value, list):
        return [respelled(item, names, depth + 1) for item in value]
    keys = {key: ours for key, ours in names.respellings(value).items() if ours not in value}
    return {keys.get(key, key): respelled(item, names, depth + 1) for key, item in value.items()}


class Flattener:
    """Picks an object's features: `{"a": {"b": [7]}}` has the feature `a.b.0`."""

    def __init__(self, config: InputConfig, kept: Collection[str] = ()) -> None:
        """The fields in `kept` are picked whatever the config says."""
        only, ignore = config.features and config.declared, config.ignored
        self._types = config.declared
        self._is_strict = config.wrong_type == "dead-letter"
        self._kept = frozenset(kept)
        self._ignore = frozenset(ignore) - (on_the_way := with_parents(kept))
        self._only = None if only is None else frozenset(only) - frozenset(ignore) | {*kept}
        # Of an ignored object, only what leads to a kept field is wanted.
        within = tuple(f"{name}." for name in on_the_way.intersection(ignore))
        self._wanted: Callable[[str], bool] = lambda name: (
            name in on_the_way or not (name in self._ignore or name.startswith(within))
        )
        if self._only is not None:
            self._wanted = with_parents(self._only).__contains__
        self._ignored_parents = on_the_way.intersection(ignore).difference(kept)

    def flatten(self, fields: dict[str, Any]) -> dict[str, Value]:
        """May change `fields`, and may return it."""
        for name in self._ignore:
            fields.pop(name, None)
        for name in self._ignored_parents:
            if not isinstance(fields.get(name), dict | list):
                fields.pop(name, None)
        if _PLAIN.issuperset(map(type, fields.values())) and (
            self._only is None or self._only.issuperset(fields)
        ):
            _check_count(fields)
            return fields
        features: dict[str, Value] = {}
        self._collect(features, "", fields.items(), depth=1)
        return features

    def _collect(
        self, features: dict[str, Value], prefix: str, items: Iterable[tuple[Any, Any]], depth: int
    ) -> None:
        for key, value in items:
            name = f"{prefix}{key}"
            if not self._wanted(name):
                continue
            if isinstance(value, dict | list) and self._types.get(name) in ("text", "tags"):
                value = self._as_one_value(name, value)
            if isinstance(value, dict | list):
                _check_nesting(name, depth)
                if value and name in self._kept:
                    raise BadEvent(
                        Reason.WRONG_TYPE,
                        f"field {quoted(name)} is an object or a list, and a time or an aggregate "
                        "needs a single value: name the field inside it, with a dot",
                    )
                inner = value.items() if isinstance(value, dict) else enumerate(value)
                self._collect(features, f"{name}.", inner, depth + 1)
            elif name in features:
                raise BadEvent(
                    Reason.BAD_FIELD_NAME,
                    f"field {quoted(name)} is given both nested and with a dot: send it once",
                )
            elif self._only is None or name in self._only:
                features[name] = value
                _check_count(features)

    def _as_one_value(self, name: str, value: dict[str, Any] | list[Any]) -> str | None:
        if self._types[name] == "tags":
            return tags_as_text(name, value)
        if value and self._is_strict:
            raise BadEvent(
                Reason.WRONG_TYPE,
                f"field {quoted(name)} is text, but this value is an object or a list: name the "
                "field inside it, with a dot, or declare it as tags in input.types",
            )
        return None


def tags_as_text(name: str, value: dict[str, Any] | list[Any]) -> str | None:
    """A table holds tags as JSON. The pipeline checks them, as it does those of a CSV cell."""
    try:
        return msgspec.json.encode(value).decode() if value else None
    except RecursionError:
        raise _too_deep(name) from None


def name_too_long(name: str) -> BadEvent:
    return BadEvent(
        Reason.BAD_FIELD_NAME,
        f"the name of field {quoted(name)} is over the limit of {limits.NAME_LENGTH} "
        "characters: shorten it, or list the fields to use in input.features",
    )


def _check_nesting(name: str, depth: int) -> None:
    if len(name) > limits.NAME_LENGTH:
        raise name_too_long(name)
    if depth >= limits.NESTING:
        raise _too_deep(name)


def _too_deep(name: str) -> BadEvent:
    return BadEvent(
        Reason.TOO_DEEP,
        f"field {quoted(name)} nests deeper than the limit of {limits.NESTING} levels: "
        "add it to input.ignore",
    )


def _check_count(features: dict[str, Value]) -> None:
    if len(features) > limits.FEATURES:
        raise BadEvent(
            Reason.TOO_MANY_FEATURES,
            f"the event has more than the limit of {limits.FEATURES} features: "
            "list those to use in input.features, or leave some out with input.ignore",
        )
