"""`--score-from` and `--budget`: the figures of a source's later events, and a threshold."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.errors import BadUsage
from levbag.offline.analysis.scoring import Classes
from levbag.offline.history.columns import column
from levbag_core.aggregates.inputs import TIME
from levbag_core.encoding.values import class_key
from levbag_core.evaluation.quality import Quality, Summary
from levbag_core.features.times import DAY, BadTime, format_time, parse_time
from levbag_core.learning.learner import Learner


class Start(NamedTuple):
    """Where scoring starts: after a share of the events, or at a time."""

    share: float = 0.0
    time: float | None = None

    @classmethod
    def parse(cls, text: str, day_first: bool | None, has_times: bool) -> "Start":
        if text.rstrip().endswith("%"):
            return cls(share=_percentage(text, "--score-from", "50%"))
        try:
            # 0.5 or 50 is surely meant as a share, and as a time it would score everything.
            if abs(time := parse_time(text, day_first)) > 100_000:
                if has_times:
                    return cls(time=time)
                raise BadUsage(
                    "--score-from a time needs the events' times: give --time, or a share such "
                    "as 50%."
                )
        except BadTime as error:
            raise BadUsage(f"--score-from {error}. For a share, write such as 50%.") from None
        raise BadUsage(f"--score-from takes a time, or a share such as 50%, not {text!r}.")

    def check_against(self, first_event: int) -> None:
        """A count of rows, or a year alone, would pass for seconds since 1970."""
        if self.time is not None and self.time < first_event - 365 * DAY:
            raise BadUsage(
                f"--score-from is read as {format_time(self.time)}, long before the first event: "
                "give a whole date, or a share such as 50%."
            )


def parse_budget(text: str) -> float:
    if not (share := _percentage(text, "--budget", "0.5%")):
        raise BadUsage("--budget must be above 0%.")
    return share


def _percentage(text: str, flag: str, example: str) -> float:
    number, sign, rest = text.strip().partition("%")
    try:
        if sign and not rest and 0 <= (share := float(number) / 100) < 1:
            return share
    except ValueError:
        pass
    raise BadUsage(f"{flag} takes a share below 100%, such as {example}, not {text!r}.")


def _count(share: float, whole: int) -> int:
    return math.floor(round(share * whole, 6))  # 29% of 100 is 28.999...


class ScoredPart:
    """Scores what was served for the events from some start on, whenever their labels come."""

    def __init__(self, start: Start, events: int, budget: float | None) -> None:
        """`events` is how many the source has. Only a share needs it."""
        self._start, self._skipped, self._budget = start, _count(start.share, events), budget
        self._classes, self._quality = Classes(), Quality(None)
        self.unanswered = 0  # events that were served before the model knew a class
        # For a budget: the events' classes, and the probabilities of those that may be positive.
        self._truths: list[NDArray[np.int32]] = []
        self._given: list[dict[str, NDArray[np.float64]]] = []

    def add(self, learned: EventBatch, learner: Learner) -> None:
        is_scored = learned.times > self._skipped
        if self._start.time is not None:
            is_scored = column(learned, TIME) >= self._start.time
        scored = self._classes.scored(learned, among=is_scored)
        self._quality.update(*scored)
        self.unanswered += int(np.count_nonzero(scored.predicted < 0))
        if self._budget is None:
            return
        named, answers = learner.settings.positive_class, learned.predictions.champion
        if named is None and len(self._classes.names) > 2:
            raise BadUsage(
                "--budget flags one class, and there are more than two: name it, with "
                "--set positive_class=NAME."
            )
        self._truths.append(scored.truth)
        self._given.append(
            {
                class_key(name): np.nan_to_num(answers.probabilities[is_scored, at])
                for at, name in enumerate(answers.classes)
                if named is None or at == learner.encoder.class_of(named)
            }
        )

    def summary(self, learner: Learner) -> Summary:
        self._quality.positive = learner.quality.positive
        return self._quality.summary()

    def within_budget(self, learner: Learner) -> dict[str, object] | None:
        """The lowest threshold that flags no more than the budget. Equal scores go together."""
        if self._budget is None:
            return None
        positive = learner.positive_class()
        if positive is None or not self._classes.knows(positive):
            raise BadUsage("--budget needs a class to flag, and no label has the positive class.")
        parts = zip(self._truths, self._given, strict=True)
        key = class_key(positive)
        scores = np.concatenate([given.get(key, np.zeros(len(truth))) for truth, given in parts])
        is_positive = np.concatenate(self._truths) == self._classes.number(positive)
        allowed = min(_count(self._budget, len(scores)), len(scores) - 1)
        is_flagged = scores > np.sort(scores)[-1 - allowed]
        flagged, found = int(is_flagged.sum()), int((is_flagged & is_positive).sum())
        return {
            "share": self._budget,
            "class": positive,
            "threshold": float(scores[is_flagged].min()) if flagged else None,
            "flagged": flagged,
            "precision": found / flagged if flagged else None,
            "recall": found / int(is_positive.sum()) if is_positive.any() else None,
        }
