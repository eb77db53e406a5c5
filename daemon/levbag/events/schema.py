"""What the encoder has learned of the features and classes. Part of the snapshot format."""

import re

import msgspec

from levbag.config.schema import FeatureType
from levbag.events.event import quoted
from levbag.events.vocabulary import Categories, Vocabulary

SAMPLE_EVERY = 100  # learned examples, between two looks for numbers that only rise
_RISES_OF_A_CLOCK = 20
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}\b")
_FEW_DATES = 32


class Column(msgspec.Struct):
    name: str | None  # None once the config has given the name another type
    categories: Categories | None  # None for a number
    sample: float | None = None  # a number's value when last looked at
    rises: int = 0  # how many samples in a row were above the one before

    @property
    def type(self) -> FeatureType:
        return "number" if self.categories is None else "category"

    @property
    def flaw(self) -> str | None:
        """Why a user should look at this feature."""
        categories = self.categories
        if categories is None:
            if self.rises < _RISES_OF_A_CLOCK:
                return None
            return "only rises, like a time or a serial number: add it to input.ignore"
        if categories.looks_unique:
            return (
                "has a new value in nearly every event, like an id or a time, and teaches "
                "nothing: add it to input.ignore"
            )
        if len(categories.codes) > _FEW_DATES and _TIME.match(next(iter(categories.codes))):
            return (
                "holds dates, each of which is a category of its own: add it to input.ignore, "
                "and send the hour or the weekday if those matter"
            )
        if categories.turned_away:
            return (
                "has more categories than there is room for, so new ones count as missing: "
                "raise model.max_memory, or group them"
            )
        return None


class Schema(msgspec.Struct):
    vocabulary: Vocabulary
    columns: list[Column] = []
    classes: list[str] = []
    last_burst: int = 0  # how many were learned before the latest event with many new features

    def sample(self, row: list[float]) -> None:
        for column, value in zip(self.columns, row, strict=True):
            if column.categories is None and abs(value) < 1e300:  # so neither NaN nor infinite
                has_risen = column.sample is not None and value > column.sample
                column.sample, column.rises = float(value), column.rises + 1 if has_risen else 0

    def warnings(self) -> list[str]:
        return [
            f"Feature {quoted(column.name)} {flaw}"
            for column in self.columns
            if column.name is not None and (flaw := column.flaw)
        ]
