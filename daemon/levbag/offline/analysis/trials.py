"""One evaluation for each source, seed and learner. Each source is parsed as seldom as can be."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from levbag.config.late_labels import LateLabelsConfig
from levbag.offline.analysis.recording import Recording, Replay, recorded
from levbag.offline.analysis.traces import Trace, Tracer
from levbag.offline.evaluation import Evaluation
from levbag.offline.opening import is_file
from levbag.offline.scored_part import ScoredPart, Start
from levbag.offline.source import Follow, Source
from levbag_core.settings import Settings

OpenSource = Callable[[str, int], AbstractContextManager[Source]]  # by name and seed


class Trial(NamedTuple):
    """The results of one learner on one source, with one seed."""

    source: Source  # read to its end
    settings: Settings
    summary: dict[str, Any]  # what `evaluate --json` prints
    warnings: list[str]
    trace: Trace | None


class Backtest(NamedTuple):
    """What all of a command's evaluations share: when labels come, and how progress is shown."""

    follow: Follow
    late_labels: LateLabelsConfig | None = None
    delay: int | None = None

    def evaluation(
        self, source: Source, settings: Settings, scored: ScoredPart | None = None
    ) -> Evaluation:
        return Evaluation(source, settings, self.late_labels, self.delay, scored)


@dataclass(frozen=True)
class TrialRunner:
    """Runs the trials of `levbag compare`. A traced trial also keeps what its plots need."""

    backtest: Backtest
    is_traced: bool = False
    score_from: Start | None = None

    def run_all(
        self,
        open_source: OpenSource,
        sources: Sequence[str],
        learners: Sequence[Settings],
        seeds: Sequence[int],
    ) -> Iterator[Trial]:
        with ExitStack() as stack:
            # All are opened now, so that a mistake in the last doesn't wait for the others' runs.
            opened = [stack.enter_context(open_source(name, seeds[0])) for name in sources]
            for name, source in zip(sources, opened, strict=True):
                yield from self._run_on(source, learners, seeds if is_file(name) else seeds[:1])
                for seed in () if is_file(name) else seeds[1:]:
                    with open_source(name, seed) as reseeded:
                        yield from self._run_on(reseeded, learners, [seed])

    def run(self, recording: Recording, settings: Settings) -> Trial:
        source = Replay(recording)
        if self.score_from and source.timing:
            self.score_from.check_against(source.timing.first)
        scored = self.score_from and ScoredPart(self.score_from, recording.events, budget=None)
        evaluation = self.backtest.evaluation(source, settings, scored)
        tracer = Tracer(evaluation.models, recording.rows) if self.is_traced else None
        deque(self.backtest.follow(evaluation.results(tracer), source, settings.learner), maxlen=0)
        summary = evaluation.summary()
        trace = None if tracer is None else tracer.finish()
        return Trial(source, settings, summary, evaluation.warnings(), trace)

    def _run_on(
        self, source: Source, learners: Sequence[Settings], seeds: Sequence[int]
    ) -> Iterator[Trial]:
        with recorded(source, self.backtest.follow) as recording:
            for seed in seeds:
                for settings in learners:
                    yield self.run(recording, replace(settings, seed=seed))
