"""Tells whole numbers that name something from those that measure something.

Neighboring values of a quantity behave alike: about as many people are 41 as are 42, and they buy
about as often. Customers 41 and 42 have nothing to do with each other.
"""

from typing import NamedTuple

import numpy as np

from levbag.offline.init.sample import Sample, SampledColumn
from levbag.offline.init.statistics import Codes, Floats, correlation, orderliness
from levbag.offline.init.wording import percent, words_in

_CODE_WORDS = {"id", "code", "key", "zip", "zipcode", "postcode"}
_FEW = 16  # So few values cost a tree little as numbers, even if they are codes.
_MANY = 120  # more than an age or a percentage has
_DAYS_OF_A_YEAR = range(360, 367)
_SURE = 5  # standard deviations from chance


class Verdict(NamedTuple):
    """Whether a column of whole numbers holds codes, and the evidence."""

    is_code: bool
    reason: str


def is_named_as_code(name: str) -> bool:
    return not _CODE_WORDS.isdisjoint(words_in(name)[-1:])


def judge_integers(column: SampledColumn, sample: Sample) -> Verdict:
    """The first rule that applies decides."""
    is_known = np.isfinite(column.numbers)
    values, places, counts = np.unique(
        column.numbers[is_known], return_inverse=True, return_counts=True
    )
    if len(values) <= 2:
        return Verdict(False, "there are only two values")
    if is_named_as_code(column.name):
        return Verdict(True, "the column's name suggests an id or a code")
    if len(values) == is_known.sum() > _FEW and (
        orderliness(column.numbers) > 0.99
        or (len(values) > _MANY and _fill_their_range(values, 0.5))
    ):
        return Verdict(True, "they number the rows")
    if values[0] == 0 and counts[0] > counts.sum() / 2:
        return Verdict(False, f"{percent(counts[0] / counts.sum())} of them are 0")
    if (round_share := float(np.isin(values % 10, (0, 5, 9)).mean())) >= 0.8:
        return Verdict(False, f"{percent(round_share)} of the values are round, or end in 9")

    labels = _LabelRates(places, sample.classes[is_known], sample.target, len(values))
    steps = np.diff(values)
    is_gappy = bool(np.median(counts) >= 5 and np.mean(steps > steps.min()) > 0.4)
    if is_gappy and _are_equally_long(values) and values[-1] >= 100 and not _form_a_bell(values):
        return Verdict(
            True, "they have the same number of digits, and repeat with gaps between them"
        )
    if len(values) <= _FEW:
        if labels.zigzags:
            return Verdict(True, "the label jumps up and down from each value to the next")
        return Verdict(False, "there are only a few values")
    if len(values) <= _MANY and np.median(steps) == 1 and 10 <= values[0] < 100:
        return Verdict(False, f"codes would not start at {values[0]:.0f}")
    if values[1] < 0 and values[0] > -(2**30):  # Hashes with a sign go lower.
        return Verdict(False, "some are negative")
    return _judge_many(values, counts.astype(np.float64), labels, is_gappy, column.recurrence)


def _judge_many(
    values: Floats, counts: Floats, labels: "_LabelRates", is_gappy: bool, recurrence: float
) -> Verdict:
    # People round, so every fifth value of a quantity stands out. So do its floor and its cap.
    plain = counts[2:-1][values[2:-1] % 5 != 0]
    likeness = correlation(plain[:-1], plain[1:])
    is_uneven = plain.var() > plain.mean() * (1.5 + _SURE * np.sqrt(2 / len(plain)))
    if _are_often_rounded(values, counts):
        return Verdict(False, "round values are far more common than those between them")
    if _are_jagged(values, counts):  # Codes thin out too, if the oldest are the commonest.
        return Verdict(True, "some values are far more common than their neighbors")
    if is_uneven and likeness >= 0.5:
        if labels.are_unrelated and len(values) > _MANY and _fill_their_range(values, 0.25):
            return Verdict(True, "neighboring values have unrelated shares of each class")
        return Verdict(False, "neighboring values are about equally common")
    if not _fill_their_range(values, 0.5):
        is_listed = is_gappy or (np.median(counts) >= 5 and _are_equally_long(values))
        if is_listed and labels.are_unrelated and not _form_a_bell(values):
            return Verdict(True, "scattered values repeat, and the label has no trend along them")
        return Verdict(False, "very low and very high values are rare")
    if is_uneven and not (labels.have_trend and len(values) <= _MANY):
        return Verdict(True, "some values are far more common than their neighbors")
    if labels.have_trend:
        return Verdict(False, "the label changes smoothly with the value")
    if labels.differ:
        return Verdict(True, "neighboring values have unrelated shares of each class")
    recur = recurrence >= (0.2 if values[0] < 10 else 0.65) or np.ptp(values) >= 500_000
    is_serial = recur and len(values) > _MANY and len(values) not in _DAYS_OF_A_YEAR
    if is_serial or is_gappy or np.abs(values).max() >= 1e7:
        return Verdict(True, "they are evenly spread, and the label has no trend along them")
    return Verdict(False, "nothing suggests that they are codes")


def _are_often_rounded(values: Floats, counts: Floats) -> bool:
    """Whether most of the commonest values are round. One code in five is, by chance."""
    commonest = values[np.argsort(-counts, kind="stable")[:16]]
    return bool(np.mean(commonest % 5 == 0) > 0.6)


def _are_jagged(values: Floats, counts: Floats) -> bool:
    """Whether most of the common values are three times as common, or as rare, as the next."""
    is_plain = ~np.isin(values % 10, (0, 5, 9))  # Round numbers and prices stand out anyway.
    values, counts = values[is_plain], counts[is_plain]
    is_pair = (np.diff(values) <= 3) & (counts[:-1] + counts[1:] >= 50)
    ratios = np.abs(np.diff(np.log(counts)))[is_pair]
    return len(ratios) >= 12 and bool(np.median(ratios) > np.log(3))


def _are_equally_long(values: Floats) -> bool:
    digits = np.log10(np.maximum(np.abs(values), 1)).astype(np.intp)
    return bool(np.bincount(digits).max() >= 0.8 * len(values))


def _form_a_bell(values: Floats) -> bool:
    """Like incomes, which thin out at the ends. Codes that do so also lie in clumps."""
    steps = np.diff(values)[len(values) // 4 : -len(values) // 4]
    is_clumped = len(values) <= _MANY or np.median(steps) < steps.mean() / 2
    return not (is_clumped or _fill_their_range(values, 0.5))


def _fill_their_range(values: Floats, least: float) -> bool:
    """Whether the outer tenths of the different values lie `least` as densely as the middle.

    The very ends are left out, as they may be markers such as 0 or 99999.
    """
    marks = (0.01, 0.11, 0.3, 0.7, 0.89, 0.99)
    density = np.diff(marks) / np.diff(np.quantile(values, marks))
    return bool(min(density[0], density[-1]) >= least * density[2])


class _LabelRates:
    """How the rate of one class varies over a column's different values, in their order."""

    def __init__(self, places: Codes, classes: Codes, target: int, size: int) -> None:
        self.differ = self.have_trend = self.zigzags = self.are_unrelated = False
        rows = np.bincount(places[classes >= 0], minlength=size)
        hits = np.bincount(places[classes == target], minlength=size)[rows > 0]
        rows = rows[rows > 0]
        if len(rows) < 3 or not 0 < hits.sum() < rows.sum():
            return
        rates, overall = hits / rows, hits.sum() / rows.sum()
        noise = overall * (1 - overall) / rows  # the variance of each rate by chance
        scores = (rates - overall) ** 2 / noise
        excess = scores.mean() - 1
        self.differ = excess > _SURE * np.sqrt((2 + 1 / (rows * overall)).mean() / len(rows))

        jumps = np.diff(rates) / np.sqrt(noise[1:] + noise[:-1])
        turns = np.count_nonzero(np.diff(np.sign(jumps[np.abs(jumps) > _SURE])))
        self.zigzags = int(turns) >= max(3, len(rows) / 3)

        # An analysis of variance: between stretches of values, against between values in them.
        stretches, trend_share = min(8, len(rows) // 3), 0.0
        if stretches > 1:
            stretch = np.arange(len(rows)) * stretches // len(rows)
            weights = 1 / (noise + max(excess, 0) / (1 / noise).mean())
            means = (np.bincount(stretch, weights * rates) / np.bincount(stretch, weights))[stretch]
            between = weights @ (means - np.average(rates, weights=weights)) ** 2 / (stretches - 1)
            within = weights @ (rates - means) ** 2 / (len(rows) - stretches)
            self.have_trend = between > _SURE * within
            trend_share = between * (stretches - 1) / (weights @ (rates - overall) ** 2)
        self.are_unrelated = self.differ and (trend_share < 0.1 or not self.have_trend)
