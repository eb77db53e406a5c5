"""A `Classifier` that finds its columns by name: from a DataFrame, from dicts or from the service.

It runs its learner just as `evaluate` and the service do, and so gives their probabilities.
"""

from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.aggregates import Aggregates, Occurrences
from levbag_core.aggregates.stored import definitions_in
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.spellings import ClassIndex, Matching
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import FeatureType, composed, quoted
from levbag_core.estimator.columns import column_name, guess_type, positions
from levbag_core.estimator.events import EventReader, NamedRows, check_overlap, warn_if_lacking
from levbag_core.estimator.fitted import Fitted, Targets
from levbag_core.estimator.labels import Scalar
from levbag_core.features.computed import Computed
from levbag_core.features.input_rules import StoredInput
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.growth import Limit
from levbag_core.learning.learner import Learner, Steps
from levbag_core.learning.literal import WINDOW, class_name
from levbag_core.model import Answers, ModelFull
from levbag_core.settings import Settings

_AGGREGATES_MEMORY = 256 * 2**20  # at least
_PAST_LIMIT = {
    Limit.CLASSES: f"y would take the model past the limit of {limits.CLASSES} classes",
    Limit.CLASS_NAME: f"y has a label over the limit of {limits.NAME_LENGTH} bytes",
    Limit.FEATURES: f"X would take the model past the limit of {limits.FEATURES} features",
    Limit.MEMORY: "max_memory: it can't hold so many features and classes: raise it, or lower "
    "members",
}


class KnownColumns(msgspec.Struct):
    """The caller's columns so far, and those that the parameters list. Part of the model file."""

    names: list[str]  # in the order in which they came
    has_names: bool
    categorical: list[int | str] | None
    text: list[int | str] | None

    def listed_types(self, names: list[str], must_exist: bool) -> dict[str, FeatureType]:
        """The types that the parameters give to columns with these names."""
        types: dict[str, FeatureType] = {}
        for parameter, listed in ("categorical", self.categorical), ("text", self.text):
            for column in listed or ():
                if isinstance(column, int):
                    column = names[column] if column < len(names) else column_name(column)
                elif must_exist and column not in names:
                    raise ValueError(f"{parameter} lists {quoted(column)}, which is no column of X")
                types[column] = "text" if parameter == "text" else "category"
        return types


class Named(Fitted):
    """The classes of a model from `evaluate` or the service are text, in any spelling of it."""

    def __init__(
        self,
        learner: Learner,
        input: dict[str, Any],
        labels: list[Scalar] | None,
        columns: KnownColumns | None,
        aggregates: Aggregates | None = None,
        waiting: State | None = None,
    ) -> None:
        """The arguments are as in `ModelFile`."""
        super().__init__(learner, learner.classes if labels is None else labels)
        self.has_own_labels = labels is not None
        self._aggregates, self._waiting = aggregates, waiting
        self._reader = EventReader(input, aggregates.layout.definitions if aggregates else ())
        self._columns = columns or self._columns_of_events()
        self.has_names = self._columns.has_names
        self._is_ordered = columns is not None or self.names == positions(len(self.names))
        self._declare(self._reader)

    @classmethod
    def start(cls, settings: Settings, columns: KnownColumns) -> Self:
        learner = Learner(settings, {}, WINDOW)
        if columns.text and "network" not in learner.model.experts:
            raise ValueError("text: only the expert network reads text: use the learner levbag")
        return cls(learner, {"types": {}}, [], columns)

    @classmethod
    def restore(cls, file: ModelFile) -> Self:
        learner = Learner.restore(file.learner, StoredInput.of(file.input).declared)
        columns = msgspec.convert(file.columns, KnownColumns | None)
        aggregates = _restored(file.aggregates) if file.aggregates else None
        return cls(learner, file.input, file.labels, columns, aggregates, file.waiting)

    def export(self) -> ModelFile:
        aggregates = self._aggregates.export() if self._aggregates else None
        file = ModelFile(
            self.learner.export(), self._reader.section, None, aggregates, self._waiting
        )
        if not self.has_own_labels:
            return file
        return file._replace(labels=[*self.classes], columns=msgspec.to_builtins(self._columns))

    @property
    def names(self) -> list[str]:
        return self._columns.names

    @property
    def parameters(self) -> dict[str, Any]:
        return {"categorical": self._columns.categorical, "text": self._columns.text}

    def own_labels(self, given: list[Scalar | None]) -> list[Scalar | None]:
        """Of two ways to write an accent, the first that came stands for both."""
        own: dict[Scalar | None, Scalar] = {}
        first = {composed(label): label for label in self.classes if isinstance(label, str)}
        for label in self._new_classes(given):
            if not self.has_own_labels:
                number = self.learner.encoder.class_of(name := class_name(label))
                own[label] = name if number is None else self.learner.schema.classes[number]
            elif isinstance(label, str):
                own[label] = first.setdefault(composed(label), label)
        return [own.get(label, label) for label in given]

    def learn(self, x: Any, targets: Targets) -> NDArray[np.float64]:
        learner, rows = self.learner, self._reader.rows(x, self.names, self._is_ordered)
        self._check(targets, rows.size)
        warn_if_lacking(rows, self.names)
        found, split = (
            self.own_labels([*targets.announced, *targets.labels]),
            len(targets.announced),
        )
        announced, labels = self._new_classes(found[:split]), found[split:]
        new = self._class_names(self._new_classes(found))
        events = self._admit(rows, [*new.values()])

        for label in announced:
            if learner.encoder.class_of(new[label]) is None:
                learner.add_class(new[label])
        spellings: dict[Any, str | None] = {None: None, **new}
        spellings |= zip(self.classes, learner.schema.classes, strict=False)
        texts = [spellings[label] for label in labels]
        steps = _steps(self._with_history(events, texts), texts, targets.weights)
        probabilities = learner.run(steps).answers.probabilities
        if new:
            self._set_classes([*self.classes, *new] if self.has_own_labels else learner.classes)
            self._prefer_by_spelling()
        return _of_all_classes(probabilities, len(self.classes))

    def predict(self, x: Any) -> Answers:
        learner, rows = self.learner, self._reader.rows(x, self.names, self._is_ordered)
        check_overlap(rows, self.names)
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
            self._declare(reader)
        try:
            events = reader.events(rows, learner.encoder)
            new = learner.encoder.new_features(events.features)
            features = new.in_any_row()
            if (features or classes) and (limit := learner.growth().limit(features, *classes)):
                raise ModelFull(_PAST_LIMIT[limit])
        except ValueError:
            self._declare(self._reader)
            raise
        self._reader, self._columns.names = reader, names
        return events

    def _new_types(self, rows: NamedRows, names: list[str]) -> dict[str, FeatureType]:
        """For the columns that have none yet: the one in the parameters, or else a guess."""
        rules = self._reader.rules
        typed = {*self.learner.feature_types, *rules.declared, *self._reader.computed.fields}
        if not (untyped := [name for name in rows.columns if name not in typed]):
            return {}
        listed, types = self._columns.listed_types(names, must_exist=rows.is_table), {}
        for name in untyped:
            if kind := listed.get(name) or guess_type(name, rows.columns[name], rows.is_table):
                types[name] = kind
        return types

    def _class_names(self, labels: list[Scalar]) -> dict[Scalar, str]:
        """The learner takes "A" and "a" for one class, so a caller's second one gets a number."""
        names = {label: class_name(label) for label in labels}
        if labels and self.has_own_labels:
            taken = ClassIndex(self.learner.schema.classes)
            for label in labels:
                while taken.find(names[label]) is not None:
                    names[label] += f" ({len(taken)})"
                taken.add(names[label])
        return names

    def _declare(self, reader: EventReader) -> None:
        """As in Python, `True` is 1, so a column of booleans may come as either."""
        self.learner.declare(reader.rules.declared)
        self.learner.match(Matching.BOOLEANS)
        self._prefer_by_spelling()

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

    def _columns_of_events(self) -> KnownColumns:
        """The fields that a model from `evaluate` or the service reads."""
        computed, types = self._reader.computed, self.learner.feature_types
        raw = {name: kind for name, kind in types.items() if not computed.is_computed(name)}
        names = sorted({*raw, *computed.fields})
        if {*names} == {*positions(len(names))}:  # It was fitted on an array, and then imported.
            names = positions(len(names))
        categorical: list[int | str] = [name for name in raw if raw[name] == "category"]
        text: list[int | str] = [name for name in raw if raw[name] == "text"]
        return KnownColumns(names, True, categorical or None, text or None)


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
