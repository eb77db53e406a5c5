"""The decoder's fast path: records of a known shape go straight to columns.

A shape becomes a msgspec type that takes only the records whose meaning is plain, and leaves all
others to `Decoder`. What each field is for is not decided here: `Decoder` is shown a record with a
mark in every field, and the marks are looked for in the event that it makes.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from levbag.batch.events import EventBatch
from levbag.batch.refusals import BadEvent
from levbag.codecs.decoder import Decoder
from levbag.codecs.fields import tags_as_text
from levbag_core.encoding import limits
from levbag_core.encoding.table import EXACT_INTEGERS, Table
from levbag_core.encoding.values import Value, as_text, composed

Path = tuple[str | int, ...]  # keys of objects, and places in lists
Fields = dict[Path, set[type]]  # each with the types that its values have had

_SCALAR = str | int | float | bool | None
_NUMBER = Annotated[float, Meta(gt=-EXACT_INTEGERS, lt=EXACT_INTEGERS)] | None
_ID = (
    Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]
    | Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
    | None
)
_LABEL = Annotated[str, Meta(max_length=limits.NAME_LENGTH)] | int | float | bool | None
_WEIGHT = Annotated[float, Meta(ge=-limits.WEIGHT, le=limits.WEIGHT)] | None
_FIRST_MARK = 730_915_000_000  # Marks are numbers in text, as any field may hold those.


class Unsuitable(Exception):
    """The fast path can't read records with these fields, so `Decoder` must."""


def fields_of(
    value: Any, is_whole: Callable[[Path], bool], path: Path = ()
) -> Iterator[tuple[Path, type]]:
    """Where a document's single values are, and their types. A whole field counts as one."""
    if path and is_whole(path):
        yield path, object
    elif isinstance(value, dict | list) and value and len(path) < limits.NESTING:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from fields_of(item, is_whole, (*path, key))
    else:
        yield path, str if type(value) is int and abs(value) >= EXACT_INTEGERS else type(value)
        yield path, type(value)


class Shape:
    """Reads records that have these fields or fewer, in the same objects and lists."""

    def __init__(self, fields: Fields, decoder: Decoder) -> None:
        self._decoder = decoder
        (self._id, self._label, self._weight), features = _uses(fields, decoder)
        if max(map(len, features), default=0) > limits.NAME_LENGTH:
            raise Unsuitable
        self._numbers = {n: p for n, p in features.items() if not fields[p] & {str, bool, object}}
        self._texts = {n: p for n, p in features.items() if n not in self._numbers}
        plain = {p for p in self._texts.values() if fields[p] <= {str, type(None)}}
        self._mixed = [at for at, path in enumerate(self._texts.values()) if path not in plain]
        types: dict[Path | None, Any] = {
            path: Any if object in seen else _SCALAR for path, seen in fields.items()
        }
        types |= dict.fromkeys(self._numbers.values(), _NUMBER)
        types |= dict.fromkeys(plain, str | None)
        types |= {self._id: _ID, self._label: _LABEL, self._weight: _WEIGHT}
        self._attributes: dict[Path, str] = {}
        try:
            self.type = self._struct(_nested({path: types[path] for path in fields}), (), "")
        except ValueError as error:  # msgspec takes no quotes and the like in a field's name.
            raise Unsuitable from error
        # Fetching a nested object once for all of its numbers halves the cost.
        self._columns_by_parent: dict[Path, dict[int, str]] = {}
        for column, path in enumerate(self._numbers.values()):
            name = self._attributes[path].rpartition(".")[2]
            self._columns_by_parent.setdefault(path[:-1], {})[column] = name
        self.from_json = msgspec.json.Decoder(self.type).decode
        self.width = len(features)

    def batch(self, rows: Sequence[Any], ids: Sequence[Any] | None = None) -> EventBatch:
        """`rows` are of our `type`. `ids` are for records that have them elsewhere."""
        numbers = np.empty((len(rows), len(self._numbers)))
        for parent, columns in self._columns_by_parent.items():
            objects = map(attrgetter(self._attributes[parent]), rows) if parent else rows
            values = _values(objects, *columns.values())
            numbers[:, list(columns)] = np.fromiter(values, float).reshape(len(rows), len(columns))
        texts = list(self._values(rows, *self._texts.values()))
        for at in self._mixed:
            texts[at :: len(self._texts)] = map(_as_text, texts[at :: len(self._texts)])
        if markers := self._decoder.markers:
            numbers[np.isin(numbers, markers.numbers)] = np.nan
            missing = {text for text in set(texts) if text in markers}
            texts = [None if text in missing else text for text in texts]
        weights: ArrayLike = 1.0
        if self._weight:
            weights = np.nan_to_num(np.fromiter(self._values(rows, self._weight), float), nan=1.0)
        return EventBatch.of(
            ids or (list(self._values(rows, self._id)) if self._id else [None] * len(rows)),
            labels=self._labels(list(self._values(rows, self._label))) if self._label else None,
            weights=weights,
            features=Table.from_matrices(tuple(self._numbers), numbers, tuple(self._texts), texts),
        )

    def _labels(self, values: list[Value]) -> list[str | None]:
        distinct = set(values)
        if not distinct.isdisjoint((0, 1)) and len({*map(type, values)} - {type(None)}) > 1:
            return list(map(self._decoder.as_label, values))  # A set takes `true` for `1`.
        return list(map({each: self._decoder.as_label(each) for each in distinct}.get, values))

    def _values(self, rows: Sequence[Any], *paths: Path) -> Iterator[Any]:
        return _values(rows, *map(self._attributes.__getitem__, paths)) if paths else iter(())

    def _struct(self, types: dict[Any, Any], path: Path, prefix: str) -> type[msgspec.Struct]:
        """Objects and lists must be there, as a field's use may depend on that. Values needn't."""
        is_list = isinstance(next(iter(types)), int)
        members: list[Any] = []
        for number, (key, kind) in enumerate(types.items()):
            name = f"f{number}"
            self._attributes[*path, key] = prefix + name
            if isinstance(kind, dict):
                members.append((name, self._struct(kind, (*path, key), f"{prefix}{name}.")))
            else:
                members.append((name, kind, None))
        return msgspec.defstruct(
            "Shape",
            members,
            rename=None if is_list else {f"f{number}": key for number, key in enumerate(types)},
            array_like=is_list,
            kw_only=True,
            forbid_unknown_fields=True,
            gc=False,
        )


def _values(structs: Iterable[Any], *attributes: str) -> Iterator[Any]:
    """These attributes of the first struct, then of the second, and so on."""
    values = map(attrgetter(*attributes), structs)
    return values if len(attributes) == 1 else chain.from_iterable(values)


def _uses(fields: Fields, decoder: Decoder) -> tuple[list[Path | None], dict[str, Path]]:
    """Where the id, the label and the weight are, and each feature."""
    if len({".".join(map(str, path)) for path in fields}) < len(fields):
        raise Unsuitable  # Of `{"a.b": 1, "a": {"b": 2}}`, either may stand in for the other.
    parts = {path[:end] for path in fields for end in range(1, len(path) + 1)}
    if len({tuple(composed(str(key)) for key in part) for part in parts}) < len(parts):
        raise Unsuitable  # So may two spellings of one name.
    paths = {str(_FIRST_MARK + number): path for number, path in enumerate(fields)}

    def marks_found(marks: dict[Path, str | None]) -> tuple[list[Any], dict[str, Any]]:
        try:
            event = decoder.from_fields(_document(_nested(marks)))
        except BadEvent as error:
            raise Unsuitable from error
        return [event.id, event.label, as_text(event.weight)], event.features

    roles, features = marks_found({path: mark for mark, path in paths.items()})
    if not paths.keys() >= {*features.values()}:
        raise Unsuitable  # An object has become one value, as tags with the label inside do.
    used = {*roles, *features.values()}
    # Without those, no other field may stand in, as one of two places for the label would.
    spare = marks_found({path: None if mark in used else mark for mark, path in paths.items()})
    names = {str(path[-1]) for mark, path in paths.items() if mark not in used and len(path) == 1}
    if paths.keys() & {*spare[0], *spare[1].values()} or any(
        name.partition(".")[0] in names for name in features
    ):
        raise Unsuitable
    return [paths.get(mark) for mark in roles], {n: paths[mark] for n, mark in features.items()}


def _nested(values: dict[Path, Any]) -> dict[Any, Any]:
    """A list is a dict with numbers for keys."""
    root: dict[Any, Any] = {}
    for path, value in values.items():
        inner = root
        for step, key in enumerate(path, 1):
            is_last = step == len(path)
            if not isinstance(inner, dict) or (is_last and key in inner):
                raise Unsuitable  # It is a single value in some records, and not in others.
            if inner and type(key) is not type(next(iter(inner))):
                raise Unsuitable
            inner = inner.setdefault(key, value if is_last else {})
    return root


def _document(nested: Any) -> Any:
    if not isinstance(nested, dict):
        return nested
    items = {key: _document(value) for key, value in nested.items()}
    return list(items.values()) if 0 in items else items


def _as_text(value: Value | dict[str, Any] | list[Any]) -> str | None:
    if isinstance(value, dict | list):
        try:
            return tags_as_text("", value)
        except BadEvent as error:
            raise Unsuitable from error
    # As text, "0" would lose this number's sign, and "-0.0" would be another category than 0.
    if value == 0 and repr(value) == "-0.0":
        raise Unsuitable
    is_missing = value is None or (type(value) is float and not math.isfinite(value))
    return None if is_missing else as_text(value)
