"""The leader's side of late labels: a join for each turn, and what becomes of its results."""

from levbag.config.schema import Config, LateLabelsConfig
from levbag.errors import Failure
from levbag.events.learner import Learner
from levbag.late.clock import Clock
from levbag.late.join import Join
from levbag.monitoring.joins import JoinMetrics
from levbag.service.facts import Fact, Learned
from levbag.service.term import Term


class WaitingRoom:
    def __init__(self, config: Config, term: Term) -> None:
        self._term = term
        self._config = config.join
        if self._config is None and term.waiting.needed_from() is not None:
            # Late labels were turned off. What still waits must expire, or it pins the journal.
            self._config = LateLabelsConfig(max_wait=1)
        self._clock = Clock(term.state.cursor.watermark)
        self._metrics = JoinMetrics(term.metrics, config.metrics.window)
        if self._config is not None:
            term.inputs.merge_by_time(self._clock)

    def open_join(self, learner: Learner) -> Join | None:
        if self._config is None:
            return None
        census = self._term.state.cursor.waiting
        return Join(self._config, learner, self._term.waiting, self._clock, census)

    def settle(self, join: Join | None) -> list[Fact]:
        """Ends the waits that are due, and returns all of the join's facts."""
        if join is None or self._config is None:
            return []
        join.expire()
        cursor, cap = self._term.state.cursor, self._config.max_waiting
        if self._config.when_full == "stop" and cap is not None and cursor.waiting.total > cap:
            raise Failure(
                f"More than late_labels.max_waiting ({cap}) events and labels would be waiting. "
                "Nothing is lost: raise it, or set late_labels.when_full to evict, and start again."
            )
        cursor.watermark = self._clock.watermark
        return [*join.close(), Learned(join.learned)]

    def count(self, join: Join | None) -> None:
        """Call it once the join's facts are committed."""
        if join is not None:
            self._metrics.count(join.report.events, join.report.labels, join.report.delays)
