"""ADWIN (Bifet and Gavaldà, 2007): the longest recent window whose mean has not changed.

The paper's exponential histogram is kept as checkpoints of the running total: at level k, those at
the last few multiples of 2 ** k steps. They are its buckets' edges, and never need merging.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.records import CStruct, Float64, Int64, locator

STEP = 4  # values between the finest checkpoints
LEVELS = 24
PER_LEVEL = 8  # Half of them repeat the level below, which leaves four buckets of each size.
SMALLEST_SIDE = 8  # values on either side of a cut


class Detector(CStruct):
    """The state of one ADWIN, which watches values in [0, 1]. All zeros is a new detector."""

    count: Int64  # values ever added
    total: Float64
    start_count: Int64  # `count` and `total` just before the window
    start_total: Float64
    checkpoints: Annotated[NDArray[np.float64], np.dtype((np.float64, (LEVELS, PER_LEVEL)))]


detector_at = locator(Detector)
DETECTOR_BYTES = Detector.dtype.itemsize


@inline
def add_value(detector: Detector, value: float) -> None:
    detector.count += 1
    detector.total += value
    if detector.count % STEP == 0:
        steps = detector.count // STEP
        for level in range(LEVELS):
            detector.checkpoints[level, steps % PER_LEVEL] = detector.total
            if steps % 2:
                break
            steps //= 2


@inline
def window_mean(detector: Detector) -> float:
    return (detector.total - detector.start_total) / max(detector.count - detector.start_count, 1)


@kernel
def detect_rise(detector: Detector, confidence: float) -> bool:
    """Drop old values while they differ from newer ones. Returns whether that raised the mean."""
    before = window_mean(detector)
    while _drop_oldest_if_changed(detector, confidence):
        pass
    return window_mean(detector) > before


@inline
def _drop_oldest_if_changed(detector: Detector, confidence: float) -> bool:
    width, mean = detector.count - detector.start_count, window_mean(detector)
    if width < 2 * SMALLEST_SIDE or mean == 0.0:
        return False
    surprise = math.log(2.0 * math.log(width) / confidence)
    # The variance of errors, which are 0 or 1, and a bound on that of any other values.
    spread = 2.0 * mean * (1.0 - mean) * surprise * width
    margin = 2.0 / 3.0 * surprise * width
    has_changed = False
    count, start_count, start_total = detector.count, detector.start_count, detector.start_total
    oldest_count, oldest_total = count, detector.total
    for level in range(LEVELS):
        stride = STEP << level
        newest = count // STEP >> level
        # Start at the first checkpoint that is older than all those of the level below.
        first = min(newest, (oldest_count - 1) // STEP >> level)
        last = max(newest - PER_LEVEL, start_count // STEP >> level)
        for index in range(first, last, -1):
            oldest_count = index * stride
            oldest_total = detector.checkpoints[level, index % PER_LEVEL]
            older = float(oldest_count - start_count)
            newer = width - older
            # The paper's test of the two means, multiplied by older * newer.
            gap = abs(oldest_total - start_total - mean * older) * width - margin
            if gap * abs(gap) > spread * older * newer:
                keep_rolled()  # Here it also keeps this rare case a branch.
                has_changed |= min(older, newer) >= SMALLEST_SIDE
        if last > newest - PER_LEVEL:
            break
    if has_changed:
        detector.start_count, detector.start_total = oldest_count, oldest_total
    return has_changed
