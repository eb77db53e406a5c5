"""One evaluation of a search: of the first part alone, or of all rows with the rest set apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from levbag.batch.events import EventBatch
from levbag.offline.analysis.recording import Recording, Replay
from levbag.offline.analysis.scoring import Classes
from levbag.offline.analysis.trials import Backtest
from levbag.offline.evaluation import FIGURES, Evaluation
from levbag.offline.source import Source
from levbag_core.evaluation.quality import Quality
from levbag_core.evaluation.totals import Scored
from levbag_core.settings import Settings

Figures = dict[str, float | None]
STRETCHES = 10


class Stopped(Exception):
    """The user has asked not to wait for this run."""


class FirstPartResult(NamedTuple):
    """The scores of a run on the rows that are searched on, and how many labels it learned."""

    figures: Figures
    labels: int


class FullResult(NamedTuple):
    """The results of a run on all rows, with separate scores for those not searched on."""

    source: Source  # read to its end
    summary: dict[str, object]  # what `evaluate --json` prints
    warnings: list[str]
    rest: Figures
    stretches: list[Figures]  # of the rest, in order


@dataclass(frozen=True)
class TuningRunner:
    """Evaluates settings on a recording: on its first rows, or on all."""

    recording: Recording
    first_rows: int
    backtest: Backtest
    check_stop: Callable[[], None]  # raises `Stopped`

    def first_part(self, settings: Settings, verb: str) -> FirstPartResult:
        source = Replay(self.recording, self.first_rows)
        source.name = f"the first {self.first_rows:,} rows of {source.name}"
        evaluation = self.backtest.evaluation(source, settings)
        self._run(evaluation, source, verb)
        return FirstPartResult(_figures(evaluation.learner.quality), evaluation.learner.learned)

    def whole(self, settings: Settings, first_labels: int, verb: str) -> FullResult:
        """The model learns from the first row on, as it would have in service."""
        source = Replay(self.recording)
        evaluation = self.backtest.evaluation(source, settings)
        expected = (self.recording.rows - self.first_rows) * first_labels / self.first_rows
        # By event time, the first part's labels are not the first to come.
        skipped = (0, self.first_rows) if source.timing else (first_labels, 0)
        rest = _HoldoutScores(*skipped, max(1, round(expected / STRETCHES)))
        summary = self._run(evaluation, source, verb, rest)
        for quality in (rest.quality, *rest.stretches):
            quality.positive = evaluation.learner.quality.positive
        stretches = list(map(_figures, rest.stretches))
        return FullResult(source, summary, evaluation.warnings(), _figures(rest.quality), stretches)

    def _run(
        self,
        evaluation: Evaluation,
        source: Source,
        verb: str,
        rest: "_HoldoutScores | None" = None,
    ) -> dict[str, object]:
        for result in self.backtest.follow(evaluation.results(), source, verb):
            if rest is not None:
                rest.add(result.learned)
            self.check_stop()
        return evaluation.summary()


class _HoldoutScores:
    """Scores the labels after the first few labels and events, together and in stretches."""

    def __init__(self, skipped: int, skipped_events: int, stretch_labels: int) -> None:
        self.quality = Quality(None)
        self.stretches = [Quality(None) for _ in range(STRETCHES)]
        self._classes = Classes()
        self._at, self._stretch_labels = -skipped, stretch_labels
        self._skipped_events = skipped_events

    def add(self, events: EventBatch) -> None:
        is_later = events.times > self._skipped_events
        scored = self._classes.scored(events, among=is_later)
        self.quality.update(*_part(scored, -self._at, len(scored.truth)))
        for number, stretch in enumerate(self.stretches):
            start = number * self._stretch_labels - self._at
            end = (
                len(scored.truth) if stretch is self.stretches[-1] else start + self._stretch_labels
            )
            stretch.update(*_part(scored, start, end))
        self._at += len(scored.truth)


def _part(scored: Scored, start: int, end: int) -> Scored:
    part = slice(max(start, 0), max(end, 0))
    return Scored(scored.truth[part], scored.predicted[part], scored.probability[part])


def _figures(quality: Quality) -> Figures:
    summary = quality.summary()
    return {figure: getattr(summary, figure) for figure in FIGURES}
