"""What a leaf gathers in order to split: exact sums of g and h at cuts that it has drawn.

A window's first examples only lend their values as cuts, which so lie where the leaf's data do,
whatever their scale or skew. A window ends in a split, or else in a new one with fresh cuts.
"""

import math

import numpy as np

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.random import below
from levbag_core.compiled.records import Floats
from levbag_core.compiled.simd import Mask, equal, is_present, load, store, where
from levbag_core.engines.gradient.layout import Bin, bin_of, binned_size, sums_of
from levbag_core.inputs.example import Example, category_column, number_column, values_of
from levbag_core.tree.layout import NO_LINK, ClassStats, Tree, node_at, stats_at
from levbag_core.tree.memory import add_stats, drop_feature_stats, make_room, release_stats

LONGEST_WINDOW = 2**13  # examples


@inline
def draws(cuts: int) -> int:
    """How many of a window's examples go to drawing its cuts."""
    return 2 * cuts


@inline
def fits(stats: ClassStats, example: Example, cuts: int) -> bool:
    has_groups = stats.number_groups == example.number_groups and stats.slots == example.slots
    return has_groups and stats.size == binned_size(example, cuts)


@kernel
def open_window(tree: Tree, leaf_link: int, shape: Example, cuts: int, scratch: Floats) -> None:
    """Give each of a leaf's classes empty bins. With no room for that, deactivate the leaf."""
    leaf, size = node_at(tree, leaf_link), binned_size(shape, cuts)
    drop_feature_stats(tree, leaf)
    leaf.examples, leaf.untried_weight, leaf.has_feature_stats = 0, 0.0, False
    count, link = 0, leaf.first_stats
    while link != NO_LINK:
        count, link = count + 1, stats_at(tree, link).next
    if not make_room(tree, count * size, scratch):
        leaf.is_inactive, leaf.promise = True, 0.0
    if leaf.is_inactive:
        return
    leaf.has_feature_stats, link = True, leaf.first_stats
    while link != NO_LINK:
        old = stats_at(tree, link)
        new = stats_at(tree, add_stats(tree, leaf_link, old.label, size))
        new.number_groups, new.category_groups = shape.number_groups, shape.category_groups
        new.slots = shape.slots
        _inherit_sums(new, old)
        for index in range(shape.number_groups * (cuts + 1)):
            store(bin_of(new, index).cut, 0, -math.inf)
        following = old.next
        release_stats(tree, link)
        link = following


@inline
def _inherit_sums(new: ClassStats, old: ClassStats) -> None:
    sums, before = sums_of(new), sums_of(old)
    store(sums.gradient, 0, load(before.gradient, 0))
    store(sums.hessian, 0, load(before.hessian, 0))
    sums.time = before.time


@inline
def draw_cuts(stats: ClassStats, example: Example, cuts: int, count: int, bits: np.uint64) -> None:
    """The first examples fill the cuts in turn. Later ones take one each, so that trees differ."""
    place = 1 + (count if count < cuts else below(bits, cuts))
    for group in range(stats.number_groups):
        value = load(values_of(example), number_column(group))
        cut = bin_of(stats, group * (cuts + 1) + place).cut
        store(cut, 0, where(is_present(value), value, load(cut, 0)))


@inline
def gather(stats: ClassStats, example: Example, cuts: int, gradient: float, hessian: float) -> None:
    sums, values, index = sums_of(stats), values_of(example), 0
    sums.window_gradient += gradient
    sums.window_hessian += hessian
    sums.window_squares += gradient * gradient
    for group in range(stats.number_groups):
        value = load(values, number_column(group))
        for _ in range(cuts + 1):
            keep_rolled()
            above = bin_of(stats, index)
            _add(above, value > load(above.cut, 0), gradient, hessian)
            index += 1
    for group in range(stats.category_groups):
        value = load(values, category_column(group))
        _add(bin_of(stats, index), is_present(value), gradient, hessian)
        for slot in range(stats.slots):
            keep_rolled()
            _add(bin_of(stats, index + 1 + slot), equal(value, slot), gradient, hessian)
        index += stats.slots + 1


@inline
def _add(sums: Bin, is_in: Mask, gradient: float, hessian: float) -> None:
    store(sums.gradient, 0, load(sums.gradient, 0) + where(is_in, gradient, 0.0))
    store(sums.hessian, 0, load(sums.hessian, 0) + where(is_in, hessian, 0.0))
