"""The leader's side of late labels: a join for each turn, and what becomes of its results."""

import time

from levbag.config.schema import LateLabelsConfig
from levbag.errors import Failure
from levbag.events.contest import Pupil
from levbag.late.clock import Clock
from levbag.late.join import Join
from levbag.monitoring.joins import JoinMetrics
from levbag.service.context import Context
from levbag.service.facts import Fact, Learned
from levbag.service.term import Term

# Waits end between turns. So under a backlog a turn covers only this part of `max_wait`.
_TURNS_PER_WAIT = 10


class WaitingRoom:
    def __init__(self, context: Context, term: Term) -> None:
        self._term = term
        # With late labels turned off, what still waits must expire, or it would pin the journal.
        self._is_open = context.config.join is not None or term.waiting.needed_from() is not None
        self._config = context.config.join or LateLabelsConfig(max_wait=60)
        self._span = round(self._config.max_wait * 1000 / _TURNS_PER_WAIT)
        # An earlier leader's wall clock may have been ahead.
        self._clock = Clock(min(term.state.cursor.watermark, round(time.time() * 1000)))
        self._metrics = JoinMetrics(term.metrics, context.config.metrics.window)
        self.is_behind = False  # Waits are overdue, and must end before more is read.
        if self._is_open:
            term.inputs.merge_by_time(self._clock, self._span)

    def open_join(self, learner: Pupil) -> Join | None:
        if not self._is_open:
            return None
        if self._clock.watermark:
            self._metrics.show_watermark(self._clock.watermark)
        census = self._term.state.cursor.waiting
        return Join(self._config, learner, self._term.waiting, self._clock, census)

    @property
    def needs_settling(self) -> bool:
        has_moved = self._clock.watermark - self._term.state.cursor.watermark > self._span
        return self.is_behind or has_moved or self._is_over_cap

    def settle(self, join: Join | None) -> list[Fact]:
        """Ends the waits that are due, and returns all of the join's facts."""
        if join is None:
            return []
        self.is_behind = not join.expire()
        if self._is_over_cap and self._config.when_full == "stop" and not self.is_behind:
            raise Failure(
                f"More than late_labels.max_waiting ({self._config.max_waiting}) events and labels "
                "would be waiting. Nothing is lost: raise it, or set late_labels.when_full to "
                "evict, and start again."
            )
        self._term.state.cursor.watermark = self._clock.watermark
        return [*join.close(), Learned(join.learned)]

    def count(self, join: Join | None) -> None:
        """Call it once the join's facts are committed."""
        if join is not None:
            self._metrics.count(join.report.events, join.report.labels, join.report.delays)

    @property
    def _is_over_cap(self) -> bool:
        cap = self._config.max_waiting
        return cap is not None and self._term.state.cursor.waiting.total > cap
