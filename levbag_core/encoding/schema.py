"""What the encoder has learned of the features and classes. Part of the snapshot format."""

import re
from collections.abc import Callable
from itertools import islice

import msgspec

from levbag_core.encoding import limits
from levbag_core.encoding.connector_warnings import boolean_classes_warning, connector_flaw
from levbag_core.encoding.text import PROSE_SAMPLE, is_prose
from levbag_core.encoding.values import FeatureType, TokenType, as_number, class_key, quoted
from levbag_core.encoding.vocabulary import Categories, Vocabulary

SAMPLE_EVERY = 100  # learned examples, between two looks for numbers that only rise
_RISES_OF_A_CLOCK = 25  # A steady number sets about ln(n) records in n samples.
_LULL = 50  # samples without a record, after which the count starts again
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}\b")
_FEW_VALUES = 32


class Column(msgspec.Struct):
    """One of the model's inputs: the feature that fills it, and what its values have been like."""

    name: str | None  # None once the config has given the name another type
    categories: Categories | None  # None for a number
    sample: float | None = None  # a number's highest sample since the last lull
    rises: int = 0  # how many samples have set that record
    lull: int = 0  # samples since the last that did

    @property
    def type(self) -> FeatureType:
        return "number" if self.categories is None else "category"

    @property
    def looks_like_text(self) -> bool:
        """Whether it is a category with many values, of which the first are prose."""
        if self.categories is None or len(self.categories.codes) < PROSE_SAMPLE:
            return False
        # The longest values are known only by a hash, which starts with a space.
        first = [key for key in islice(self.categories.codes, PROSE_SAMPLE) if key[:1] != " "]
        return 2 * sum(map(is_prose, first)) > len(first)

    def observe(self, sample: float) -> None:
        self.lull += 1
        if self.sample is None or self.lull > _LULL:
            self.sample, self.rises, self.lull = sample, 0, 0
        elif sample > self.sample:
            self.sample, self.rises, self.lull = sample, self.rises + 1, 0

    def flaw(self, vocabulary: Vocabulary) -> str | None:
        """Why a user should look at this feature."""
        categories = self.categories
        if categories is None:
            if self.rises < _RISES_OF_A_CLOCK:
                return None
            return (
                "keeps rising, like a time or a serial number: add it to input.ignore, or declare "
                "it as a time in input.types"
            )
        if flaw := connector_flaw(self.name or "", categories.codes):
            return flaw
        first, *others = list(islice(categories.codes, _FEW_VALUES)) or [""]
        if (
            len(others) > _FEW_VALUES // 2
            and as_number(first) is None
            and all(as_number(key) is not None for key in others)
        ):
            return (
                "is a category because its first value was text, but holds numbers: declare it in "
                "input.types, and add that text to input.missing"
            )
        if categories.looks_unique:
            return (
                "has a new value in nearly every event, like an id or a time, and teaches "
                "nothing: add it to input.ignore"
            )
        if len(categories.codes) > _FEW_VALUES and _TIME.match(next(iter(categories.codes))):
            return (
                "holds dates, each of which is a category of its own: declare it as a time in "
                "input.types, or add it to input.ignore"
            )
        if categories.turned_away and len(categories.codes) >= limits.CATEGORIES:
            return (
                f"has reached the limit of {limits.CATEGORIES:,} categories for one feature, so "
                "new ones count as missing: group them, as more memory would not help"
            )
        if categories.turned_away and vocabulary.is_full:
            return (
                "has new categories that count as missing, as the names of all features' "
                f"categories have filled their {vocabulary.budget // 2:,} bytes, a 32nd of "
                "model.max_memory: raise that, or group them"
            )
        return None


class Schema(msgspec.Struct):
    """The model's columns and classes, in the order in which it met them."""

    vocabulary: Vocabulary
    columns: list[Column] = []
    classes: list[str] = []
    last_burst: int = 0  # how many were learned before the latest event with many new features
    # For a `Classifier`. A new category counts at once, in its own row, and outside `max_memory`.
    # The settings must spell a class exactly. UNSET is false, and is not stored.
    is_literal: bool | msgspec.UnsetType = msgspec.UNSET
    # The text and tags features. Text that was first taken for a category has a column as well.
    tokenized: dict[str, TokenType] | msgspec.UnsetType = msgspec.UNSET

    @property
    def token_types(self) -> dict[str, TokenType]:
        return self.tokenized or {}

    @property
    def feature_types(self) -> dict[str, FeatureType]:
        return {**{c.name: c.type for c in self.columns if c.name is not None}, **self.token_types}

    def categories_of(self, column: int) -> Categories:
        categories = self.columns[column].categories
        assert categories is not None
        return categories

    def ranked(self, gains: list[float]) -> dict[str, float]:
        """Each named column's share of their sum, highest first; all 0 if there is none.

        Text has no rank, as the trees don't see its words.
        """
        named = {c.name: g for c, g in zip(self.columns, gains, strict=True) if c.name is not None}
        named = {name: gain for name, gain in named.items() if name not in self.token_types}
        total = sum(named.values()) or 1.0
        return {name: named[name] / total for name in sorted(named, key=lambda n: -named[n])}

    def sample(self, row: list[float]) -> None:
        for column, value in zip(self.columns, row, strict=True):
            if column.categories is None and abs(value) < 1e300:  # so neither NaN nor infinite
                column.observe(float(value))

    def warnings(self, is_exempt: Callable[[str], bool]) -> list[str]:
        found = [
            f"Feature {quoted(column.name)} {flaw}"
            for column in self.columns
            if column.name is not None
            and (flaw := column.flaw(self.vocabulary))
            and not is_exempt(column.name)
        ]
        if "NA" in self.classes:
            found.append("One class is 'NA': if that means no label, add it to input.missing")
        return found + boolean_classes_warning(set(map(class_key, self.classes)))
