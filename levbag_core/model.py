"""A model over arrays: the core's interface to the application and to `Classifier`."""

import json
import threading
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag_core.aggregates.aggregates import warm_up_aggregates
from levbag_core.archive import Damaged, NewerFormat, State
from levbag_core.arrays import Parts, copies
from levbag_core.budget import Budget
from levbag_core.engines import storage
from levbag_core.engines.factory import new_engine
from levbag_core.engines.preprocess import ALL_VALID
from levbag_core.engines.shared import NO_CLASS, ModelCounters, Policy, RowBatch
from levbag_core.engines.votes import RUN_LENGTH
from levbag_core.experts.served import Served
from levbag_core.experts.stack import Stack
from levbag_core.inputs.example import NO_LABEL, column_count
from levbag_core.presets import EXPERTS, PRESETS, TREES, NegativeWeights, Recipe
from levbag_core.settings import Preference, Settings, without_unset
from levbag_core.tokens import Tokens
from levbag_core.word_hashing import hash_words

# Raise this when a record or the meaning of a field changes, and teach `restore` the old one.
LAYOUT_VERSION = 2
_PLAIN_LAYOUT = 1  # No feature has a slot for missing values, so release 0.1 reads them all.

_Saved = TypeVar("_Saved", Settings, Recipe, Budget)


class ModelFull(ValueError):
    """`max_memory` cannot hold a model with more features or classes."""


class Answers(NamedTuple):
    """What a model predicted for each row of a batch."""

    probabilities: NDArray[np.float64]  # [n, n_classes]
    choices: NDArray[np.int32]  # by the class weights and the threshold; -1 with no class


class Model:
    """An online classifier of numbered features and classes.

    Its state is a function of the examples learned, in order: batch cuts, predictions and restores
    change nothing. Threads may share a model; their calls take turns.

    In `rows`, float64[n, n_features], NaN and infinities are missing and categories are codes from
    0 to 65535, in order of first appearance, or `NO_CODE`. In `labels`, int32[n], -1 means predict
    only.
    """

    def __init__(
        self, settings: Settings, reserved_bytes: int = 0, recipe: Recipe | None = None
    ) -> None:
        """`reserved_bytes` is the part of `max_memory` that the caller keeps for itself.

        `recipe` is for building again a model that these settings gave under other defaults.
        """
        recipe = recipe or settings.recipe
        budget = Budget.divide(settings.memory_bytes - reserved_bytes, recipe)
        if not budget.holds(recipe, numbers=1, categories=0, classes=2):
            raise ModelFull(
                f"max_memory: {settings.max_memory} is too little for {recipe.members} members: "
                "raise it, or lower members"
            )
        self._start(settings, recipe, budget)

    def _start(self, settings: Settings, recipe: Recipe, budget: Budget) -> None:
        self.settings = settings
        self._recipe, self._budget = recipe, budget
        self._numbers = self._categories = self._classes = 0
        self._engine = new_engine(settings, recipe, budget)
        self._stack = None
        if recipe.experts is not None:
            self._stack = Stack(self.experts, settings.seed, budget.experts or {})
        self._shared = storage.new_shared(settings, recipe, budget.label_means)
        self._counters = self._shared.counters.view(ModelCounters.dtype)[0]
        self._policy = self._shared.policy.view(Policy.dtype)[0]
        self._lock = threading.Lock()

    @property
    def n_features(self) -> int:
        return self._numbers + self._categories

    @property
    def n_classes(self) -> int:
        return self._classes

    @property
    def learned(self) -> int:
        """Labeled rows so far."""
        return int(self._counters["learned"])

    @property
    def drifts(self) -> int:
        """Members replaced so far."""
        return int(self._counters["drifts"])

    @property
    def recipe(self) -> Recipe:
        """That of its settings when it was built, whatever their defaults are now."""
        return self._recipe

    @property
    def experts(self) -> tuple[str, ...]:
        """Those whose answers are stacked, in the order of `Served`. Empty for the trees alone."""
        return tuple(self._recipe.experts or ())

    @property
    def expert_weights(self) -> dict[str, float]:
        """How much each expert's answer counts. One that is trusted as it stands has 1."""
        return {TREES: 1.0} if self._stack is None else self._stack.weights

    @property
    def experts_without_room(self) -> list[str]:
        """Those that give no answer, as their share of `max_memory` is too little."""
        return [] if self._stack is None else self._stack.without_room

    @property
    def takes_negative_weights(self) -> bool:
        return self._recipe.negative_weights != NegativeWeights.REFUSE

    @property
    def nbytes(self) -> int:
        """Bytes in use, which is also the size of an export."""
        with self._lock:
            return sum(part.nbytes for part in self._arrays().values())

    def has_room(self, numbers: int, categories: int, classes: int) -> bool:
        """Whether so many more features and classes can be added."""
        totals = self._numbers + numbers, self._categories + categories, self._classes + classes
        return self._budget.holds(self._recipe, *totals)

    def require_room(self, numbers: int, categories: int, classes: int) -> None:
        """Raise ModelFull unless so many more features and classes can be added."""
        if not self.has_room(numbers, categories, classes):
            raise ModelFull(
                f"max_memory: {self.settings.max_memory} cannot hold "
                f"{self.n_features + numbers + categories} features and {self._classes + classes} "
                f"classes in {self._recipe.members} members: raise it, or lower members"
            )

    def add_feature(self, categorical: bool) -> int:
        """Add a last column to the rows, and return its index."""
        with self._lock:
            numbers, categories = (0, 1) if categorical else (1, 0)
            self.require_room(numbers, categories, 0)
            self._widen(numbers, categories, 0)
            storage.declare_feature(self._shared, self.n_features - 1, categorical)
            return self.n_features - 1

    def add_class(self) -> int:
        """Add a class, and return its label."""
        with self._lock:
            self.require_room(0, 0, 1)
            self._widen(0, 0, 1)
            self._engine.add_class(self._classes)
            return self._classes - 1

    def prefer(self, label: int, preference: Preference) -> None:
        """Apply what the settings say of a class. It is not exported, so repeat it on a restore."""
        with self._lock:
            self._shared.costs[label] = preference.cost
            if preference.is_positive:
                self._policy["positive"] = label

    def answer(
        self,
        rows: ArrayLike,
        labels: ArrayLike,
        weights: ArrayLike,
        ages: ArrayLike | None = None,
        tokens: Tokens | None = None,
        served: Served | None = None,
    ) -> Answers:
        """Learn the rows in order. Returns what was predicted for each just before it was.

        `ages` says of each labeled row how many labels were learned since it was predicted, and
        `served` what the experts said then. The answers of its late rows mean nothing.
        """
        with self._lock:
            batch = self._run(rows, labels, weights, ages)
            if self._stack is not None:
                tokens = Tokens.none(len(batch.rows)) if tokens is None else tokens
                served = Served.promptly() if served is None else served
                self._widened(self._stack).run(self._shared, batch, tokens, served)
            return Answers(batch.probabilities, batch.choices)

    def test_then_train(
        self, rows: ArrayLike, labels: ArrayLike, weights: ArrayLike, ages: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """The probabilities of `answer`."""
        return self.answer(rows, labels, weights, ages).probabilities

    def learn(self, rows: ArrayLike, labels: ArrayLike, weights: ArrayLike) -> None:
        """Learn the rows in order."""
        self.answer(rows, labels, weights)

    def predict(self, rows: ArrayLike) -> NDArray[np.float64]:
        """The probabilities of each row, as float64[n, n_classes]."""
        return self.answer(*unlabeled(rows)).probabilities

    def member_predictions(self, rows: NDArray[np.float64]) -> NDArray[np.int32]:
        """[n, members]: the class that each member puts first, or -1 where it has no view."""
        chosen = np.full((len(rows), self._recipe.members), NO_CLASS, np.int32)
        with self._lock:
            for start in range(0, len(rows) if self._classes else 0, RUN_LENGTH):
                run = rows[start : start + RUN_LENGTH]
                self._run(*unlabeled(run), None)
                answers = self._engine.latest_answers()[:, :, : len(run)]
                first = np.where(answers.any(axis=1), answers.argmax(axis=1), NO_CLASS)
                chosen[start : start + RUN_LENGTH] = first.T
        return chosen

    def feature_ranking(self) -> NDArray[np.float64]:
        """Each feature's share of what the splits in today's trees gained. All 0 with no split."""
        with self._lock:
            by_column = self._engine.column_gains(column_count(self.n_features))
            gains = storage.by_feature(self._shared, self.n_features, by_column)
        return gains / (float(gains.sum()) or 1.0)

    def export(self) -> State:
        """A copy of the model. Equal histories give equal bytes."""
        with self._lock:
            meta = {
                "layout": LAYOUT_VERSION
                if storage.encodes_missing(self._shared)
                else _PLAIN_LAYOUT,
                "settings": _in_use(asdict(self.settings)),
                "recipe": _in_use(asdict(self._recipe)),
                "budget": _in_use(asdict(self._budget)),
                "numbers": self._numbers,
                "categories": self._categories,
                "classes": self._classes,
            }
            return State(meta, copies(self._arrays()))

    @staticmethod
    def check_readable(meta: dict[str, Any]) -> None:
        """Raise NewerFormat if only a later version can restore the export with this `meta`."""
        if "layout" not in meta:
            raise Damaged("this is not a saved model")
        is_known = meta["settings"]["learner"] in PRESETS
        is_known &= set(meta["recipe"].get("experts") or ()) <= set(EXPERTS)
        if meta["layout"] > LAYOUT_VERSION or not is_known:
            raise NewerFormat("this model was saved by a newer levbag: upgrade to open it")
        _rebuild(Settings, meta["settings"])
        _rebuild(Recipe, meta["recipe"])
        _rebuild(Budget, meta["budget"])

    @classmethod
    def restore(cls, state: State, had: Sequence[str] | None = None) -> "Model":
        """The model that was exported. It keeps its recipe even if its preset has since changed.

        `had` names the experts that the arrays are of, if the recipe has since been given others.
        """
        meta = state.meta
        cls.check_readable(meta)
        model = cls.__new__(cls)
        model._start(
            _rebuild(Settings, meta["settings"]),
            _rebuild(Recipe, meta["recipe"]),
            _rebuild(Budget, meta["budget"]),
        )
        model._widen(meta["numbers"], meta["categories"], meta["classes"])
        names = model.experts if had is None else had
        for name, part in model._parts(with_trees=not names or TREES in names):
            saved = state.arrays.get(name)
            if saved is None or (saved.shape, saved.dtype) != (part.shape, part.dtype):
                raise Damaged(f"the saved model's {name} is missing or has the wrong size")
            part[:] = saved
        if model._stack is not None:
            try:
                model._stack.restore(model._categorical(), model._classes, state.arrays, names)
            except (KeyError, IndexError, ValueError) as error:
                raise Damaged(f"the saved model's experts are incomplete: {error!r}") from error
        return model

    def _arrays(self) -> dict[str, NDArray[Any]]:
        experts = {} if self._stack is None else self._widened(self._stack).arrays()
        return {**dict(self._parts()), **experts}

    def _widened(self, stack: Stack) -> Stack:
        stack.widen(self._categorical(), self._classes)
        return stack

    def _categorical(self) -> NDArray[np.bool_]:
        return storage.categorical(self._shared, self.n_features)

    def _parts(self, with_trees: bool = True) -> Parts:
        yield from storage.parts_in_use(self._shared, self.n_features, self._classes)
        if with_trees:
            yield from self._engine.parts()

    def _widen(self, numbers: int, categories: int, classes: int) -> None:
        self._numbers += numbers
        self._categories += categories
        self._classes += classes
        self._shared = storage.widened(self._shared, self.n_features, self._classes)

    def _run(
        self, rows: ArrayLike, labels: ArrayLike, weights: ArrayLike, ages: ArrayLike | None
    ) -> RowBatch:
        """Through the trees."""
        rows, weights = _plain(rows, np.float64), _plain(weights, np.float64)
        labels = _plain(labels, np.int32)
        count, features = len(labels), self.n_features
        ages = _plain(np.zeros(count) if ages is None else ages, np.int32)
        shapes = rows.shape, labels.shape, weights.shape, ages.shape
        if shapes != ((count, features), (count,), (count,), (count,)):
            raise ValueError(
                f"rows, labels, weights and ages have shapes {shapes}: "
                f"they must be (n, {features}), (n,), (n,) and (n,)"
            )
        answers = np.empty((count, self._classes)), np.empty(count, np.int32)
        batch = RowBatch(rows, labels, weights, ages, *answers)
        bad = self._engine.run(self._shared, batch)
        if bad != ALL_VALID:
            raise ValueError(
                f"row {bad} has label {labels[bad]} and weight {weights[bad]}: a label must be -1 "
                f"or one of the {self._classes} classes, and a weight finite, and negative "
                "only if negative_weights is set"
            )
        return batch


def warm_up(*recipes: Recipe) -> None:
    """Compile the kernels that such models use, or else all, or load them from the cache."""
    warm_up_aggregates()
    settings = Settings(members=1, max_memory="4MiB")
    for recipe in recipes or (Settings(experts="all").recipe, PRESETS["regularized-boosting"]):
        if "network" in (recipe.experts or ()):
            hash_words([], 0)
        model = Model(settings, recipe=replace(recipe, members=1))
        model.add_feature(categorical=False)
        model.learn([[0.0], [1.0]], [model.add_class(), model.add_class()], [1.0, 1.0])


def unlabeled(rows: ArrayLike) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """The rows, labels and weights that ask for predictions only."""
    rows = np.asarray(rows, np.float64)
    return rows, np.full(rows.shape[:1], NO_LABEL, np.int32), np.zeros(rows.shape[:1])


def _plain(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """The one kind of array that the kernels are compiled for."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.behaved else array.copy()


def _in_use(values: dict[str, Any]) -> dict[str, Any]:
    """As JSON values. A model of trees alone keeps the bytes that release 0.1 gave it."""
    return without_unset(json.loads(json.dumps(values)))


def _rebuild(kind: type[_Saved], saved: dict[str, Any]) -> _Saved:
    """Fields added since the model was saved take their defaults."""
    known = {field.name for field in fields(kind)}
    if unknown := [name for name in saved if name not in known and saved[name] is not None]:
        raise NewerFormat(
            f"this model uses {', '.join(unknown)}, from a newer levbag: upgrade to open it"
        )
    return kind(**{name: value for name, value in saved.items() if name in known})
