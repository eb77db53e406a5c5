"""What a cut gains, for eight columns at a time, from sums that are built class by class.

Weights are shares of the leaf's. With n for a side's weight and x for a class's part of it:

| Criterion    | Sum over classes | Gain, times the weight                                       |
| entropy      | x log x          | the fall in n log n - sum(x log x), in nats                  |
| Gini         | x ** 2           | twice the fall in n - sum(x ** 2) / n                        |
| significance | the signal's x   | the better side's x / sqrt(n) less the whole's, times sqrt(n) |
"""

from typing import NamedTuple

from levbag_core.compiled.functions import LN2, TINY, x_log_x
from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import Floats
from levbag_core.compiled.simd import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from levbag_core.presets import Criterion

ENTROPY, _GINI = int(Criterion.ENTROPY), int(Criterion.GINI)
_SMALLEST_BRANCH = 0.01  # Two branches must each get more than this share of the weight.
# A cut's sums: the weight inside, and each side's terms. Entropy keeps both sides' in the first.
_WEIGHT, _INSIDE, _OUTSIDE, PER_CUT = 0, LANES, 2 * LANES, 3 * LANES


class SplitCriterion(NamedTuple):
    """How the candidate splits of one leaf are scored."""

    kind: int  # a `Criterion`
    signal: int  # the class that significance is of
    unit: Lanes  # one over the leaf's weight. With weights near 1, x log x rounds least.
    least_weight: Lanes  # of a branch


@inline
def gain_unit(criterion: int) -> float:
    """In which two even classes, parted cleanly, gain 1; or by significance, 0.21."""
    return LN2 if criterion == ENTROPY else 1.0


@inline
def term(criterion: SplitCriterion, label: int, weight: Lanes) -> Lanes:
    if criterion.kind == ENTROPY:
        return x_log_x(weight)
    return weight * weight if criterion.kind == _GINI else weight * int(label == criterion.signal)


@inline
def add_class(
    criterion: SplitCriterion, sums: Floats, cut: int, label: int, inside: Lanes, weight: Lanes
) -> None:
    at, outside = cut * PER_CUT, maximum(weight - inside, 0.0)
    _add(sums, at + _WEIGHT, inside)
    if criterion.kind == ENTROPY:
        _add(sums, at + _INSIDE, x_log_x(inside) + x_log_x(outside))
    else:
        _add(sums, at + _INSIDE, term(criterion, label, inside))
        _add(sums, at + _OUTSIDE, term(criterion, label, outside))


@inline
def smallest_branch(criterion: SplitCriterion, total: Lanes) -> Lanes:
    return maximum(_SMALLEST_BRANCH * total, criterion.least_weight)


@inline
def best_cut(
    criterion: SplitCriterion, sums: Floats, cuts: int, total: Lanes, terms: Lanes
) -> tuple[Lanes, Lanes]:
    """Each column's best gain and its cut's index. `terms` is the sum with no cut."""
    entropy_before, smallest = x_log_x(total) - terms, smallest_branch(criterion, total)
    best = index = broadcast(0.0)
    for cut in range(cuts):
        inside, inner = load(sums, cut * PER_CUT + _WEIGHT), load(sums, cut * PER_CUT + _INSIDE)
        outside, outer = total - inside, load(sums, cut * PER_CUT + _OUTSIDE)
        if criterion.kind == ENTROPY:
            gain = entropy_before - (x_log_x(inside) + x_log_x(outside) - inner)
        elif criterion.kind == _GINI:
            gain = 2.0 * (_per(inner, inside) + _per(outer, outside) - _per(terms, total))
        else:
            better = maximum(_per(inner, sqrt(inside)), _per(outer, sqrt(outside)))
            gain = better * sqrt(total) - terms
        is_better = (gain > best) & (minimum(inside, outside) > smallest)
        best, index = where(is_better, gain, best), where(is_better, cut, index)
    return best, index


@inline
def _per(amount: Lanes, weight: Lanes) -> Lanes:
    return amount / maximum(weight, TINY)


@inline
def _add(sums: Floats, at: int, amount: Lanes) -> None:
    store(sums, at, load(sums, at) + amount)
