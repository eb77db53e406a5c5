"""On drift, the worst member is reset to an empty tree.

Chasing a change that is over before its labels arrive only throws away what is known. So where the
labels' age is known, the members may all be replaced at once, but not again and again.
"""

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import clear_bytes
from levbag_core.drift.adwin import DETECTOR_BYTES, detect_rise, window_mean
from levbag_core.engines.hoeffding.member_profiles import PROFILES
from levbag_core.engines.hoeffding.members import (
    Members,
    detector_of,
    options_at,
    state_of,
    tree_of,
)
from levbag_core.engines.hoeffding.vote_weights import label_age
from levbag_core.engines.shared import SYNC_PERIOD
from levbag_core.tree.memory import reset_tree

_LEAST_LIFETIME = 10.0  # the least mean life of a member, in ages of the labels


@inline
def check_for_drift(members: Members, member: int, confidence: float) -> None:
    state_of(members, member).has_risen = detect_rise(detector_of(members, member), confidence)


@kernel
def replace_worst_on_drift(members: Members, classes: int) -> int:
    """Where a member's error has risen, reset the worst of its profile. Returns how many."""
    risen = replaced = 0
    for member in range(len(members.trees)):
        state = state_of(members, member)
        risen |= state.has_risen << state.profile
    earned = SYNC_PERIOD / (_LEAST_LIFETIME * label_age(members.vote_weights) + 1.0)
    for profile in range(PROFILES):
        members.turnover[profile] = max(members.turnover[profile] - earned, 0.0)
        if risen >> profile & 1 and members.turnover[profile] < 1.0:
            worst, alike = _worst_member(members, profile)
            reset_tree(tree_of(members, worst))
            clear_bytes(detector_of(members, worst), DETECTOR_BYTES)
            state = state_of(members, worst)
            state.first_classes, state.seen_weight, state.missed_weight = classes, 0.0, 0.0
            members.turnover[profile] += 1.0 / alike
            replaced += 1
    return replaced


@inline
def _worst_member(members: Members, profile: int) -> tuple[int, int]:
    """The one with the highest error, and of how many.

    AdaBoost's last members always err most, so there only those whose error has risen stand.
    """
    needs_rise = options_at(members.options, 0).boosts_mistakes
    worst, worst_error, alike = 0, -1.0, 0
    for member in range(len(members.trees)):
        if state_of(members, member).profile == profile:
            alike += 1
            error = window_mean(detector_of(members, member))
            if error > worst_error and (state_of(members, member).has_risen or not needs_rise):
                worst, worst_error = member, error
    return worst, alike
