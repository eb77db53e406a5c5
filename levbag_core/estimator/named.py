"""A `Classifier` that finds its columns by name: from a DataFrame, from dicts or from the service.

It runs its learner just as `evaluate` and the service do, and so gives their probabilities.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.aggregates import Aggregates, Occurrences
from levbag_core.aggregates.stored import definitions_in
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import FeatureType, class_key, quoted
from levbag_core.estimator.columns import column_name, guess_type, positions
from levbag_core.estimator.events import EventReader, NamedRows, check_overlap
from levbag_core.estimator.fitted import Fitted, Targets
from levbag_core.estimator.labels import Scalar
from levbag_core.features.computed import Computed
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.growth import Limit
from levbag_core.learning.learner import Learner, Steps
from levbag_core.learning.literal import WINDOW, class_name
from levbag_core.model import Answers, ModelFull
from levbag_core.settings import Settings

Listed = dict[str, list[int | str] | None]  # `categorical` and `text`
_KINDS: dict[str, FeatureType] = {"categorical": "category", "text": "text"}
_AGGREGATES_MEMORY = 256 * 2**20  # at least
_PAST_LIMIT = {
    Limit.CLASSES: f"y would take the model past the limit of {limits.CLASSES} classes",
    Limit.CLASS_NAME: f"y has a label over the limit of {limits.NAME_LENGTH} bytes",
    Limit.FEATURES: f"X would take the model past the limit of {limits.FEATURES} features",
    Limit.MEMORY: "max_memory: it can't hold so many features and classes: raise it, or lower "
    "members",
}


class Named(Fitted):
    """The classes of a model from `evaluate` or the service are text, in any spelling of it."""

    def __init__(self, learner: Learner, file: ModelFile) -> None:
        """`file` has all but the learner."""
        super().__init__(learner, learner.classes if file.labels is None else file.labels)
        self._has_own_labels, self._waiting = file.labels is not None, file.waiting
        self._aggregates = _restored(file.aggregates) if file.aggregates else None
        definitions = self._aggregates.layout.definitions if self._aggregates else ()
        self._reader = EventReader(file.input, definitions)
        self._columns = file.columns or self._columns_of_events()
        self.has_names = self._columns["has_names"]
        self._is_ordered = file.columns is not None or self.names == positions(len(self.names))
        self._prefer_by_spelling()

    @classmethod
    def start(cls, settings: Settings, listed: Listed, has_names: bool) -> Self:
        learner = Learner(settings, {}, WINDOW)
        if listed["text"] and "network" not in learner.model.experts:
            raise ValueError("text: only the expert network reads text: use the learner levbag")
        columns = {"names": [], "has_names": has_names, **listed}
        return cls(learner, ModelFile(State({}, {}), {"types": {}}, [], columns=columns))

    @classmethod
    def restore(cls, file: ModelFile) -> Self:
        return cls(Learner.restore(file.learner, EventReader(file.input).rules.declared), file)

    def export(self) -> ModelFile:
        labels = list(self.classes) if self._has_own_labels else None
        columns = self._columns if self._has_own_labels else None
        parts = self._aggregates.export() if self._aggregates else None, self._waiting
        return ModelFile(self.learner.export(), self._reader.section, labels, *parts, columns)

    @property
    def names(self) -> list[str]:
        return list(self._columns["names"])

    @property
    def parameters(self) -> dict[str, Any]:
        return {key: self._columns[key] for key in _KINDS}

    def own_label(self, label: Scalar | None) -> Scalar | None:
        if self._has_own_labels or label is None:
            return label
        number = self.learner.encoder.class_of(class_name(label))
        return class_name(label) if number is None else self.learner.schema.classes[number]

    def learn(self, x: Any, targets: Targets) -> NDArray[np.float64]:
        learner, rows = self.learner, self._reader.rows(x, self.names, self._is_ordered)
        self._check(targets, rows.size)
        check_overlap(rows, self.names, must_share=False)
        announced = self._new_classes(map(self.own_label, targets.announced))
        labels = list(map(self.own_label, targets.labels))
        new = self._class_names(self._new_classes([*announced, *labels]))
        events = self._admit(rows, [*new.values()])

        for label in announced:
            if learner.encoder.class_of(new[label]) is None:
                learner.add_class(new[label])
        spellings: dict[Any, str | None] = {None: None, **new}
        spellings |= zip(self.classes, learner.schema.classes, strict=False)
        texts = [spellings[label] for label in labels]
        steps = _steps(self._with_history(events, texts), texts, targets.weights)
        found = learner.run(steps).answers.probabilities
        if new:
            self._set_classes([*self.classes, *new] if self._has_own_labels else learner.classes)
            self._prefer_by_spelling()
        return _of_all_classes(found, len(self.classes))

    def predict(self, x: Any) -> Answers:
        learner, rows = self.learner, self._reader.rows(x, self.names, self._is_ordered)
        check_overlap(rows, self.names, must_share=True)
        known = {name: rows.columns[name] for name in self.names if name in rows.columns}
        events = self._reader.events(rows._replace(columns=known), learner.encoder)
        table = events.features
        if self._aggregates is not None:
            table = table.with_numbers(self._aggregates.read(events.aggregate_inputs))
        answers = learner.predict(table)
        if learner.flagger is None:
            return answers
        choices = learner.flagger.decide(learner.classes, answers, range(rows.size), counts=False)
        return answers._replace(choices=choices)

    def importances(self) -> NDArray[np.float64]:
        shares = dict.fromkeys(self.names, 0.0)
        for name, share in self.learner.ranking().items():
            shares[self._reader.computed.source_of(name) or name] += share
        return np.array([*shares.values()])

    def _admit(self, rows: NamedRows, classes: list[str]) -> Computed:
        """Takes on the new columns. Raises `ValueError`, and changes nothing, unless all fit."""
        learner, reader = self.learner, self._reader
        names = list(dict.fromkeys([*self.names, *rows.columns]))
        if types := self._new_types(rows, names):
            reader = reader.with_types(types)
            learner.declare(reader.rules.declared)
        try:
            events = reader.events(rows, learner.encoder)
            new = learner.encoder.new_features(events.features)
            features = new.in_any_row()
            if (features or classes) and (limit := learner.growth().limit(features, *classes)):
                raise ModelFull(_PAST_LIMIT[limit])
        except ValueError:
            learner.declare(self._reader.rules.declared)
            raise
        self._reader, self._columns = reader, self._columns | {"names": names}
        return events

    def _new_types(self, rows: NamedRows, names: list[str]) -> dict[str, FeatureType]:
        """For the columns that have none yet: the one in the parameters, or else a guess."""
        rules = self._reader.rules
        typed = {*self.learner.feature_types, *rules.declared, *self._reader.computed.fields}
        if not (untyped := [name for name in rows.columns if name not in typed]):
            return {}
        listed = {}
        for key, kind in _KINDS.items():
            for column in self._columns[key] or ():
                is_position = isinstance(column, int)
                name = names[column] if is_position and column < len(names) else column_name(column)
                if rows.is_table and not is_position and name not in names:
                    raise ValueError(f"{key} lists {quoted(name)}, which is no column of X")
                listed[name] = kind
        found = (
            (n, listed.get(n) or guess_type(n, rows.columns[n], rows.is_table)) for n in untyped
        )
        return {name: kind for name, kind in found if kind}

    def _class_names(self, labels: list[Scalar]) -> dict[Scalar, str]:
        """The learner takes "A" and "a" for one class, so a caller's second one gets a number."""
        names = {label: class_name(label) for label in labels}
        taken = set(map(class_key, self.learner.schema.classes)) if labels else set()
        for label in labels if self._has_own_labels else ():
            while class_key(names[label]) in taken:
                names[label] += f" ({len(taken)})"
            taken.add(class_key(names[label]))
        return names

    def _prefer_by_spelling(self) -> None:
        """`class_weights` and `positive_class` tell such classes apart too."""
        model = self.learner.model
        if list(map(class_name, self.classes)) != self.learner.schema.classes:
            for label, number in self.classes.items():
                model.prefer(number, model.settings.preference(label))

    def _with_history(self, events: Computed, labels: list[str | None]) -> Table:
        """Each event reads its keys' aggregates and then counts in them, followed by its label."""
        if self._aggregates is None:
            return events.features
        rows = np.repeat(np.arange(len(labels)), [1 + (label is not None) for label in labels])
        is_label = np.diff(rows, prepend=-1) == 0
        occurred = np.where(is_label, np.array(labels, np.object_)[rows], np.array(None))
        occurrences = Occurrences(events.aggregate_inputs.take(rows), occurred)
        history = self._aggregates.run(occurrences, np.ones(len(rows), np.bool_))
        return events.features.with_numbers(history)

    def _columns_of_events(self) -> dict[str, Any]:
        """The fields that a model from `evaluate` or the service reads."""
        computed, types = self._reader.computed, self.learner.feature_types
        raw = {name: kind for name, kind in types.items() if not computed.is_computed(name)}
        names = sorted({*raw, *computed.fields})
        if {*names} == {*positions(len(names))}:  # It was fitted on an array, and then imported.
            names = positions(len(names))
        listed = {key: [n for n in raw if raw[n] == kind] or None for key, kind in _KINDS.items()}
        return {"names": names, "has_names": True, **listed}


def _restored(state: State) -> Aggregates:
    """With room for as many keys again."""
    size = sum(array.nbytes for array in state.arrays.values())
    return Aggregates(definitions_in(state), max(_AGGREGATES_MEMORY, 2 * size), state)


def _steps(table: Table, labels: list[str | None], weights: NDArray[np.float64]) -> Steps:
    rows = np.arange(len(labels))
    return Steps(table, labels, weights, rows, rows.astype(np.object_))


def _of_all_classes(found: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """A class has 0 before its first row, and all are equally likely before any has come."""
    probabilities = np.zeros((len(found), classes))
    probabilities[:, : found.shape[1]] = np.nan_to_num(found)
    probabilities[~probabilities.any(axis=1)] = 1 / max(classes, 1)
    return probabilities
