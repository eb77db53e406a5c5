"""Random RBF: rows scatter about 50 centres in the unit cube, each of which has a class."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.generators.stream import Batch, Draw, Stream, numbered

_LENGTH = 10_000_000
_FEATURES = 10
_CENTRES = 50
_CLASSES = 5


def rbf(moving: float, speed: float, seed: int = 1) -> Stream:
    """The paper's RBF(moving, speed): so many centres travel `speed` at each row, and bounce."""
    if moving not in range(_CENTRES + 1) or not 0 <= speed <= 1:
        raise ValueError("RBF takes 0 to 50 moving centres and a speed of 0 to 1: RBF(50,0.0001)")

    def start(random: np.random.Generator) -> Draw:
        origins = random.random((_CENTRES, _FEATURES))
        labels = random.integers(_CLASSES, size=_CENTRES, dtype=np.int32)
        deviations, weights = random.random((2, _CENTRES))
        velocities = speed * _unit(random.uniform(-1, 1, origins.shape))
        velocities[int(moving) :] = 0

        def draw(positions: NDArray[np.int64]) -> Batch:
            chosen = random.choice(_CENTRES, len(positions), p=weights / weights.sum())
            travelled = origins[chosen] + velocities[chosen] * positions[:, None]
            centres = 1 - abs(travelled % 2 - 1)  # folded back at the walls
            directions = _unit(random.uniform(-1, 1, centres.shape))
            distances = random.normal(size=len(positions)) * deviations[chosen]
            return centres + directions * distances[:, None], labels[chosen]

        return draw

    features, classes = numbered(_FEATURES), [str(label) for label in range(_CLASSES)]
    return Stream(features=features, classes=classes, length=_LENGTH, seed=seed, start=start)


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
