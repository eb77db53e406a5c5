"""The aggregates' clock: how far the events' own times have come, in milliseconds since 1970.

No single event moves it, and it doesn't follow late events back. It does go back from a jump
that turns out to have been a mistake. Its state is an array of floats, which snapshots store.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline

_DAY = 86_400_000.0
_RECENT = 4  # events
_LONGEST_JUMP = 30 * _DAY  # past all recent events, beyond which a time needs a second event
_MOST_SUPPORT = 100_000  # events
# The array's places: the recent events' times as given and as trusted; the clock's own time; the
# events since it last jumped by over a day; and those in a row that were over a day behind it.
_GIVEN, _TRUSTED, _TIME, _SUPPORT, _BEHIND = 0, _RECENT, *range(2 * _RECENT, 2 * _RECENT + 3)

Clock = NDArray[np.float64]


def new_clock() -> Clock:
    return np.append(np.full(_SUPPORT, -np.inf), [0.0, 0.0])


def put_back(clock: Clock, time: float) -> None:
    """Forgets any later time."""
    clock[:_SUPPORT] = np.minimum(clock[:_SUPPORT], time)


@inline
def tick(clock: Clock, time: float) -> float:
    """Notes an event, and returns the time at which it counts: its own, unless that is alone."""
    given = _latest(clock, _GIVEN)
    is_alone = math.isfinite(clock[_TIME]) and time > given + _LONGEST_JUMP
    trusted = _latest(clock, _TRUSTED) if is_alone else time
    confirmed = min(time, given)  # Two recent events have reached it.
    for place in range(_RECENT - 1):
        clock[_GIVEN + place] = clock[_GIVEN + place + 1]
        clock[_TRUSTED + place] = clock[_TRUSTED + place + 1]
    clock[_GIVEN + _RECENT - 1], clock[_TRUSTED + _RECENT - 1] = time, trusted

    clock[_BEHIND] = clock[_BEHIND] + 1 if time < clock[_TIME] - _DAY else 0
    if clock[_BEHIND] > max(clock[_SUPPORT], _RECENT):
        clock[_TIME], clock[_SUPPORT], clock[_BEHIND] = confirmed, 0, 0
    elif clock[_BEHIND] == 0:
        has_jumped = confirmed > clock[_TIME] + _DAY
        clock[_SUPPORT] = 0 if has_jumped else min(clock[_SUPPORT] + 1, _MOST_SUPPORT)
        clock[_TIME] = max(clock[_TIME], confirmed)
    return trusted


@inline
def label_time(clock: Clock, event_time: float) -> float:
    """When a label counts that comes now: at the clock's time, and not before its own event."""
    latest = _latest(clock, _TRUSTED)
    own = min(event_time, latest) if math.isfinite(latest) else event_time
    return float(own if own > clock[_TIME] else clock[_TIME])


@inline
def is_plausible(clock: Clock, time: float) -> bool:
    """False for NaN, and for a time over a day ahead of the clock and of all recent events."""
    return bool(time <= max(clock[_TIME], _latest(clock, _TRUSTED)) + _DAY)


@inline
def _latest(clock: Clock, first: int) -> float:
    latest = -np.inf
    for place in range(first, first + _RECENT):
        latest = max(latest, clock[place])
    return float(latest)
