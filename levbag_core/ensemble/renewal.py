"""On drift, the worst member starts afresh.

Chasing a change that is over before its labels arrive only throws away what is known. So where the
labels' age is known, the members may all be replaced at once, but not again and again.
"""

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import clear_bytes
from levbag_core.drift.adwin import DETECTOR_BYTES, detect_rise, window_mean
from levbag_core.ensemble.members import Members, detector_of, method_at, state_of, tree_of
from levbag_core.ensemble.temperaments import TEMPERAMENTS
from levbag_core.ensemble.weighing import label_age
from levbag_core.stages.shared import MEETING_PERIOD
from levbag_core.tree.memory import plant

_LIFE = 10.0  # the least mean life of a member, in ages of the labels


@inline
def check_for_drift(members: Members, member: int, confidence: float) -> None:
    state_of(members, member).has_risen = detect_rise(detector_of(members, member), confidence)


@kernel
def replace_worst_on_drift(members: Members, classes: int) -> int:
    """Where a member's error has risen, start the worst of its like afresh. Returns how many."""
    risen = replaced = 0
    for member in range(len(members.trees)):
        state = state_of(members, member)
        risen |= state.has_risen << state.temperament
    earned = MEETING_PERIOD / (_LIFE * label_age(members.weighing) + 1.0)
    for temperament in range(TEMPERAMENTS):
        members.turnover[temperament] = max(members.turnover[temperament] - earned, 0.0)
        if risen >> temperament & 1 and members.turnover[temperament] < 1.0:
            worst, alike = _worst_member(members, temperament)
            plant(tree_of(members, worst))
            clear_bytes(detector_of(members, worst), DETECTOR_BYTES)
            state = state_of(members, worst)
            state.first_classes, state.seen_weight, state.missed_weight = classes, 0.0, 0.0
            members.turnover[temperament] += 1.0 / alike
            replaced += 1
    return replaced


@inline
def _worst_member(members: Members, temperament: int) -> tuple[int, int]:
    """The one with the highest error, and of how many.

    AdaBoost's last members always err most, so there only those whose error has risen stand.
    """
    needs_rise = method_at(members.method, 0).boosts_mistakes
    worst, worst_error, alike = 0, -1.0, 0
    for member in range(len(members.trees)):
        if state_of(members, member).temperament == temperament:
            alike += 1
            error = window_mean(detector_of(members, member))
            if error > worst_error and (state_of(members, member).has_risen or not needs_rise):
                worst, worst_error = member, error
    return worst, alike
