"""A model's settings: the config's `model:` section and the parameters of `Classifier`."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, NamedTuple

from levbag_core.presets import EXPERTS, PRESETS, TREES, Criterion, Loss, NegativeWeights, Recipe

_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
SMALLEST_MEMORY = 64 * 1024
_LARGEST_MEMORY = 2**40
MAX_CUTS = 64

# The inclusive range of each numeric setting.
RANGES: dict[str, tuple[float, float]] = {
    "members": (1, 1000),
    "seed": (0, 2**63 - 1),
    "threads": (1, 256),
    "threshold": (1e-9, 1.0),
    "flag_rate": (1e-4, 0.5),
    "flag_window": (100, 10**9),
    "class_weights": (1e-6, 1e6),
    "poisson_mean": (0.01, 100.0),
    "drift_confidence": (1e-30, 0.5),
    "grace_period": (1.0, 1e9),
    "split_confidence": (1e-30, 0.5),
    "tie_threshold": (0.0, 1.0),
    "max_depth": (0, 1000),
    "max_leaves": (1, 2**30),
    "min_gain": (0.0, 1e30),
    "min_leaf_weight": (0.0, 1e30),
    "cuts": (1, MAX_CUTS),
    "learning_rate": (1e-4, 2.0),
    "l2_penalty": (0.0, 1e30),
}

_ENUMS: dict[str, type[IntEnum]] = {
    "criterion": Criterion,
    "loss": Loss,
    "negative_weights": NegativeWeights,
}
# The words that each of these settings takes.
CHOICES = {name: [choice.name.lower() for choice in enum] for name, enum in _ENUMS.items()}

# The learners of the settings that only some have a use for.
_HOEFFDING = [name for name, preset in PRESETS.items() if not preset.fits_gradients]
_USERS = {
    "experts": ["levbag"],
    "criterion": _HOEFFDING,
    "tie_threshold": _HOEFFDING,
    "poisson_mean": _HOEFFDING,
    "learning_rate": ["adaboost", "gradient-boosting", "regularized-boosting"],
    "l2_penalty": ["regularized-boosting"],
    "loss": ["regularized-boosting"],
}


def parse_size(text: int | str) -> int:
    """Read a number of bytes: `512MiB` and `512Mi` count in 1024s, `2GB` and `2G` in 1000s."""
    match = _SIZE.fullmatch(str(text))
    if match is None:
        raise ValueError(f"{text!r} is not a size: write bytes, or a size such as 512MiB or 2GB")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def is_used(setting: str, learner: str) -> bool:
    """Whether a learner takes a setting."""
    return learner in _USERS.get(setting, PRESETS)


def _room_for_experts(members: int) -> int:
    """The least memory in which `levbag` has more than its trees, unless they are named."""
    return max(2**20, members * 2**15)


def _about(description: str) -> dict[str, str]:
    """A setting's text in the reference and in the chart's values schema."""
    return {"description": description}


class Preference(NamedTuple):
    """What the settings say of one class."""

    cost: float  # its weight, as a share of the highest
    is_positive: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to learn with. A setting left at None takes the learner's own value."""

    learner: str = field(default="levbag", metadata=_about("The learning algorithm."))
    experts: list[str] | str | None = field(
        default=None,
        metadata=_about("The models that the `levbag` learner combines into one prediction."),
    )
    members: int = field(
        default=25,
        metadata=_about(
            "The number of trees in the ensemble. Their CPU time grows in proportion. "
            "`hoeffding-tree` always has one."
        ),
    )
    seed: int = field(
        default=1,
        metadata=_about(
            "The random seed. The same seed and examples give the same model, bit for bit."
        ),
    )
    max_memory: int | str = field(
        default="512MiB", metadata=_about("A hard limit on the model's size, from 64KiB to 1TiB.")
    )
    threads: int = field(
        default=1,
        metadata=_about(
            "The number of threads that share the work on the trees. It doesn't change any result."
        ),
    )
    class_weights: dict[str, float] | None = field(
        default=None,
        metadata=_about(
            "For each class, the cost of missing one of its examples, such as `{fraud: 50}`. "
            "Classes that are not listed cost 1."
        ),
    )
    threshold: float | None = field(
        default=None,
        metadata=_about(
            "Predict the positive class when its probability is at least this. By default the most "
            "probable class is predicted."
        ),
    )
    flag_rate: float | None = field(
        default=None,
        metadata=_about(
            "The share of events to predict as the positive class. The threshold moves to keep "
            "this share, so don't also set `threshold`."
        ),
    )
    flag_window: int | None = field(
        default=None,
        metadata=_about(
            "The number of consecutive events over which `flag_rate` is kept, such as a day's "
            "events. By default 10,000."
        ),
    )
    positive_class: str | None = field(
        default=None,
        metadata=_about(
            "The class that `threshold`, `flag_rate` and average precision refer to. By default "
            "the rarest class."
        ),
    )
    calibrate: bool | None = field(
        default=None,
        metadata=_about(
            "Correct the probabilities so that they match how often each class really occurs."
        ),
    )
    poisson_mean: float | None = field(
        default=None,
        metadata=_about(
            "The mean of the random weight that each tree gives an example. Higher values grow the "
            "trees faster."
        ),
    )
    drift_confidence: float | None = field(
        default=None,
        metadata=_about(
            "The accepted chance of a false alarm from the drift detector. Higher values replace "
            "trees sooner."
        ),
    )
    grace_period: float | None = field(
        default=None,
        metadata=_about(
            "The total weight of examples that a leaf learns between attempts to split. Higher "
            "values use less CPU."
        ),
    )
    split_confidence: float | None = field(
        default=None,
        metadata=_about(
            "The accepted chance of splitting a leaf on the wrong feature. Higher values split "
            "sooner."
        ),
    )
    tie_threshold: float | None = field(
        default=None,
        metadata=_about(
            "A leaf splits without a clear best feature once the uncertainty in the gain falls "
            "below this. Higher values split sooner."
        ),
    )
    max_depth: int | None = field(
        default=None,
        metadata=_about("The maximum number of splits between a tree's root and a leaf."),
    )
    max_leaves: int | None = field(
        default=None, metadata=_about("The maximum number of leaves in a tree.")
    )
    min_gain: float | None = field(
        default=None,
        metadata=_about("A leaf splits only if the gain is above this. XGBoost calls it gamma."),
    )
    min_leaf_weight: float | None = field(
        default=None,
        metadata=_about(
            "A leaf splits only if each side has seen at least this total weight of examples."
        ),
    )
    cuts: int | None = field(
        default=None,
        metadata=_about("The number of split points that a leaf tries for each numeric feature."),
    )
    criterion: str | None = field(
        default=None, metadata=_about("How the gain of a split is measured.")
    )
    negative_weights: str | None = field(
        default=None,
        metadata=_about(
            "What to do with an example whose weight is negative. Only `adaboost` accepts "
            "`inverse`."
        ),
    )
    decorrelate: bool | None = field(
        default=None,
        metadata=_about("Remove linear correlations between numeric features before learning."),
    )
    learning_rate: float | None = field(
        default=None,
        metadata=_about(
            "The size of each boosting step: AdaBoost's beta, or the shrinkage of gradient trees."
        ),
    )
    l2_penalty: float | None = field(
        default=None,
        metadata=_about(
            "Higher values pull the leaves' outputs toward 0. XGBoost calls it lambda."
        ),
    )
    loss: str | None = field(
        default=None, metadata=_about("The loss function that the gradient trees minimize.")
    )

    def __post_init__(self) -> None:
        self._check_learner()
        self._check_memory()
        self._check_classes()
        self._check_choices()
        self._check_uses()
        self._check_experts()
        for setting in fields(self):
            value = getattr(self, setting.name)
            is_number = setting.name in RANGES and setting.name != "class_weights"
            if is_number and not (value is None and setting.default is None):
                # Storing plain numbers lets NumPy's scalars through to JSON.
                object.__setattr__(self, setting.name, _checked_number(setting.name, value))

    @property
    def memory_bytes(self) -> int:
        """`max_memory` in bytes."""
        return parse_size(self.max_memory)

    @property
    def recipe(self) -> Recipe:
        """The learner's preset, with these settings laid over it."""
        preset = PRESETS[self.learner]
        chosen = {
            choice.name: value
            for choice in fields(Recipe)
            if (value := getattr(self, choice.name, None)) is not None
        }
        if preset.members == 1:
            del chosen["members"]
        for name in _ENUMS.keys() & chosen.keys():
            chosen[name] = _ENUMS[name][chosen[name].upper()]
        if "experts" in chosen:
            chosen["experts"] = None if self.experts == [TREES] else tuple(chosen["experts"])
        elif self.calibrate is False or self.memory_bytes < _room_for_experts(self.members):
            chosen["experts"] = None  # Stacking calibrates, and the trees need what room there is.
        return replace(preset, **chosen)

    def preference(self, name: object, key: Callable[[str], str] = str) -> Preference:
        """For a class. Two spellings with the same `key` are one class."""
        wanted, weights = key(spelled(name)), self.class_weights or {}
        weight = next((weight for known, weight in weights.items() if key(known) == wanted), 1.0)
        is_positive = self.positive_class is not None and key(self.positive_class) == wanted
        return Preference(weight / max([1.0, *weights.values()]), is_positive)

    def _check_choices(self) -> None:
        for name in ("calibrate", "decorrelate"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise ValueError(f"{name}: {value!r} is not allowed: give true or false")
        for name, words in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *words):
                raise ValueError(f"{name}: {value!r} is not allowed: give {' or '.join(words)}")

    def _check_uses(self) -> None:
        for name in _USERS:
            if getattr(self, name) is not None and not is_used(name, self.learner):
                raise ValueError(f"{name}: {self.learner} has no use for it: leave it out")
        if self.negative_weights == "inverse" and not PRESETS[self.learner].boosts_mistakes:
            raise ValueError("negative_weights: inverse is for adaboost only: give pair or ignore")

    def _check_experts(self) -> None:
        if self.experts is None:
            return
        named = [self.experts] if isinstance(self.experts, str) else self.experts
        is_list = isinstance(named, list | tuple) and len(named) > 0
        unknown = [name for name in named if name not in (*EXPERTS, "all")] if is_list else [named]
        if unknown:
            nearest = difflib.get_close_matches(str(unknown[0]), EXPERTS, n=1, cutoff=0.8)
            hint = f"did you mean {nearest[0]!r}? " if nearest else ""
            raise ValueError(
                f"experts: {unknown[0]!r} is not allowed: {hint}give all, or a list in brackets "
                f"with some of [{', '.join(EXPERTS)}]"
            )
        chosen = [name for name in EXPERTS if name in named or "all" in named]
        object.__setattr__(self, "experts", chosen)

    def _check_classes(self) -> None:
        if self.flag_rate is not None and self.threshold is not None:
            raise ValueError("flag_rate: it sets the threshold itself: leave out one of the two")
        if self.positive_class is not None:
            object.__setattr__(self, "positive_class", spelled(self.positive_class))
        if self.class_weights is None:
            return
        if not isinstance(self.class_weights, Mapping):
            raise ValueError(
                f"class_weights: {self.class_weights!r} is not allowed: give each class's weight, "
                "such as {fraud: 50}"
            )
        weights = {
            spelled(name): _checked_number("class_weights", weight)
            for name, weight in self.class_weights.items()
        }
        object.__setattr__(self, "class_weights", weights)

    def _check_learner(self) -> None:
        if isinstance(self.learner, str) and self.learner in PRESETS:
            return
        nearest = difflib.get_close_matches(str(self.learner), PRESETS, n=1)
        hint = f"did you mean {nearest[0]!r}? " if nearest else ""
        raise ValueError(
            f"learner: {self.learner!r} is unknown: {hint}the learners are {', '.join(PRESETS)}"
        )

    def _check_memory(self) -> None:
        try:
            size = self.memory_bytes
        except ValueError as error:
            raise ValueError(f"max_memory: {error}") from None
        if not SMALLEST_MEMORY <= size <= _LARGEST_MEMORY:
            raise ValueError(
                f"max_memory: {self.max_memory!r} is {size} bytes: give 64KiB to 1TiB, "
                "with its unit, such as 512MiB"
            )
        if not isinstance(self.max_memory, str):
            object.__setattr__(self, "max_memory", size)


def without_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as they are stored: without those that release 0.1 lacks, unless they are set."""
    later = ("experts", "flag_rate", "flag_window")
    return {name: value for name, value in values.items() if name not in later or value is not None}


def spelled(name: object) -> str:
    """A class as text, so that it means the same from YAML, JSON and NumPy."""
    text = str(name)
    if isinstance(name, str):
        return text
    return text.lower() if text in ("True", "False") else text.removesuffix(".0")


def _checked_number(name: str, value: object) -> float:
    low, high = RANGES[name]
    whole = isinstance(low, int)
    if isinstance(value, Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        if low <= number <= high and (isinstance(number, int) or not whole):
            return number if whole else float(number)
    kind = "a whole number" if whole else "a number"
    raise ValueError(f"{name}: {value!r} is not allowed: give {kind} from {low} to {high}")
