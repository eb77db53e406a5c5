"""Decides which new features and classes a learner takes on, before it changes anything."""

from enum import Enum, auto
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding import limits
from levbag_core.encoding.encoder import Encoder
from levbag_core.encoding.spellings import ClassIndex, Matching
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import FeatureType, composed
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model

_BURST = 64  # new features in one event
_BURST_MEMORY = 1000  # examples within which a second burst bears out the first
_NEW_CLASS = -2


class Limit(Enum):
    """What keeps a model from taking a new feature or class."""

    CLASSES = auto()
    CLASS_NAME = auto()
    FEATURES = auto()
    MEMORY = auto()


class Addition(NamedTuple):
    """What the schema gains just before one row is learned."""

    row: int
    label: str | None
    features: dict[str, FeatureType]


class Growth:
    """The schema as it would be after some more rows. The real one is left as it is."""

    def __init__(self, model: Model, encoder: Encoder, learned: int) -> None:
        self._model, self._encoder, self._learned = model, encoder, learned
        self._features: dict[str, FeatureType] = {}  # by `_name_key`
        self._name_key = str if encoder.matching == Matching.EXACT else composed
        self._classes = ClassIndex()
        self.additions: list[Addition] = []
        self.last_burst = encoder.schema.last_burst
        self.lacked_room = 0  # rows that are learned without their new features

    def limit(self, features: dict[str, FeatureType], *labels: str) -> Limit | None:
        """What these new features and classes would run into, if anything."""
        classes = len(self._classes) + len(labels)
        kinds = [*self._features.values(), *features.values()]
        if labels and self._model.n_classes + classes > limits.CLASSES:
            return Limit.CLASSES
        if any(len(msgspec.json.encode(label)) > limits.NAME_LENGTH for label in labels):
            return Limit.CLASS_NAME
        if self._model.n_features + len(kinds) > limits.FEATURES:
            return Limit.FEATURES
        fits = self._model.has_room(kinds.count("number"), kinds.count("category"), classes)
        return None if fits else Limit.MEMORY

    def follow(self, table: Table, labels: list[str | None]) -> NDArray[np.int32]:
        """Notes what learning these rows adds. Returns their classes, or NO_LABEL if no room."""
        numbers = {label: self._number(label) for label in set(labels)}
        classes = np.fromiter(map(numbers.__getitem__, labels), np.int32, len(labels))
        if numbers.keys() <= {None}:
            return classes
        new = self._encoder.new_features(table)
        may_add = (classes == _NEW_CLASS) | (new.rows & (classes != NO_LABEL))
        for row in may_add.nonzero()[0].tolist():
            label = labels[row]
            assert label is not None
            is_new = self._number(label) == _NEW_CLASS
            if is_new and self.limit({}, label):
                classes[row] = NO_LABEL
                continue
            if is_new:
                self._classes.add(label)
            classes[row] = self._number(label)
            features = self._admitted(new.in_row(row), classes[:row])
            if is_new or features:
                self.additions.append(Addition(row, label if is_new else None, features))
        return classes

    def _number(self, label: str | None) -> int:
        if label is None:
            return NO_LABEL
        if (known := self._encoder.class_of(label)) is not None:
            return known
        added = self._classes.find(label, self._encoder.matching)
        return _NEW_CLASS if added is None else self._model.n_classes + added

    def _admitted(
        self, features: dict[str, FeatureType], before: NDArray[np.int32]
    ) -> dict[str, FeatureType]:
        """A row's new features come all or none. `before` has the classes of the earlier rows."""
        names = {self._name_key(name): name for name in sorted(features)}
        features = {
            name: features[name]
            for key, name in names.items()
            if key not in self._features and len(name) <= limits.NAME_LENGTH
        }
        if not features or (len(features) > _BURST and self._is_stray_burst(before)):
            return {}
        if self.limit(features):
            self.lacked_room += 1
            return {}
        self._features |= {self._name_key(name): kind for name, kind in features.items()}
        return features

    def _is_stray_burst(self, before: NDArray[np.int32]) -> bool:
        """A column costs time for good, so a settled model wants many new ones borne out."""
        learned = self._learned + int(np.count_nonzero(before != NO_LABEL))
        previous, self.last_burst = self.last_burst, learned
        return learned - previous > _BURST_MEMORY
