"""The encoder, the model and its score, fed one event at a time and run in batches."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.events.encoder import Encoded, Encoder
from levbag.events.queue import Queue
from levbag.events.reasons import Explained
from levbag.events.stored import Parts, Tally, vocabulary_bytes
from levbag.models.comparison import spelling
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.schema import SAMPLE_EVERY, Schema
from levbag_core.encoding.values import FeatureType, class_key, quoted
from levbag_core.encoding.vocabulary import Vocabulary
from levbag_core.evaluation.quality import Quality
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model
from levbag_core.settings import Settings

MEMORY_LIMIT = "its max_memory"
_MOST_QUEUED_VALUES = 1 << 18
_BURST = 64  # new features in one event
_BURST_MEMORY = 1000  # examples within which a second burst bears out the first


class Learner:
    """Events are encoded as they come and queued; the queue is cut wherever the schema grows.

    So a later event never affects an earlier one, and where `flush` is called doesn't matter.
    """

    def __init__(self, settings: Settings, input: InputConfig, window: int | None = None) -> None:
        reserved = vocabulary_bytes(settings)
        try:
            model = Model(settings, reserved)
        except ValueError as error:
            raise BadUsage(f"model.{error}") from error
        self._assemble(model, input, Schema(Vocabulary(reserved)), Quality(window), Tally())

    def _assemble(
        self, model: Model, input: InputConfig, schema: Schema, quality: Quality, tally: Tally
    ) -> None:
        self._model = model
        self._encoder = Encoder(input, schema)
        self._strict = input.wrong_type == "dead-letter"
        self._queue = Queue()
        self.input = input
        self.on_scored: Callable[[list[Event]], None] | None = None  # given each run, in order
        self.schema = schema
        self.quality = quality
        self.tally = tally
        self.reasons = 0  # how many to give with each prediction
        # With `learned`, a count of labels that runs on when one model takes over from another.
        self.earlier = 0
        self.model_seconds = 0.0
        self.featureless = 0  # predictions made with no known feature, since this object was made
        for label in range(len(schema.classes)):
            self._prefer(label)

    def serve(self, event: Event) -> None:
        """Queues a prediction, then the learning of the event's label if it has one.

        Raises `BadEvent` and changes nothing if the event can't be taken whole.
        """
        if event.weight < 0 and not self._model.takes_negative_weights:
            raise BadEvent(
                Reason.BAD_WEIGHT,
                "the weight is negative: mend it, or set model.negative_weights to ignore or pair",
            )
        encoded = self._encoder.encode(event.features, self._strict, event.label is not None)
        if event.label is None:
            self._enqueue(event, encoded, NO_LABEL, serve=True)
            return
        label = self._encoder.class_of(event.label)
        if label is not None and not encoded.new_features:
            self._enqueue(event, encoded, label, serve=True)
            return
        self._check_room(encoded.new_features, None if label is not None else event.label)
        self._enqueue(event, encoded, NO_LABEL, serve=True)
        self.learn(event)

    def learn(self, event: Event, score: bool = True) -> None:
        """Queues the learning of a labeled event that was served earlier, and scores that answer.

        What no longer fits the schema is missing. Raises `BadEvent`, changing nothing, only if the
        label can't become a class.
        """
        assert event.label is not None
        encoded = self._encoder.encode(event.features, strict=False, labeled=True)
        label = self._encoder.class_of(event.label)
        if label is None:
            self._check_room({}, event.label)
            self._model.add_class()
            label = self._encoder.add_class(event.label)
            self._prefer(label)
        if encoded.new_features and self._add_features(encoded.new_features):
            encoded = self._encoder.encode(event.features, strict=False, labeled=True)
        self._enqueue(event, encoded, label, serve=False, score=score)

    def check_label(self, label: str) -> None:
        """Raises `BadEvent` if `label` could not be learned now."""
        if self._encoder.class_of(label) is None:
            self._check_room({}, label)

    def limit_against(self, other: "Learner") -> str | None:
        """The limit that the features and classes that only `other` has would pass here, if any."""
        own = self.feature_types
        kinds = [kind for name, kind in other.feature_types.items() if name not in own]
        classes = sum(self._encoder.class_of(name) is None for name in other.classes)
        if len(self.schema.columns) + len(kinds) > limits.FEATURES:
            return f"the limit of {limits.FEATURES} features"
        if len(self.schema.classes) + classes > limits.CLASSES:
            return f"the limit of {limits.CLASSES} classes"
        fits = self._model.has_room(kinds.count("number"), kinds.count("category"), classes)
        return None if fits else MEMORY_LIMIT

    def flush(self) -> None:
        """Runs the queue through the model, and sets `served` on the events that asked for it."""
        queue, self._queue = self._queue, Queue()
        if not queue.labels:
            return
        rows, ages = queue.rows(self._model.n_features), queue.ages(self.earlier)
        labels, weights = np.array(queue.labels, np.int32), np.array(queue.weights, np.float64)
        if not self._model.takes_negative_weights:  # An earlier model may have let one wait.
            weights = weights.clip(min=0)
        started = time.perf_counter()
        batch, explained = (rows, labels, weights, ages), None
        if self.reasons and queue.to_serve:
            wanted = [row for row, _, _ in queue.to_serve]
            explained = Explained(self._model, batch, wanted, self.reasons)
        answers = explained.answers if explained else self._model.answer(*batch)
        self.model_seconds += time.perf_counter() - started
        if queue.to_serve:
            queue.serve(answers, self.schema.classes, self.earlier)
            if explained:
                queue.give_reasons(explained.effects, self.schema.columns)
            if self.schema.classes:
                self.featureless += queue.count_featureless(rows)
        if queue.to_score:
            self._score(queue.to_score)
            if self.on_scored is not None:
                self.on_scored([event for event, _ in queue.to_score])

    def start_window(self, window: int | None) -> None:
        """Forgets the scores so far."""
        self.flush()
        positive, self.quality = self.quality.positive, Quality(window)
        self.quality.positive = positive

    def member_predictions(self, events: list[Event]) -> NDArray[np.int32]:
        """[events, members]: the class that each member puts first, or -1. It changes nothing."""
        self.flush()
        rows = [self._encoder.encode(event.features, False, False).row for event in events]
        table = np.array(rows, np.float64).reshape(len(events), self._model.n_features)
        return self._model.member_predictions(table)

    def ranking(self) -> dict[str, float]:
        """By feature, highest first, its share of the splits' gain. It visits every node."""
        self.flush()
        return self.schema.ranked(self._model.feature_ranking().tolist())

    def warnings(self) -> list[str]:
        """What a user should look at."""
        settings, warnings = self.settings, self.schema.warnings()
        named = {
            "class_weights": list(settings.class_weights or {}),
            "positive_class": [settings.positive_class] if settings.positive_class else [],
        }
        for key, names in named.items() if len(self.schema.classes) > 1 else ():
            warnings += [
                f"No label has been {quoted(name)} yet, which model.{key} names: check its spelling"
                for name in names
                if self._encoder.class_of(name) is None
            ]
        return warnings

    def _prefer(self, label: int) -> None:
        preference = self.settings.preference(self.schema.classes[label], class_key)
        self._model.prefer(label, preference)
        if preference.is_positive:
            self.quality.positive = label

    def _enqueue(
        self, event: Event, encoded: Encoded, label: int, serve: bool, score: bool = True
    ) -> None:
        queue = self._queue
        (queue.to_serve if serve else queue.late).append(
            (len(queue.labels), event, self.tally.learned)
        )
        queue.values += encoded.row
        queue.labels.append(label)
        queue.weights.append(event.weight)
        if label != NO_LABEL:
            if score:
                queue.to_score.append((event, label))
            self.tally.learned += 1
            if self.tally.learned % SAMPLE_EVERY == 0:
                self.schema.sample(encoded.row)
            if encoded.new_categories:
                self._encoder.add_categories(encoded.new_categories)
        if len(queue.values) > _MOST_QUEUED_VALUES:
            self.flush()

    def _check_room(self, features: dict[str, FeatureType], new_class: str | None) -> None:
        self.flush()
        if new_class is not None:
            self._encoder.check_class(new_class)
        if len(self.schema.columns) + len(features) > limits.FEATURES:
            raise BadEvent(
                Reason.TOO_MANY_FEATURES,
                f"the event would take the model past the limit of {limits.FEATURES} features: "
                "list those to use in input.features, or leave some out with input.ignore",
            )
        numbers = sum(kind == "number" for kind in features.values())
        if not self._model.has_room(numbers, len(features) - numbers, int(new_class is not None)):
            raise BadEvent(
                Reason.MODEL_FULL,
                "the event's new features or class don't fit the model, as each tree, and the list "
                "of features and classes, must fit its own fixed share of memory: raise "
                "model.max_memory, or lower model.members",
            )

    def _add_features(self, features: dict[str, FeatureType]) -> bool:
        if len(features) > _BURST and self._is_stray_burst():
            return False
        try:
            self._check_room(features, None)
        except BadEvent:
            return False
        for name, kind in sorted(features.items()):
            self._model.add_feature(kind == "category")
            self._encoder.add_feature(name, kind)
        return True

    def _is_stray_burst(self) -> bool:
        """A column costs time for good, so a settled model wants many new ones borne out."""
        learned, before = self.tally.learned, self.schema.last_burst
        self.schema.last_burst = learned
        return learned - before > _BURST_MEMORY

    def _score(self, to_score: list[tuple[Event, int]]) -> None:
        """Scores what was served, by class name: it may be an earlier model's answer."""
        classes, class_of = self.schema.classes, self._encoder.class_of
        truth, predicted, truth_probability = [], [], []
        for event, label in to_score:
            served = event.served
            assert served is not None
            answer = None if served.prediction is None else class_of(served.prediction)
            truth.append(label)
            predicted.append(NO_LABEL if answer is None else answer)
            truth_probability.append(served.probabilities.get(spelling(served, classes[label]), 0))
        truths, answers = np.array(truth, np.int32), np.array(predicted, np.int32)
        self.quality.update(truths, answers, np.array(truth_probability, np.float64))
        self.tally.evaluated += len(truth)
        self.tally.correct += int((truths == answers).sum())

    @property
    def classes(self) -> list[str]:
        return list(self.schema.classes)

    @property
    def feature_types(self) -> dict[str, FeatureType]:
        return self.schema.feature_types

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def learned(self) -> int:
        return self.tally.learned

    @property
    def drifts(self) -> int:
        return self._model.drifts

    @property
    def nbytes(self) -> int:
        return self._model.nbytes + self.schema.vocabulary.nbytes

    def export(self) -> State:
        """A copy of all that has been learned. Equal histories give equal bytes."""
        self.flush()
        return Parts(self._model.export(), self.quality.export(), self.schema, self.tally).whole()

    @classmethod
    def restore(cls, state: State, input: InputConfig) -> "Learner":
        model, quality, schema, tally = Parts.of(state)
        learner = cls.__new__(cls)
        learner._assemble(Model.restore(model), input, schema, Quality.restore(quality), tally)
        return learner
