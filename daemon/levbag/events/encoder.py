"""Named values to the model's columns and class numbers."""

import math

import msgspec

from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.fields import check_name
from levbag.config.schema import InputConfig
from levbag_core.encoding import limits
from levbag_core.encoding.schema import Column, Schema
from levbag_core.encoding.values import (
    FeatureType,
    Value,
    as_number,
    class_key,
    infer_type,
    is_missing,
    quoted,
)
from levbag_core.encoding.vocabulary import Categories, vocabulary_key


class Encoded(msgspec.Struct, gc=False):
    row: list[float]  # NaN where the value is missing or has no code
    new_features: dict[str, FeatureType]
    new_categories: list[tuple[int, str]]  # column and key


class Encoder:
    """`encode` changes nothing. The schema grows only by the `add_` methods, for learned events."""

    def __init__(self, config: InputConfig, schema: Schema) -> None:
        self.schema = schema
        self._declared = config.declared
        self._blank: list[float] = []
        self._numbers: dict[str, int] = {}
        self._categories: dict[str, tuple[int, dict[str, int]]] = {}
        self._class_by_name = {name: index for index, name in enumerate(schema.classes)}
        self._class_by_key = {class_key(name): index for name, index in self._class_by_name.items()}
        for column in schema.columns:
            if column.name and self._declared.get(column.name, column.type) != column.type:
                column.name = None
            self._index(column)

    def encode(self, features: dict[str, Value], strict: bool, labeled: bool) -> Encoded:
        """A value that doesn't fit its feature raises `BadEvent` if `strict`, else is missing."""
        row = self._blank.copy()
        encoded = Encoded(row, {}, [])
        numbers, categories = self._numbers, self._categories
        # The two usual cases are settled here, as this loop is most of the cost of an event.
        for name, value in features.items():
            if name in numbers:
                if type(value) is float or (type(value) is int and -1e300 < value < 1e300):
                    row[numbers[name]] = value
                    continue
            elif name in categories:
                index, codes = categories[name]
                key = str(value) if type(value) is int else value
                if key in codes:
                    row[index] = codes[key]
                    continue
            elif not labeled and (type(value) is float or name not in self._declared):
                continue  # It can neither be refused nor become a feature.
            self._encode_value(encoded, name, value, strict)
        return encoded

    def _encode_value(self, encoded: Encoded, name: str, value: Value, strict: bool) -> None:
        if is_missing(value):
            return
        if name in self._categories:
            index, codes = self._categories[name]
            if (key := vocabulary_key(value)) in codes:
                encoded.row[index] = codes[key]
            else:
                encoded.new_categories.append((index, key))
        elif name in self._numbers:
            encoded.row[self._numbers[name]] = _number(name, value, strict)
        elif kind := self._declared.get(name) or infer_type(value):
            check_name(name)
            if kind == "category" or not math.isnan(_number(name, value, strict)):
                encoded.new_features[name] = kind

    def class_of(self, label: str) -> int | None:
        index = self._class_by_name.get(label)
        return self._class_by_key.get(class_key(label)) if index is None else index

    def check_class(self, label: str) -> None:
        if len(self.schema.classes) >= limits.CLASSES:
            raise BadEvent(
                Reason.TOO_MANY_CLASSES,
                f"the label would take the model past the limit of {limits.CLASSES} classes: "
                "check that input.label names a class and not a quantity",
            )
        if len(msgspec.json.encode(label)) > limits.NAME_LENGTH:
            raise BadEvent(
                Reason.BAD_LABEL,
                f"the label is over the limit of {limits.NAME_LENGTH} bytes: "
                "check that input.label names a class and not free text",
            )

    def add_class(self, label: str) -> int:
        index = len(self.schema.classes)
        self.schema.classes.append(label)
        self._class_by_name[label] = self._class_by_key[class_key(label)] = index
        return index

    def add_feature(self, name: str, kind: FeatureType) -> None:
        column = Column(name, Categories() if kind == "category" else None)
        self.schema.columns.append(column)
        self._index(column)

    def add_categories(self, new_categories: list[tuple[int, str]]) -> None:
        # By column, so that the order of an event's keys can't decide who gets the last room.
        for index, key in sorted(new_categories):
            categories = self.schema.columns[index].categories
            assert categories is not None
            self.schema.vocabulary.notice(index, categories, key)

    def _index(self, column: Column) -> None:
        index = len(self._blank)
        self._blank.append(math.nan)
        if column.name is None:
            return
        if column.categories is None:
            self._numbers[column.name] = index
        else:
            self._categories[column.name] = (index, column.categories.codes)


def _number(name: str, value: Value, strict: bool) -> float:
    number = as_number(value)
    if number is None and strict:
        raise BadEvent(
            Reason.WRONG_TYPE,
            f"field {quoted(name)} is a number, but this value is not: declare it as a category "
            "in input.types, add the value to input.missing, or set input.wrong_type to missing",
        )
    return math.nan if number is None else number
