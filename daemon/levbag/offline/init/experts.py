"""Chooses the experts: all of them, where the history's rate of labels leaves room."""

import numpy as np

from levbag.offline.init.document import Setting
from levbag.offline.init.statistics import Floats
from levbag.offline.init.survey import Survey
from levbag.offline.init.time_roles import TimeRoles
from levbag_core.features.times import MINUTE
from levbag_core.presets import PRESETS

_FAST_EXPERTS = list(PRESETS["levbag"].experts or ())
# With all experts a label takes up to 150 microseconds, so these take a seventh of a core.
_MOST_LABELS_A_SECOND = 1000
_MOST_UNTIMED_LABELS = 1_000_000  # A backtest of more would take minutes.
_ABOUT = (
    "The experts are the learners whose predictions are combined. 'boosted' is often the most "
    "accurate, and by far the slowest."
)


def experts_setting(survey: Survey, times: TimeRoles, has_default_label: bool) -> Setting:
    labels = survey.rows if has_default_label else survey.labeled
    if times.event is None:
        has_room = labels <= _MOST_UNTIMED_LABELS
        reason = f"The history has {labels:,} labels, and no times to show how fast they arrive."
    else:
        # A default label comes at a fixed time after its event.
        timed = times.event if has_default_label else times.label or times.event
        rate = labels * _peak_share(timed.times[timed.is_present])
        has_room = rate <= _MOST_LABELS_A_SECOND
        figure = f"about {rate:,.0f} labels" if rate >= 1.5 else "at most one label"
        reason = f"At its busiest, the history has {figure} a second."
    if not has_room:
        advice = "That is too many for 'boosted', so it is left out. To try it, set this to all."
        return Setting("experts", _FAST_EXPERTS, f"{_ABOUT} {reason} {advice}")
    advice = (
        f"So all experts are used. If you expect over {_MOST_LABELS_A_SECOND:,} labels a second, "
        f"set this to [{', '.join(_FAST_EXPERTS)}]."
    )
    return Setting("experts", "all", f"{_ABOUT} {reason} {advice}")


def _peak_share(times: Floats) -> float:
    """The share of these times that fall in one second of the busiest minute.

    Times that are rounded more coarsely, such as dates, are spread over their step.
    """
    distinct = np.unique(times)
    if len(distinct) < 2:
        return 0.0
    step = float(np.median(np.diff(distinct)))
    span = max(min(MINUTE, float(np.ptp(distinct)) + step), step)
    counts = np.unique((times - distinct[0]) // span, return_counts=True)[1]
    return float(counts.max() / len(times) / (span / 1000))
