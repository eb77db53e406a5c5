"""Trials summed up: over seeds for each source and learner, and over sources by rank."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from levbag.offline.analysis.ranking import Nemenyi, average_ranks, nemenyi
from levbag.offline.analysis.scoring import LOWER_IS_BETTER
from levbag.offline.analysis.traces import Trace
from levbag.offline.analysis.trials import Trial
from levbag.offline.evaluation import FIGURES

_COSTS = ("seconds", "model_bytes", "ram_hours")


class Spread(NamedTuple):
    """A figure's mean and standard deviation over seeds. None if any seed left it undefined."""

    mean: float | None
    deviation: float | None  # the sample's, so None for one seed


class Leaderboard:
    """Each learner's mean results on each source, and the learners' ranks over all sources."""

    def __init__(self, trials: Iterable[Trial], metric: str) -> None:
        """`metric` is the one of `FIGURES` by which learners are ranked."""
        self.metric = metric
        self._trials: dict[tuple[str, str], list[Trial]] = {}
        for trial in trials:
            self._trials.setdefault((trial.source.name, trial.settings.learner), []).append(trial)
        self.sources = list(dict.fromkeys(source for source, _ in self._trials))
        self.learners = list(dict.fromkeys(learner for _, learner in self._trials))
        self.seeds = [trial.settings.seed for trial in next(iter(self._trials.values()))]
        scores = [scores for source in self.sources if (scores := self._scores(source))]
        self.ranks = average_ranks(scores)
        """Over the sources where the metric is defined for every learner."""
        self.nemenyi: Nemenyi | None = None
        if len(self.ranks) > 1:
            self.nemenyi = nemenyi(self.ranks, len(scores))

    def spread(self, source: str, learner: str, figure: str) -> Spread:
        return _spread([trial.summary[figure] for trial in self._trials[source, learner]])

    def traces(self, source: str) -> dict[str, list[Trace]]:
        """For each learner, one for each seed."""
        return {
            learner: [trial.trace for trial in self._trials[source, learner] if trial.trace]
            for learner in self.learners
        }

    def summary(self) -> dict[str, object]:
        """The object that `compare --json` prints."""
        return {
            "metric": self.metric,
            "results": [self._result(*names) for names in self._trials],
            "average_ranks": self.ranks,
            "nemenyi": None if self.nemenyi is None else self.nemenyi._asdict(),
        }

    def _result(self, source: str, learner: str) -> dict[str, Any]:
        spreads = {figure: self.spread(source, learner, figure) for figure in FIGURES + _COSTS}
        trials = self._trials[source, learner]
        return {
            "source": source,
            "learner": learner,
            "mean": {figure: spread.mean for figure, spread in spreads.items()},
            "deviation": {figure: spread.deviation for figure, spread in spreads.items()},
            "runs": [{"seed": trial.settings.seed, **trial.summary} for trial in trials],
        }

    def _scores(self, source: str) -> dict[str, float] | None:
        sign = -1 if self.metric in LOWER_IS_BETTER else 1
        scores = {}
        for learner in self.learners:
            if (mean := self.spread(source, learner, self.metric).mean) is None:
                return None
            scores[learner] = sign * mean
        return scores


def _spread(values: Sequence[float | None]) -> Spread:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return Spread(None, None)
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None)
