"""Average ranks over sources, and the Nemenyi test of their differences (Demšar, 2006)."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import permutations
from statistics import NormalDist, fmean
from typing import NamedTuple

LEVEL = 0.05
# On fewer, even a learner that always beats another does so by luck more often than LEVEL.
_FEWEST_SOURCES = 6


class Nemenyi(NamedTuple):
    """Which learners' average ranks differ significantly, by the Nemenyi test."""

    sources: int
    sources_needed: int  # With fewer, no result could be significant.
    critical_difference: float | None  # of average ranks; None with too few sources
    better: list[tuple[str, str]]  # the first of each pair is significantly better


def average_ranks(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """From each source's score for each learner. The highest ranks 1, and ties share theirs."""

    def rank(own: float, all_scores: Sequence[float]) -> float:
        return sum(score > own for score in all_scores) + (all_scores.count(own) + 1) / 2

    return {
        learner: fmean(rank(source[learner], list(source.values())) for source in scores)
        for learner in (scores[0] if scores else ())
    }


def nemenyi(ranks: Mapping[str, float], sources: int) -> Nemenyi:
    """`ranks` are the average ranks of two or more learners."""
    learners = len(ranks)
    on_one_source = _range_quantile(learners) * math.sqrt(learners * (learners + 1) / 12)
    # Average ranks can differ by no more than learners - 1.
    needed = max(_FEWEST_SOURCES, math.floor((on_one_source / (learners - 1)) ** 2) + 1)
    if sources < needed:
        return Nemenyi(sources, needed, None, [])
    critical = on_one_source / math.sqrt(sources)
    pairs = permutations(sorted(ranks, key=ranks.__getitem__), 2)
    better = [(first, second) for first, second in pairs if ranks[second] - ranks[first] > critical]
    return Nemenyi(sources, needed, critical, better)


@cache
def _range_quantile(count: int) -> float:
    """The range that so many standard normal draws exceed with probability LEVEL.

    SciPy has it, as `studentized_range`, but the tables must not need an extra.
    """
    normal, step = NormalDist(), 0.05
    highest = [step * index for index in range(-160, 161)]

    def chance_within(width: float) -> float:
        others = ((top, normal.cdf(top) - normal.cdf(top - width)) for top in highest)
        return count * step * sum(normal.pdf(top) * each ** (count - 1) for top, each in others)

    low, high = 0.0, 10.0
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (middle, high) if chance_within(middle) < 1 - LEVEL else (low, middle)
    return high
