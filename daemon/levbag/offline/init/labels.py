"""The settings that follow from the labels: their wait, their default and their window."""

import math

import numpy as np

from levbag.offline.init.document import Entries, Setting
from levbag.offline.init.event_log import EventLog
from levbag.offline.init.survey import Survey
from levbag.offline.init.wording import YEAR, duration, percent
from levbag_core.encoding.values import class_key, quoted
from levbag_core.features.times import DAY, HOUR, MINUTE

_SHORTEST_WAIT, _LONGEST_WAIT = 5 * MINUTE, 3650 * DAY
_MARGIN = 1.25
_POSITIVES = 200  # Recall over so many is good to about 3 points.
_WINDOWS = [size * 10**power for power in (3, 4, 5) for size in (1, 2, 5)] + [1_000_000]
_ABOUT_THE_WAIT = "How long an event is kept while it waits for its label."
_AFFIRMATIVE = {"1", "true", "yes", "y", "t"}


def max_wait(log: EventLog, length: float) -> tuple[float, Setting]:
    """In milliseconds, and as it is written. `length` is the history's."""
    delays, longest = log.delays(), log.longest_delay
    is_mistyped = delays > np.quantile(delays, 0.95, method="lower") + length + 5 * YEAR
    median, nearly_all = np.quantile(delays[~is_mistyped], (0.5, 0.999), method="lower")
    reason = f"Every label arrived {duration(longest)} after its event."
    if delays.min() < longest:
        reason = (
            f"Half of the labels arrived within {duration(median)} of their event, 99.9% within "
            f"{duration(nearly_all)}, and the slowest after {duration(longest)}."
        )
    covered = longest if longest <= 2 * nearly_all else nearly_all
    shortest = min(_SHORTEST_WAIT, max(length / 10, 1000))
    wait, text = _rounded_up(min(max(covered * _MARGIN, shortest), _LONGEST_WAIT))
    if wait == _LONGEST_WAIT:
        reason += " This is the longest wait that levbag allows."
    else:
        share = "all" if covered == longest else "99.9%"
        reason += f" This wait is long enough for {share} of the labels, with a margin."
    if covered > length / 2:
        reason += f" Slower labels may be missing from a history of {duration(length)}."
    return wait, Setting("max_wait", text, f"{_ABOUT_THE_WAIT} {reason}")


def guessed_wait(length: float) -> tuple[float, Setting]:
    """For labels without times. It is short, so that a backtest learns from most of the history."""
    wait, text = _rounded_up(min(DAY, max(length / 20, 1000)))
    reason = "This is a guess, as the labels have no times. Set it to their real delay."
    return wait, Setting("max_wait", text, f"{_ABOUT_THE_WAIT} {reason}")


def _rounded_up(wait: float) -> tuple[float, str]:
    units = ("d", DAY), ("h", HOUR), ("m", MINUTE)
    unit, size = next((one for one in units if wait >= 2 * one[1]), ("s", 1000))
    return math.ceil(wait / size) * size, f"{math.ceil(wait / size)}{unit}"


def default_label(survey: Survey, default: int, why: str) -> Setting:
    name, other = survey.class_names[default], survey.class_names[1 - default]
    reason = f"{why}, so an event with no label by the end of its wait is not {quoted(other)}."
    if survey.has_only_one_class:
        reason += (
            " The file doesn't name the other class, so this name is made up. You can change it."
        )
    return Setting("default_label", name, reason)


def model_and_metrics(survey: Survey, experts: Setting) -> Entries:
    """The model, with the positive class, and a window that holds enough of that class."""
    names, counts = survey.class_names, survey.class_counts
    if len(names) < 2:
        return [Setting("model", [experts])]
    rarest, total, model = int(np.argmin(counts)), sum(counts), [experts]
    if len(names) == 2:
        positive, why = rarest, "This is the rarer class"
        if class_key(names[1 - rarest]) in _AFFIRMATIVE and counts[rarest] >= total / 4:
            positive, why = 1 - rarest, "Neither class is rare, and this one means yes"
        reason = (
            "The class to detect, which average precision and any threshold refer to. "
            f"{why}: {percent(counts[positive] / total)} of the labels."
        )
        model.append(Setting("positive_class", names[positive], reason))
    share = counts[rarest] / total
    wanted = _POSITIVES / share if len(names) == 2 else min(_POSITIVES / 4 / share, total)
    window = next((size for size in _WINDOWS if size >= wanted), _WINDOWS[-1])
    reason = (
        f"The service's quality metrics cover this many of the latest labels. About "
        f"{window * share:,.0f} of them will be of the rarest class, {quoted(names[rarest])}."
    )
    return [Setting("model", model), Setting("metrics", [Setting("window", window, reason)])]
