"""Between fits, each label moves the leaves that it reaches in the forests that answer.

The step is a part of the one that the label would have caused had the fit seen it. So a leaf that
rests on many examples hardly moves, and a run of biased labels does little harm.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import kernel
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.experts.boosted.answering import find_odds, knows
from levbag_core.experts.boosted.layout import FORESTS, LEAVES, State, progress_at, size_at
from levbag_core.experts.boosted.sample import copy_row

_PART = 0.5  # In a fit, later trees would have seen less of the error than the first.


@kernel
def update_leaves(state: State, row: NDArray[np.float64], label: int, weight: float) -> None:
    fits, errors = progress_at(state.progress, 0).fits, state.scratch.scores
    copy_row(row, state.scratch.row)
    for fit in range(max(fits - FORESTS + 1, 0), fits):
        forest = state.forests[fit % FORESTS]
        if not knows(forest, label):
            continue
        find_odds(state, forest)
        size, total = size_at(forest.size, 0), 0.0
        for other in range(size.width):
            total += errors[other]
        for other in range(size.width):
            error = (other == label) - errors[other] / total
            errors[other] = _PART * weight * error if knows(forest, other) else 0.0
        for tree in range(size.trees):
            leaf = state.scratch.nodes[tree] - LEAVES
            rate, start = forest.rates[tree, leaf], (tree * LEAVES + leaf) * size.width
            for first in range(0, size.width, LANES):
                at = start + first
                store(forest.values, at, load(forest.values, at) + rate * load(errors, first))
