"""Finds columns that seem to hold the answer, as they were filled in only once it was known."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from levbag.offline.init.sample import Sample, SampledColumn
from levbag.offline.init.statistics import Floats, binned, explained, ranks
from levbag.offline.init.wording import percent
from levbag_core.encoding.table import Mask
from levbag_core.encoding.values import quoted

_CERTAIN, _SUSPECT = 0.9, 0.5  # shares of the labels' entropy
_FEWEST_ROWS = 20
_MOST_STATES = 30  # A category with more is a key, whose values may well differ that much.


class Leak(NamedTuple):
    """Why a column seems to leak the label, and whether that is all but certain."""

    reason: str
    is_certain: bool


def find_leaks(sample: Sample, measures: Mapping[str, Floats | None]) -> dict[str, Leak]:
    """`measures` has each feature's numbers, or None for a category."""
    has_label = sample.classes >= 0
    if len(np.unique(sample.classes[has_label])) < 2:
        return {}
    leaks = {}
    for name, numbers in measures.items():
        column = sample.columns[name]
        if leak := _by_presence(column, numbers, sample) or _by_value(column, numbers, sample):
            leaks[name] = leak
    others = {name: numbers for name, numbers in measures.items() if name not in leaks}
    return leaks | _standing_out(others, sample)


def _by_presence(column: SampledColumn, numbers: Floats | None, sample: Sample) -> Leak | None:
    states = {"has a value": column.is_present, "is empty": ~column.is_present}
    if numbers is not None and len(column.values) > 2:
        states["is not 0"] = np.nan_to_num(numbers) != 0
    for state, holds in states.items():
        if found := _only_class(holds, sample):
            name, coverage = found
            reason = (
                f"it {state} for {percent(coverage)} of the class {quoted(name)}, and for no other"
            )
            return Leak(reason, coverage >= _CERTAIN)
    return None


def _only_class(holds: Mask, sample: Sample) -> tuple[str, float] | None:
    """The class that has practically all of these rows, and the share of it that they are."""
    totals = np.bincount(sample.classes[sample.classes >= 0])
    counts = np.bincount(sample.classes[holds & (sample.classes >= 0)], minlength=len(totals))
    best = int(counts.argmax())
    strays, share = counts.sum() - counts[best], totals[best] / totals.sum()
    by_chance = counts[best] * (1 - share) / share
    is_pure = strays <= 0.01 * min(counts[best], by_chance)
    coverage = counts[best] / max(totals[best], 1)
    if is_pure and min(counts[best], by_chance) >= _FEWEST_ROWS and coverage >= 0.25:
        return sample.class_names[best], float(coverage)
    return None


def _by_value(column: SampledColumn, numbers: Floats | None, sample: Sample) -> Leak | None:
    has_states = len(column.values) <= max(_MOST_STATES, 2 * len(sample.class_names))
    if numbers is None or has_states:
        share = explained(column.codes, sample.classes)
    else:
        share = explained(binned(numbers), sample.classes)
    if share < (_SUSPECT if has_states and numbers is None else 0.75):
        return None
    reason = f"it alone removes {percent(share)} of the label's uncertainty"
    is_recoding = has_states and share >= _CERTAIN
    return Leak(f"{reason}, like a copy of the label" if is_recoding else reason, is_recoding)


def _standing_out(measures: Mapping[str, Floats | None], sample: Sample) -> dict[str, Leak]:
    """A number that is measured afterwards, such as a call's length, is far better than any other
    field, and rules the class out at one end: nobody buys in a call of ten seconds."""
    has_label = sample.classes >= 0
    is_target = sample.classes[has_label] == sample.target
    if len(sample.class_names) != 2 or len(measures) < 5 or is_target.sum() < 500:
        return {}
    places, areas = {}, {}
    for name, numbers in measures.items():
        if numbers is None:
            codes = sample.columns[name].codes[has_label] + 1
            if codes.max() > _MOST_STATES:
                continue
            scores = (np.bincount(codes, is_target) / np.maximum(np.bincount(codes), 1))[codes]
        else:
            scores = np.nan_to_num(numbers[has_label], nan=-np.inf)
        place = ranks(scores)
        area = 0.5 + place[is_target].mean() - place[~is_target].mean()
        areas[name] = max(area, 1 - area)
        places[name] = float(np.mean((place if area > 0.5 else 1 - place)[is_target] < 0.1))
    if len(areas) < 2:
        return {}
    best, second = sorted(areas, key=lambda name: -areas[name])[:2]
    stands_out = areas[best] >= max(0.8, areas[second] + 0.05)
    if measures[best] is None or not stands_out or places[best] > 0.001:
        return {}
    reason = (
        f"it alone has a ROC AUC of {areas[best]:.2f}, where the next field has "
        f"{areas[second]:.2f}, and a tenth of its values all but rule out the class "
        f"{quoted(sample.class_names[sample.target])}"
    )
    return {best: Leak(reason, False)}
