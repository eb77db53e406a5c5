"""One gradient tree over a run of examples: it adds its value to each score, then learns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import STRIDE, bits_at
from levbag_core.compiled.records import Bytes, Floats, floats_at
from levbag_core.compiled.simd import Lanes, lane, load, maximum, minimum, store, where
from levbag_core.engines.gradient.layout import BARE_BYTES, ChainState, Stage, sums_of
from levbag_core.engines.gradient.losses import derivatives, first_output
from levbag_core.engines.gradient.splitting import try_split
from levbag_core.engines.gradient.windows import (
    LONGEST_WINDOW,
    draw_cuts,
    draws,
    fits,
    gather,
    open_window,
)
from levbag_core.inputs.example import NO_LABEL, Example, example_of
from levbag_core.tree.layout import NO_LINK, ClassStats, Rules, Tree, may_split, node_at, stats_at
from levbag_core.tree.memory import add_stats, drop_feature_stats, make_room
from levbag_core.tree.walk import find_leaves, leaf_below

_LARGEST_VALUE = 10.0  # With no penalty, a leaf of one class would have no bound.
_NOTABLE_GRADIENT = 0.02  # A leaf pays for a class once it has been this wrong about it.
_LONGEST_FADE = -15.0  # as an exponent. Further down lie denormals, which are slow.


class GradientRun(NamedTuple):
    """Buffers for one run of examples."""

    examples: Bytes  # [RUN_LENGTH, bytes]: an `Example` each
    columns: NDArray[np.float32]  # [columns, RUN_LENGTH]: see `transpose`
    scores: NDArray[np.float32]  # [classes, RUN_LENGTH]: the sum of the trees so far
    probabilities: NDArray[
        np.float32
    ]  # [trees + 1, classes, RUN_LENGTH]: before each tree, and after
    has_class: NDArray[np.bool_]  # by class: scratch
    leaves: NDArray[np.int32]  # [RUN_LENGTH]
    scratch: NDArray[np.float32]


@kernel
def run_tree(
    tree: Tree,
    stage: Stage,
    state: ChainState,
    rules: Rules,
    run: GradientRun,
    probabilities: NDArray[np.float32],
    count: int,
    time: int,
) -> None:
    """`time` counts the examples trained on before the run. `probabilities` follow the scores."""
    scratch, leaves = floats_at(run.scratch, 0), run.leaves
    outputs = len(run.scores) - first_output(len(run.scores))
    find_leaves(tree, run.examples[:count], run.columns, leaves, scratch)
    for index in range(count):
        example = example_of(run.examples, index)
        if example.is_blank or outputs <= 0:
            continue
        leaf_link, is_learned = leaf_below(tree, leaves[index], example), example.label != NO_LABEL
        leaf = node_at(tree, leaf_link)
        if is_learned:
            _allocate(tree, leaf_link, rules, run, probabilities, index, outputs)
            stage.random_state += STRIDE
        link = leaf.first_stats
        while link != NO_LINK:
            stats = stats_at(tree, link)
            label, score = stats.label, run.scores[stats.label, index]
            gradients, hessians = _faded(stats, state, time)
            values = _values(gradients, hessians, rules)
            run.scores[label, index] += stage.step * lane(values, stage.decay)
            if is_learned:
                g, h = derivatives(
                    state.loss, score, probabilities[label, index], label == example.label
                )
                g, h = g * example.weight, h * example.weight
                store(stage.slope, 0, load(stage.slope, 0) + g * values)
                store(stage.curvature, 0, load(stage.curvature, 0) + h * values * values)
                _learn(stats, gradients, hessians, g, h, time)
                leaf.promise += abs(g)
                if leaf.has_feature_stats and leaf.examples < draws(rules.cuts):
                    bits = bits_at(stage.random_state, 0)
                    draw_cuts(stats, example, rules.cuts, leaf.examples, bits)
                elif leaf.has_feature_stats:
                    gather(stats, example, rules.cuts, g, h)
            link = stats.next
        if is_learned:
            time += 1
            _grow(tree, leaf_link, example, rules, scratch)


@inline
def _faded(stats: ClassStats, state: ChainState, time: int) -> tuple[Lanes, Lanes]:
    sums = sums_of(stats)
    fade = exp(maximum(load(state.rates, 0) * (sums.time - time), _LONGEST_FADE))
    return fade * load(sums.gradient, 0), fade * load(sums.hessian, 0)


@inline
def _values(gradients: Lanes, hessians: Lanes, rules: Rules) -> Lanes:
    """-G / (H + lambda)."""
    values = gradients / minimum(0.0 - hessians - rules.l2_penalty, -TINY)
    return minimum(maximum(values, -_LARGEST_VALUE), _LARGEST_VALUE)


@inline
def _learn(
    stats: ClassStats, gradients: Lanes, hessians: Lanes, g: float, h: float, time: int
) -> None:
    """An example of negative weight counts only where there is weight for it to cancel."""
    sums, is_paired = sums_of(stats), hessians + 2.0 * h > 0.0
    store(sums.gradient, 0, gradients + where(is_paired, g, 0.0))
    store(sums.hessian, 0, hessians + where(is_paired, h, 0.0))
    sums.time = time


@inline
def _allocate(
    tree: Tree,
    leaf_link: int,
    rules: Rules,
    run: GradientRun,
    probabilities: NDArray[np.float32],
    index: int,
    outputs: int,
) -> None:
    """See that a leaf has the classes and the bins for an example, as far as memory allows."""
    leaf, example = node_at(tree, leaf_link), example_of(run.examples, index)
    scratch, count, link = floats_at(run.scratch, 0), 0, leaf.first_stats
    while link != NO_LINK:
        count, link = count + 1, stats_at(tree, link).next
    if count < outputs:
        _add_classes(tree, leaf_link, run, probabilities[:, index], example.label)
    if leaf.is_inactive and leaf.promise > tree.activation_promise:
        leaf.is_inactive = False
    if leaf.is_inactive or leaf.first_stats == NO_LINK:
        return
    if not may_split(tree, leaf, rules, 2):
        if leaf.has_feature_stats:
            leaf.has_feature_stats = False
            drop_feature_stats(tree, leaf)
    elif not leaf.has_feature_stats or not fits(
        stats_at(tree, leaf.first_stats), example, rules.cuts
    ):
        open_window(tree, leaf_link, example, rules.cuts, scratch)


@kernel
def _add_classes(
    tree: Tree, leaf_link: int, run: GradientRun, probabilities: NDArray[np.float32], truth: int
) -> None:
    """A new class ends the window, so that all of a leaf's bins cover the same examples."""
    leaf, classes = node_at(tree, leaf_link), len(run.scores)
    for label in range(classes):
        run.has_class[label] = label < first_output(classes)
    link = leaf.first_stats
    while link != NO_LINK:
        run.has_class[stats_at(tree, link).label] = True
        link = stats_at(tree, link).next
    for label in range(classes):
        is_notable = (
            classes == 2 or abs(probabilities[label] - (label == truth)) > _NOTABLE_GRADIENT
        )
        is_wanted = is_notable and not run.has_class[label]
        if is_wanted and make_room(tree, BARE_BYTES, floats_at(run.scratch, 0)):
            add_stats(tree, leaf_link, label, BARE_BYTES)
            leaf.has_feature_stats = False


@inline
def _grow(tree: Tree, leaf_link: int, example: Example, rules: Rules, scratch: Floats) -> None:
    leaf = node_at(tree, leaf_link)
    if not leaf.has_feature_stats:
        return
    leaf.examples += 1
    if leaf.examples > draws(rules.cuts):
        leaf.untried_weight += abs(example.weight)
    is_last = leaf.examples >= LONGEST_WINDOW  # A whole window may weigh less than a grace period.
    if leaf.untried_weight >= rules.grace_period or is_last:
        try_split(tree, leaf_link, rules, scratch)
    if is_last:
        leaf.has_feature_stats = False
