"""Shares out the expert's memory. Its zeros take none until they are written."""

import numpy as np

from levbag_core.arrays import records
from levbag_core.compiled.simd import LANES
from levbag_core.experts.boosted.layout import (
    BINS,
    COLUMNS,
    DEPTH,
    FORESTS,
    LEAVES,
    TREES,
    Fit,
    Forest,
    ForestSize,
    Grower,
    Progress,
    Sample,
    Scratch,
    State,
)
from levbag_core.experts.boosted.splits import HISTOGRAM_FLOATS
from levbag_core.experts.protocol import Shape

_MOST_EXAMPLES = 2**16
_MOST_CHANCES = 2**22  # examples times classes, which bounds the work of one tree
_LEAST_EXAMPLES = 256
_LEAST_TREES = 8
_SORTED_VALUES = 2048  # for one feature's edges


def new_state(shape: Shape, seed: int) -> State | None:
    """None if there is too little memory, or no feature."""
    features, width = len(shape.is_category), shape.width
    # The forests get up to a third. Their room never falls as classes come, so they are kept.
    forest_bytes = shape.max_bytes // 3 // FORESTS
    trees = min(forest_bytes // (LEAVES * (14 + 4 * LANES)), TREES)
    values = min((forest_bytes - 14 * LEAVES * trees) // 4, trees * LEAVES * width)
    if features == 0 or values < _LEAST_TREES * LEAVES * width:
        return None
    spare = shape.max_bytes - _bytes_of(_allocate(shape, seed, 0, trees, values))
    example_bytes = 5 * features + 4 * width + 33
    room = min(spare // example_bytes, _MOST_EXAMPLES, _MOST_CHANCES // width)
    if room < _LEAST_EXAMPLES:
        return None
    # A power of two, so that a new feature seldom shrinks the sample, which ends a fit.
    return _allocate(shape, seed, 1 << room.bit_length() - 1, trees, values)


def _bytes_of(part: object) -> int:
    if isinstance(part, tuple):
        return sum(map(_bytes_of, part))
    return np.asarray(part).nbytes


def _allocate(shape: Shape, seed: int, examples: int, trees: int, values: int) -> State:
    features, width = len(shape.is_category), shape.width
    return State(
        is_category=shape.is_category,
        key=np.random.SeedSequence([seed, 4]).generate_state(1, np.uint64)[0],
        progress=records(Progress),
        sample=Sample(
            rows=np.zeros((examples, features), np.float32),
            labels=np.zeros(examples, np.int32),
            weights=np.zeros(examples, np.float32),
            held=np.zeros(width, np.int64),
            seen=np.zeros(width),
        ),
        forests=tuple(
            Forest(
                size=records(ForestSize),
                edges=np.zeros((features, BINS), np.float32),
                priors=np.zeros(width, np.float32),
                features=np.zeros((trees, LEAVES), np.uint16),
                masks=np.zeros((trees, LEAVES), np.uint64),
                rates=np.zeros((trees, LEAVES), np.float32),
                values=np.zeros(values, np.float32),
            )
            for _ in range(FORESTS)
        ),
        fit=Fit(
            varied=np.zeros(features, np.uint16),
            bins=np.zeros(examples * features, np.uint8),
            labels=np.zeros(examples, np.int32),
            weights=np.zeros(examples, np.float32),
            chances=np.zeros(examples * width, np.float32),
        ),
        grower=Grower(
            columns=np.zeros(COLUMNS, np.uint16),
            orders=np.zeros((COLUMNS, BINS), np.uint8),
            keys=np.zeros(BINS),
            gradients=np.zeros(2 * examples + LANES, np.float32),
            examples=np.zeros((2, examples), np.uint32),
            pending=np.zeros((DEPTH, 4), np.int64),
            histograms=np.zeros((DEPTH, HISTOGRAM_FLOATS), np.float32),
        ),
        scratch=Scratch(
            values=np.zeros((2, _SORTED_VALUES)),
            row=np.zeros(features, np.float32),
            bins=np.zeros(features, np.uint8),
            scores=np.zeros(width, np.float32),
            nodes=np.zeros(examples + trees, np.uint8),
            sums=np.zeros((3, LEAVES * width), np.float32),
        ),
    )
