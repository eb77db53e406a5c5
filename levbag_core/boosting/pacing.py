"""How quickly a tree's leaves forget, and how far it steps.

Short memories win where labels come in runs, and long ones on noise. So a leaf keeps its sums at
eight paces, and each tree serves the one that would lately have lowered the loss most. A pace is
judged with fresh labels, so it is served only while labels are prompt enough for it.
"""

import numpy as np

from levbag_core.boosting.layout import Plan, Stage
from levbag_core.compiled.jit import inline
from levbag_core.compiled.lanes import LANES, load, store
from levbag_core.stages.shared import MEETING_PERIOD

# In examples taught. The longest is as much as a float32 sum can hold.
MEMORIES = np.array([2**18, 2**13, 2**10, 2**8, 2**6, 2**4, 2**2, 1.5])
_JUDGING_MEMORY = 2000
_AGES_PER_MEMORY = 10.0
_AGE_MEMORY = 100
_LONGEST_STEP = 2.0


@inline
def learn_age(plan: Plan, age: int, taught: int) -> None:
    plan.age += (age - plan.age) / min(taught, _AGE_MEMORY)


@inline
def settle_pace(stage: Stage, plan: Plan) -> None:
    stage.pace = 0
    for pace in range(1, LANES):
        is_safe = plan.rates[pace] * plan.age * _AGES_PER_MEMORY <= 1.0
        if is_safe and loss_change(stage, pace) < loss_change(stage, stage.pace):
            stage.pace = pace
    stage.step = plan.learning_rate
    if plan.fits_steps and stage.curvature[stage.pace] > 0.0:
        # The least-squares factor from the tree's values to the residuals.
        beta = -stage.slope[stage.pace] / stage.curvature[stage.pace]
        stage.step *= min(max(beta, 0.0), _LONGEST_STEP)
    fade = 1.0 - MEETING_PERIOD / _JUDGING_MEMORY
    store(stage.slope, 0, fade * load(stage.slope, 0))
    store(stage.curvature, 0, fade * load(stage.curvature, 0))


@inline
def loss_change(stage: Stage, pace: int) -> float:
    """What a whole step would lately have done to the loss, to second order."""
    return float(stage.slope[pace] + 0.5 * stage.curvature[pace])
