"""A model, its encoder and its scores, run over tables of named values."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from levbag_core.archive import State
from levbag_core.encoding.encoder import Encoder
from levbag_core.encoding.schema import SAMPLE_EVERY, Schema
from levbag_core.encoding.spellings import Matching
from levbag_core.encoding.table import MOST_CELLS, Mask, Rows, Table
from levbag_core.encoding.values import FeatureType, quoted
from levbag_core.encoding.vocabulary import Vocabulary
from levbag_core.evaluation.quality import Quality
from levbag_core.experts.served import Served
from levbag_core.inputs.example import NO_LABEL
from levbag_core.learning.explain import Decide, Explained
from levbag_core.learning.flagger import Flagger
from levbag_core.learning.growth import Addition, Growth, Limit
from levbag_core.learning.predictions import NO_CHOICE, Predictions
from levbag_core.learning.stored import Parts, Tally, vocabulary_bytes
from levbag_core.model import Answers, Model, unlabeled
from levbag_core.presets import Recipe
from levbag_core.settings import Settings

STORED = -1  # in `Steps.answered_at`


class Steps(NamedTuple):
    """What a learner is to do, in order. A step predicts its row, learns it, or does both."""

    features: Table
    labels: list[str | None]  # None: don't learn
    weights: NDArray[np.float64]
    # The step that predicts each row: itself, an earlier one, or STORED if that was done before.
    answered_at: Rows
    keys: NDArray[np.object_] | None = None  # `flag_rate` needs them, to tell equal scores apart

    @property
    def predicts(self) -> Mask:
        return np.asarray(self.answered_at == np.arange(len(self.labels)))


class Outcome(NamedTuple):
    """What came of each step."""

    answers: Predictions  # for a step that only learns, the answer that its row had been given
    classes: NDArray[np.int32]  # the class that was learned, or NO_LABEL
    ages: NDArray[np.int32]  # labels learned between the answer and the step


class Learner:
    """Predicts and learns rows of named values, and scores each label against its row's answer.

    Its state depends only on the rows learned and their order, not on how they are cut into runs.
    Under `flag_rate` it also has a `Flagger`, which follows the answers that were served.
    It refuses nothing: a value of the wrong type is missing, and what has no room is left out.
    """

    def __init__(
        self,
        settings: Settings,
        declared: Mapping[str, FeatureType],
        window: int | None = None,
        is_literal: bool = False,
        recipe: Recipe | None = None,
    ) -> None:
        """`window` is how many of the latest labels the quality figures cover; None for all.

        `Schema` says what `is_literal` changes, and `Model` what `recipe` does.
        """
        reserved = 0 if is_literal else vocabulary_bytes(settings)
        schema = Schema(Vocabulary(reserved), is_literal=is_literal or UNSET)
        model = Model(settings, reserved, recipe)
        self._assemble(model, declared, schema, Quality(window), Tally())

    def _assemble(
        self,
        model: Model,
        declared: Mapping[str, FeatureType],
        schema: Schema,
        quality: Quality,
        tally: Tally,
        flagger: State | None = None,
    ) -> None:
        self._model = model
        self.flagger: Flagger | None = None
        if model.settings.flag_rate is not None:
            weighs_classes = model.recipe.calibrate or bool(model.experts)
            self.flagger = Flagger(model.settings, weighs_classes, flagger)
        self.schema = schema
        self.declare(declared)
        self.quality = quality
        self.tally = tally
        # With `learned`, a count of labels that runs on when one model takes over from another.
        self.earlier = 0
        self.model_seconds = 0.0
        self.on_model_call: Callable[[], None] | None = None  # just before compiled code runs
        self.featureless = 0  # predictions made with no known feature, since this object was made
        self.match(self.encoder.matching)

    def match(self, matching: Matching) -> None:
        """Sets which spellings count as one from now on. It is not exported."""
        self.encoder.matching = matching
        for label in range(len(self.schema.classes)):
            self._prefer(label)

    def run(
        self,
        steps: Steps,
        stored: Predictions | None = None,
        reasons: int = 0,
        default_ages: NDArray[np.int32] | None = None,
    ) -> Outcome:
        """Predicts and learns the steps in order, and scores each label against its answer.

        `stored` has a row for each step, and is read where `answered_at` is STORED.
        A row that this learner never answered is learned at its default age, and is not scored.
        """
        growth, count = self.growth(), len(steps.labels)
        classes = growth.follow(steps.features, steps.labels)
        is_learned = classes != NO_LABEL
        learned = self.learned + np.cumsum(is_learned) - is_learned  # before each step
        is_stored = steps.answered_at == STORED
        ages = learned - learned[steps.answered_at]
        if stored is not None:
            # The count is lost with a lost model, and may then go back.
            since = np.abs(learned + self.earlier - stored.learned - stored.earlier)
            since = np.where(stored.is_given, since, 0 if default_ages is None else default_ages)
            ages = np.where(is_stored, since, ages)
        ages = np.minimum(ages, 2**31 - 1).astype(np.int32)

        known = len(self.schema.classes)
        served = self._served(steps, stored, growth.additions)
        answers = self._answer(steps, classes, ages, served, growth.additions, reasons)
        answers = self._with_experts(answers, served)
        self.schema.last_burst = growth.last_burst
        self.tally.lacked_room += growth.lacked_room
        if stored is not None:
            places = np.where(is_stored, np.arange(count) + count, steps.answered_at)
            answers = Predictions.concatenate([answers, stored]).take(places)
        elif not steps.predicts.all():
            answers = answers.take(steps.answered_at)
        self._score(answers, classes, known)
        return Outcome(answers, classes, ages)

    def answer(self, steps: Steps, reasons: int = 0) -> Predictions:
        """Predicts at most `most_rows` steps. Unlike `run`, it moves no threshold.

        Under `flag_rate` it marks the answers, for the flagger to count later.
        """
        count, shape = len(steps.labels), (len(self._model.experts), len(self.schema.classes))
        slots, is_late = np.arange(count), np.zeros(count, np.bool_)
        served = Served(np.full((count + 1, *shape), np.nan, np.float32), slots, is_late)
        labels, ages = np.full(count, NO_LABEL, np.int32), np.zeros(count, np.int32)
        decide = partial(self._decide, steps, slice(None), ~is_late, False)
        rows = steps.features, labels, steps.weights, ages
        answers = self._with_experts(self._run_model(*rows, served, reasons, decide), served)
        if self.flagger is not None:
            answers = replace(answers, counted=np.full(count, self.flagger.progress.events))
        return answers

    def run_unscored(
        self, table: Table, classes: NDArray[np.int32], weights: NDArray[np.float64]
    ) -> Answers:
        """Predicts and then learns each row, for a caller that adds features and classes itself."""
        has_label = classes != NO_LABEL
        rows, cells = self.encoder.encode(table, has_label & (weights > 0))
        answers = self._model.answer(rows, classes, weights, tokens=cells.tokens())
        self.tally.learned += int(np.count_nonzero(has_label))
        return answers

    def predict(self, table: Table) -> Answers:
        """Answers each row, and changes nothing."""
        rows, cells = self.encoder.encode(table, np.zeros(len(table), np.bool_))
        return self._model.answer(*unlabeled(rows), tokens=cells.tokens())

    def add_class(self, label: str) -> None:
        self.encoder.add_class(label)
        self._prefer(self._model.add_class())

    def add_feature(self, name: str, kind: FeatureType) -> None:
        if kind in ("number", "category"):
            self._model.add_feature(kind == "category")
        self.encoder.add_feature(name, kind)

    def declare(self, declared: Mapping[str, FeatureType]) -> None:
        """Gives features their types. One that has another type so far starts afresh."""
        self.encoder = Encoder(declared, self.schema, "network" in self._model.experts)

    def growth(self) -> Growth:
        """A dry run of the schema: which new features and classes would fit, or be added."""
        return Growth(self._model, self.encoder, self.learned)

    @property
    def most_rows(self) -> int:
        """How many to run at once, so that neither rows nor probabilities outgrow a table."""
        model = self._model
        answers = model.n_classes * (2 + len(model.experts)) // 2  # An expert's are half as wide.
        return MOST_CELLS // max(model.n_features, answers, 1)

    def _served(
        self, steps: Steps, stored: Predictions | None, additions: list[Addition]
    ) -> Served:
        """A slot for each step, with the stored answers, and a last one that nothing reads."""
        count, experts = len(steps.labels), self._model.experts
        classes = self.classes + [one.label for one in additions if one.label is not None]
        answers = np.full((count + 1, len(experts), len(classes)), np.nan, np.float32)
        is_stored = steps.answered_at == STORED
        if experts and stored is not None:
            # Those of a model that this one replaced, as in a rollback, say nothing of its experts.
            is_own = is_stored & (stored.earlier == self.earlier)
            answers[:count][is_own] = stored.experts_answers(experts, classes)[is_own]
        slots = np.where(is_stored, np.arange(count), steps.answered_at)
        return Served(answers, slots, ~steps.predicts)

    def _answer(
        self,
        steps: Steps,
        classes: NDArray[np.int32],
        ages: NDArray[np.int32],
        served: Served,
        additions: list[Addition],
        reasons: int,
    ) -> Predictions:
        """Cuts the steps where the schema grows. That row is predicted before, learned after."""
        parts, start, predicts = [], 0, steps.predicts

        def run(rows: slice, labels: NDArray[np.int32], predicts: Mask) -> Predictions:
            table, weights = steps.features.take(rows), steps.weights[rows]
            own = Served(served.answers, served.slots[rows], ~predicts)
            decide = partial(self._decide, steps, rows, predicts, True)
            return self._run_model(table, labels, weights, ages[rows], own, reasons, decide)

        def run_until(end: int) -> None:
            for first in range(start, end, self.most_rows):
                rows = slice(first, min(first + self.most_rows, end))
                parts.append(run(rows, classes[rows], predicts[rows]))

        for addition in additions:
            run_until(addition.row)
            row, start = slice(addition.row, addition.row + 1), addition.row + 1
            parts.append(run(row, np.array([NO_LABEL], np.int32), predicts[row]))
            self._add(addition)
            run(row, classes[row], np.array([False]))
        run_until(len(classes))
        return Predictions.concatenate(parts or [Predictions.blank(0)])

    def _with_experts(self, answers: Predictions, served: Served) -> Predictions:
        """With the experts' own answers, which must wait beside them for the labels."""
        if experts := self._model.experts:
            by_expert = served.answers[:-1, :, : len(answers.classes)]
            answers = replace(answers, experts=experts, by_expert=by_expert)
        return answers

    def _decide(
        self,
        steps: Steps,
        rows: slice,
        predicts: Mask,
        counts: bool,
        answers: Answers,
        span: slice,
        final: bool,
    ) -> NDArray[np.int32]:
        """The classes of a `span` within those `rows` of the steps.

        If it `counts`, the `final` answers move the threshold.
        """
        if self.flagger is None or not (asked := predicts[span]).any():
            return answers.choices
        assert steps.keys is not None
        own = Answers(answers.probabilities[asked], answers.choices[asked])
        keys, choices = steps.keys[rows][span][asked].tolist(), answers.choices.copy()
        choices[asked] = self.flagger.decide(self.classes, own, keys, counts and final)
        return choices

    def _run_model(
        self,
        table: Table,
        labels: NDArray[np.int32],
        weights: NDArray[np.float64],
        ages: NDArray[np.int32],
        served: Served,
        reasons: int,
        decide: Decide,
    ) -> Predictions:
        is_learned, predicts = labels != NO_LABEL, ~served.is_late
        rows, cells = self.encoder.encode(table, is_learned)
        if not self.takes_negative_weights:  # An earlier model may have let one wait.
            weights = weights.clip(min=0)
        if (notify := self.on_model_call) is not None:
            notify()
        started, effects = time.perf_counter(), None
        if reasons and predicts.any():
            batch = rows, labels, weights, ages
            explained = Explained(self._model, batch, cells, served, reasons, decide)
            answers, effects = explained.answers, explained.named(self.schema.columns)
        else:
            answers = self._model.answer(rows, labels, weights, ages, cells.tokens(), served)
            answers = Answers(answers.probabilities, decide(answers, slice(None), True))
        self.model_seconds += time.perf_counter() - started

        learned = self.learned + is_learned.cumsum()  # after each row
        if gained := int(np.count_nonzero(is_learned)):
            for row in rows[is_learned & (learned % SAMPLE_EVERY == 0)].tolist():
                self.schema.sample(row)
            self.tally.learned += gained
        if self.schema.classes and not (has_value := np.isfinite(rows).any(axis=1)).all():
            has_value |= cells.has_terms(len(rows))
            self.featureless += int(np.count_nonzero(predicts & ~has_value))
        earlier = np.full(len(rows), self.earlier)
        return Predictions(tuple(self.classes), *answers, learned - is_learned, earlier, effects)

    def _add(self, addition: Addition) -> None:
        if addition.label is not None:
            self.add_class(addition.label)
        for name, kind in addition.features.items():
            self.add_feature(name, kind)

    def _prefer(self, label: int) -> None:
        classes = self.schema.classes

        def own_spelling(name: str) -> str:
            number = None if self.schema.is_literal else self.encoder.class_of(name)
            return name if number is None else classes[number]

        preference = self.settings.preference(classes[label], own_spelling)
        self._model.prefer(label, preference)
        if preference.is_positive:
            self.quality.positive = label

    def _score(self, answers: Predictions, classes: NDArray[np.int32], known: int) -> None:
        """`known` is how many classes there were before these steps."""
        scored = ((classes != NO_LABEL) & answers.is_given).nonzero()[0]
        if not len(scored):
            return
        truths = classes[scored]
        answers = replace(answers, reasons=None).take(scored)
        choices, probabilities = answers.against(self.schema.classes, truths)
        # An earlier model may have chosen a class that this one met only later.
        choices[choices > np.maximum.accumulate(classes)[scored].clip(min=known - 1)] = NO_CHOICE
        self.quality.update(truths, choices, probabilities)
        self.tally.evaluated += len(truths)
        self.tally.correct += int(np.count_nonzero(truths == choices))

    def limit_against(self, other: "Learner") -> Limit | None:
        """The limit that the features and classes that only `other` has would pass here, if any."""
        own = self.feature_types
        features = {name: kind for name, kind in other.feature_types.items() if name not in own}
        classes = [name for name in other.classes if self.encoder.class_of(name) is None]
        return self.growth().limit(features, *classes)

    def start_window(self, window: int | None) -> None:
        """Forgets the scores so far."""
        positive, self.quality = self.quality.positive, Quality(window)
        self.quality.positive = positive

    def member_predictions(self, table: Table) -> NDArray[np.int32]:
        """[rows, members]: the class that each member puts first, or -1. It changes nothing."""
        rows = self.encoder.encode(table, np.zeros(len(table), np.bool_)).rows
        return self._model.member_predictions(rows)

    def ranking(self) -> dict[str, float]:
        """By feature, highest first, its share of the splits' gain. It visits every node."""
        return self.schema.ranked(self._model.feature_ranking().tolist())

    def positive_class(self) -> str | None:
        """The class that `threshold` is for: the one that is named, or else the rarest."""
        classes, named = self.schema.classes, self.settings.positive_class
        if named is not None:
            return named if self.quality.positive is None else classes[self.quality.positive]
        if len(classes) < 2:
            return None
        if self.flagger is not None and (followed := self.flagger.column(classes)) is not None:
            return classes[followed]
        blank = np.full((1, self._model.n_features), np.nan)  # answered with the classes' shares
        shares = self._model.answer(*unlabeled(blank)).probabilities[0]
        return classes[-1 - int(shares[::-1].argmin())]

    def warnings(self, is_computed: Callable[[str], bool] = lambda _: False) -> list[str]:
        """What a user should look at. A computed feature, such as a count, may well keep rising."""
        settings, warnings = self.settings, self.encoder.warnings(is_computed)
        named = {
            "class_weights": list(settings.class_weights or {}),
            "positive_class": [settings.positive_class] if settings.positive_class else [],
        }
        for key, names in named.items() if len(self.schema.classes) > 1 else ():
            warnings += [
                f"No label has been {quoted(name)} yet, which model.{key} names: check its spelling"
                for name in names
                if self.encoder.class_of(name) is None
            ]
        if self.tally.lacked_room:
            warnings.append(
                "Events with late labels were learned without their new features, which the model "
                "has no room for: raise model.max_memory, lower model.members, or list fewer "
                "fields in input.features"
            )
        warnings += [
            f"The expert {name} gives no answer, as it has no room for the model's features and "
            "classes: raise model.max_memory, or leave it out of model.experts"
            for name in self._model.experts_without_room
        ]
        return warnings

    @property
    def model(self) -> Model:
        return self._model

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
    def threshold(self) -> float | None:
        """The one in force, whether it is set or follows the scores."""
        return self.settings.threshold if self.flagger is None else self.flagger.threshold

    @property
    def takes_negative_weights(self) -> bool:
        return self._model.takes_negative_weights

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
        flagger = self.flagger.export() if self.flagger else None
        model, quality = self._model.export(), self.quality.export()
        return Parts(model, quality, self.schema, self.tally, flagger).whole()

    @classmethod
    def restore(cls, state: State, declared: Mapping[str, FeatureType]) -> "Learner":
        parts, learner = Parts.of(state), cls.__new__(cls)
        model, quality = Model.restore(parts.model), Quality.restore(parts.quality)
        learner._assemble(model, declared, parts.schema, quality, parts.tally, parts.flagger)
        return learner
