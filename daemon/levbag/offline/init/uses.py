"""Decides what a column is from its values: a number, a category, text, tags, or of no use."""

import re
from dataclasses import dataclass

import numpy as np

from levbag.offline.init.integers import judge_integers
from levbag.offline.init.sample import Sample, SampledColumn
from levbag.offline.init.text_columns import holds_free_text, holds_tags
from levbag.offline.init.wording import listed, percent
from levbag_core.encoding import limits
from levbag_core.encoding.values import FeatureType, as_text

_PADDED = re.compile(r"0\d+")
_LONGEST_QUANTITY = 1e14
FEWEST_ROWS = 20  # Among fewer, values may all differ by chance.
LEAST_RECURRENCE = 0.1


@dataclass(frozen=True)
class Use:
    """What becomes of a column, and why."""

    kind: FeatureType | None
    reason: str
    is_ignored: bool = False
    could_be_id: bool = False
    has_stray_text: bool = False  # in the place of numbers or times


def use_of(column: SampledColumn, sample: Sample, is_text: bool) -> Use:
    """`is_text` is whether the file declares the column as text, as ARFF and Parquet can."""
    if len(column.name) > limits.NAME_LENGTH:
        return Use(None, "Its name is too long for a feature.", is_ignored=True)
    if not column.values:
        return Use(None, "It is empty.", is_ignored=True)
    if len(column.values) == 1 and column.is_present.all() and len(column.codes) > 1:
        return Use(None, f"It is always {listed([as_text(column.values[0])])}.", is_ignored=True)

    numbers = column.numbers[np.isfinite(column.numbers)]
    strays = len(column.words)
    if strays > 3 or len(np.unique(numbers)) <= 10 * strays:
        return _of_words(column)
    if is_text and not strays:
        return _as_category(column, "Categories, as the file declares the column as text")
    if any(type(one) is str and _PADDED.fullmatch(one) for one in column.values):
        return _as_category(column, "Categories, as the numbers have leading zeros")
    if np.median(np.abs(numbers)) >= _LONGEST_QUANTITY and not (numbers % 1).any():
        return _as_category(column, "Categories, as the numbers are too long to be quantities")
    reason = f"Numbers from {numbers.min():,.10g} to {numbers.max():,.10g}"
    if not (numbers % 1).any():
        is_code, evidence = judge_integers(column, sample)
        if is_code:
            return _as_category(column, f"Numbers that look like codes, as {evidence}")
        reason = (
            f"Whole numbers from {numbers.min():,.0f} to {numbers.max():,.0f}. They are taken "
            f"for quantities, as {evidence}"
        )
    if strays:
        reason += f". The column also has the text {listed(column.words)}"
    return Use("number", f"{reason}.", has_stray_text=bool(strays))


def _of_words(column: SampledColumn) -> Use:
    if holds_tags(column):
        return Use("tags", f"Lists of tags, each of which is learned separately: {column.size}.")
    if column.counts.sum() >= FEWEST_ROWS and holds_free_text(column):
        return Use("text", f"Free text, whose words are learned: {column.size}.")
    return _as_category(column, "Names or codes")


def _as_category(column: SampledColumn, what: str) -> Use:
    rows = int(column.counts.sum())
    if rows < FEWEST_ROWS or column.recurrence >= LEAST_RECURRENCE:
        return Use("category", f"{what}: {column.size}.")
    is_prose = sum(" " in word for word in column.words) > len(column.values) / 2
    could_be_id = column.recurrence < 0.01 and rows >= 0.99 * len(column.codes) and not is_prose
    repeats = "No value repeats"
    if column.recurrence:
        repeats = f"Only {percent(column.recurrence)} of the rows repeat a value"
    reason = f"{what}. {repeats}, so the model can't learn from this column."
    return Use("category", reason, is_ignored=True, could_be_id=could_be_id)
