"""Numbers without their linear correlations: each is replaced by what earlier ones don't explain.

With the covariance factored as L D L', that is the inverse of L applied to the gaps from the means.
Unlike a rotation, it leaves a column its units and its feature, leaves unrelated columns as they
are, and moves little when the covariance does, so the trees' cuts keep their meaning.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import CStruct, Int64, locator
from levbag_core.inputs.example import Example, nth_number, values_of

WIDTH = 64  # Only so many numbers take part, as the cost grows with the square.
_MEMORY = 2**16  # examples
_REFRESH = 4096  # L is recomputed at each power of two up to this, and then this often.
_LEAST_EXAMPLES = 8  # for each column, before the first L
_LEAST_REST = (
    1e-6  # A column with less of its variance unexplained is a copy, and explains nothing.
)

_Vector = Annotated[NDArray[np.float64], np.dtype((np.float64, WIDTH))]
_Matrix = Annotated[NDArray[np.float32], np.dtype((np.float32, (WIDTH, WIDTH)))]


class RunningCovariance(CStruct):
    """The numbers' recent covariance and its factors, by which they are decorrelated.

    All zeros changes nothing. Matrices use their lower half.
    """

    examples: Int64
    counts: _Vector
    means: _Vector
    centres: _Vector  # the means when L was made
    scratch: _Vector  # zeros between calls
    covariance: _Matrix  # A missing value counts as the mean.
    factor: _Matrix  # L, with D in place of its diagonal of ones


correlations_at = locator(RunningCovariance)
CORRELATIONS_BYTES = RunningCovariance.dtype.itemsize


@kernel
def decorrelate(known: RunningCovariance, example: Example, is_learned: bool) -> None:
    """Change an example's numbers by what was known before it."""
    width, values, rests = min(example.numbers, WIDTH), values_of(example), known.scratch
    if is_learned:
        _learn(known, example, width)
    for index in range(width):
        value, explained = values[nth_number(index)], 0.0
        for earlier in range(index):
            explained += known.factor[index, earlier] * rests[earlier]
        values[nth_number(index)] = value - explained
        rests[index] = 0.0 if np.isnan(value) else value - explained - known.centres[index]
    for index in range(width):
        rests[index] = 0.0
    count = known.examples
    is_due = count % _REFRESH == 0 or count & (count - 1) == 0
    if is_learned and is_due and count >= _LEAST_EXAMPLES * width:
        _factorise(known, width)


@inline
def _learn(known: RunningCovariance, example: Example, width: int) -> None:
    known.examples += 1
    rate, gaps = 1.0 / min(known.examples, _MEMORY), known.scratch
    for index in range(width):
        value, gaps[index] = values_of(example)[nth_number(index)], 0.0
        if not np.isnan(value):
            known.counts[index] = min(known.counts[index] + 1.0, _MEMORY)
            known.means[index] += (value - known.means[index]) / known.counts[index]
            gaps[index] = value - known.means[index]
        for other in range(index + 1):
            old = known.covariance[index, other]
            known.covariance[index, other] = old + rate * (gaps[index] * gaps[other] - old)


@kernel
def _factorise(known: RunningCovariance, width: int) -> None:
    factor = known.factor
    for index in range(width):
        known.centres[index] = known.means[index]
        for other in range(index + 1):
            rest = np.float64(known.covariance[index, other])
            for earlier in range(other):
                product = np.float64(factor[index, earlier]) * factor[other, earlier]
                rest -= product * factor[earlier, earlier]
            if other == index:
                is_own = rest > _LEAST_REST * known.covariance[index, index]
                factor[index, index] = rest if is_own else 0.0
            else:
                variance = factor[other, other]
                factor[index, other] = rest / variance if variance > 0.0 else 0.0
