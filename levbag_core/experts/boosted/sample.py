"""The sample: a reservoir in which the largest classes make room, so that a rare one is kept whole.

Up to a horizon, all of a class's examples are as likely to be held. Beyond it, every class forgets
at one rate. If a rare class reached further back, any feature that drifts would seem to predict it.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import below, bits_at, uniform
from levbag_core.compiled.records import move_bytes
from levbag_core.experts.boosted.layout import Progress, Sample

_LONGEST_HORIZON = 16.0  # times the sample's size


@inline
def copy_row(row: NDArray[np.float64], target: NDArray[np.float32]) -> None:
    for feature in range(len(row)):
        target[feature] = row[feature]


@kernel
def offer(
    sample: Sample,
    progress: Progress,
    key: np.uint64,
    row: NDArray[np.float64],
    label: int,
    weight: float,
) -> None:
    """`key` is this label's own."""
    _forget(sample, progress, key)
    sample.seen[label] += 1.0
    largest, free = label, len(sample.labels) - progress.held
    for other in range(len(sample.held)):
        if sample.held[other] > sample.held[largest]:
            largest = other
    if uniform(bits_at(key, 2)) * sample.seen[label] >= sample.held[largest] + free:
        return
    if free == 0:
        draw = 4
        while sample.labels[below(bits_at(key, draw), progress.held)] != largest:
            draw += 1
        _remove(sample, progress, below(bits_at(key, draw), progress.held))
    place = below(bits_at(key, 3), progress.held + 1)
    _move(sample, place, progress.held)
    copy_row(row, sample.rows[place])
    sample.labels[place], sample.weights[place] = label, weight
    sample.held[label] += 1
    progress.held += 1
    progress.fresh += 1


@inline
def _forget(sample: Sample, progress: Progress, key: np.uint64) -> None:
    """The horizon is the time in which all classes but the commonest would half fill the sample."""
    total = most = 0.0
    for seen in sample.seen:
        total, most = total + seen, max(most, seen)
    if total < len(sample.labels):
        return
    horizon = len(sample.labels) * min(max(0.5 * total / (total - most), 1.0), _LONGEST_HORIZON)
    if total >= horizon:
        for label in range(len(sample.seen)):
            sample.seen[label] *= 1.0 - 1.0 / horizon
            if sample.seen[label] < 1e-9:  # Subnormal numbers are slow.
                sample.seen[label] = 0.0
        if uniform(bits_at(key, 0)) * horizon < progress.held:
            _remove(sample, progress, below(bits_at(key, 1), progress.held))


@inline
def _remove(sample: Sample, progress: Progress, place: int) -> None:
    sample.held[sample.labels[place]] -= 1
    progress.held -= 1
    _move(sample, progress.held, place)


@inline
def _move(sample: Sample, source: int, target: int) -> None:
    move_bytes(sample.rows[target], sample.rows[source], 4 * sample.rows.shape[1])
    sample.labels[target], sample.weights[target] = sample.labels[source], sample.weights[source]
