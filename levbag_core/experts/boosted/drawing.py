"""The random choices for one tree: its features, its examples, and the classes that it tells apart.

However many classes there are, a tree's splits serve one question: is the class in this set?
"""

import numpy as np

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import below, bits_at, uniform
from levbag_core.compiled.simd import LANES, broadcast, load, sum_lanes
from levbag_core.experts.boosted.layout import COLUMNS, FORESTS, Forest, State, progress_at, size_at
from levbag_core.experts.boosted.splits import GROUP

_FEATURE_SHARE = 0.4
_EXAMPLE_SHARE = 0.35
_MOST_EXAMPLES = 12_000
_TOP_NODES = 7  # of a tree: its first three levels


@kernel
def draw_columns(state: State, key: np.uint64) -> int:
    """Returns how many, in whole groups. Among very many, half are ones that have split before."""
    varied, columns = progress_at(state.progress, 0).varied, state.grower.columns
    wanted = min((int(_FEATURE_SHARE * varied) // GROUP + 1) * GROUP, COLUMNS)
    count = draw = 0
    while count < min(wanted, varied):
        draw += 1
        feature = state.fit.varied[below(bits_at(key, 2 * draw), varied)]
        if varied * _FEATURE_SHARE > COLUMNS and draw % 2:
            feature = _proven_feature(state, bits_at(key, 2 * draw + 1), feature)
        columns[count], first = feature, 0
        while columns[first] != feature:
            first += 1
        count += first == count
    for spare in range(count, wanted):
        columns[spare] = columns[0]
    return wanted


@inline
def _proven_feature(state: State, key: np.uint64, otherwise: np.uint16) -> np.uint16:
    forest = state.forests[below(bits_at(key, 0), FORESTS)]
    trees = size_at(forest.size, 0).trees
    tree, node = below(bits_at(key, 1), trees), 1 + below(bits_at(key, 2), _TOP_NODES)
    return np.uint16(
        forest.features[tree, node] if trees and forest.masks[tree, node] else otherwise
    )


@kernel
def draw_examples(state: State, forest: Forest, key: np.uint64) -> int:
    """Returns how many, and gives each its gradient and hessian.

    An example's chance grows with its error, and its weight makes up for that (minimal variance
    sampling: Ibragimov and Gusev, 2019).
    """
    fit, width = state.fit, size_at(forest.size, 0).width
    count, examples = progress_at(state.progress, 0).binned, state.grower.examples[0]
    gradients, total = state.grower.gradients, 1e-9
    for example in range(count):
        error = 1.001 - fit.chances[np.uint64(example * width + fit.labels[example])]
        gradients[2 * example] = fit.weights[example] * error
        total += gradients[2 * example]
    scale, drawn = min(_EXAMPLE_SHARE * count, _MOST_EXAMPLES) / total, 0
    for example in range(count):
        examples[np.uint64(drawn)] = example
        drawn += uniform(bits_at(key, 1 + example)) < scale * gradients[2 * example]
    _draw_classes(state, width, examples[0], bits_at(key, 0))
    is_inside = state.scratch.scores
    for at in range(drawn):
        example, inside = examples[at], broadcast(0.0)
        for first in range(0, width, LANES):
            inside += load(fit.chances, example * width + first) * load(is_inside, first)
        chance = min(sum_lanes(inside), 1.0)
        weight = fit.weights[example] / min(scale * gradients[2 * example], 1.0)
        gradients[2 * example] = weight * (chance - is_inside[fit.labels[example]])
        gradients[2 * example + 1] = weight * chance * (1.0 - chance)
    return drawn


@inline
def _draw_classes(state: State, width: int, example: int, key: np.uint64) -> None:
    """A random half, which has this example's class and lacks the one that it is most taken for."""
    is_inside, chances = state.scratch.scores, state.fit.chances[example * width :]
    truth = state.fit.labels[example]
    rival = int(truth == 0)
    for label in range(width):
        is_inside[label] = below(bits_at(key, label), 2)
        if label != truth and chances[label] > chances[rival]:
            rival = label
    is_inside[truth], is_inside[rival] = 1.0, 0.0
