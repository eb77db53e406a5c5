"""How quickly a tree's leaves forget, and how far it steps.

Short memories win where labels come in runs, and long ones on noise. So a leaf keeps its sums at
eight decay rates, and each tree serves the one that would lately have lowered the loss most. A rate
is scored with fresh labels, so it is served only while labels are prompt enough for it.
"""

import numpy as np

from levbag_core.compiled.jit import inline
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.engines.gradient.layout import ChainState, Stage
from levbag_core.engines.shared import SYNC_PERIOD

# In examples trained on. The longest is as much as a float32 sum can hold.
MEMORIES = np.array([2**18, 2**13, 2**10, 2**8, 2**6, 2**4, 2**2, 1.5])
_LOSS_MEMORY = 2000
_AGES_PER_MEMORY = 10.0
_AGE_MEMORY = 100
_LONGEST_STEP = 2.0


@inline
def learn_age(state: ChainState, age: int, trained: int) -> None:
    state.age += (age - state.age) / min(trained, _AGE_MEMORY)


@inline
def choose_decay(stage: Stage, state: ChainState) -> None:
    stage.decay = 0
    for decay in range(1, LANES):
        is_safe = state.rates[decay] * state.age * _AGES_PER_MEMORY <= 1.0
        if is_safe and loss_change(stage, decay) < loss_change(stage, stage.decay):
            stage.decay = decay
    stage.step = state.learning_rate
    if state.fits_steps and stage.curvature[stage.decay] > 0.0:
        # The least-squares factor from the tree's values to the residuals.
        beta = -stage.slope[stage.decay] / stage.curvature[stage.decay]
        stage.step *= min(max(beta, 0.0), _LONGEST_STEP)
    fade = 1.0 - SYNC_PERIOD / _LOSS_MEMORY
    store(stage.slope, 0, fade * load(stage.slope, 0))
    store(stage.curvature, 0, fade * load(stage.curvature, 0))


@inline
def loss_change(stage: Stage, decay: int) -> float:
    """What a whole step would lately have done to the loss, to second order."""
    return float(stage.slope[decay] + 0.5 * stage.curvature[decay])
