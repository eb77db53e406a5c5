"""Optuna's search on the first part, and the judgement of its best on the rest."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import optuna
from optuna.trial import TrialState

from levbag.errors import BadUsage
from levbag.offline.analysis.scoring import LOWER_IS_BETTER
from levbag.offline.tuning.runs import Figures, FullResult, TuningRunner
from levbag.offline.tuning.space import Space, nearest_point
from levbag_core.settings import Settings

_RANDOM_SHARE = 3  # A third of the trials are drawn at random, before the sampler takes aim.
_MOST_RANDOM = 20
_DIGITS = 3


class Attempt(NamedTuple):
    """One choice of settings that the search tried, and its scores."""

    changes: dict[str, Any]  # to the untuned settings
    figures: Figures  # on the first part


class Search:
    """Looks for better settings. It never ends on worse ones than the untuned."""

    def __init__(self, runs: TuningRunner, untuned: Settings, metric: str) -> None:
        self.runs, self.untuned, self.metric = runs, untuned, metric
        figures, self._first_labels = runs.first_part(untuned, "Untuned")
        if figures[metric] is None:
            raise BadUsage(
                f"{metric} is undefined on the first {runs.first_rows:,} rows: kappas need more "
                "than one class, and roc_auc and average_precision exactly two. Give another "
                "--metric, or a larger --fraction."
            )
        self.baseline = self.best = Attempt({}, figures)
        self.attempts: list[Attempt] = []
        self.judged: tuple[FullResult, FullResult] | None = None  # untuned and tuned

    @property
    def tuned(self) -> Settings:
        return replace(self.untuned, **self.best.changes)

    def explore(self, space: Space, trials: int, tell: Callable[[Attempt], None]) -> None:
        """If it is stopped, the trials that have ended stand."""
        start = nearest_point(space, self.untuned)
        study = self._new_study(space, start, trials)
        for number in range(1, trials + 1):
            trial = study.ask(dict(space))
            # What is run is what is printed, so the config gives the very same figures.
            drawn = ((name, trial.params[name]) for name in space)
            changes = {name: _rounded(value) for name, value in drawn if value != start[name]}
            attempt = Attempt(changes, self._figures_with(changes, f"Trial {number}"))
            self.attempts.append(attempt)
            if (merit := self._merit(attempt.figures)) is None:
                study.tell(trial, state=TrialState.FAIL)
            else:
                study.tell(trial, merit)
                if self._lead(attempt.figures, self.best.figures) > 0:
                    self.best = attempt
            tell(attempt)

    def judge(self) -> None:
        untuned = tuned = self.runs.whole(self.untuned, self._first_labels, "Untuned, all rows")
        if self.best.changes:
            tuned = self.runs.whole(self.tuned, self._first_labels, "Tuned, all rows")
        self.judged = untuned, tuned

    def lead_on_the_rest(self) -> tuple[float, int, int]:
        """How much better tuned is, and in how many stretches it is ahead and behind."""
        assert self.judged is not None
        untuned, tuned = self.judged
        leads = list(map(self._lead, tuned.stretches, untuned.stretches))
        ahead, behind = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
        return self._lead(tuned.rest, untuned.rest), ahead, behind

    def _new_study(self, space: Space, start: dict[str, Any], trials: int) -> optuna.Study:
        """It is told of the untuned settings, so that the sampler can look near them."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            seed=self.untuned.seed % 2**32,
            n_startup_trials=1 + min(math.ceil(trials / _RANDOM_SHARE), _MOST_RANDOM),
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        merit = self._merit(self.baseline.figures)
        study.add_trial(optuna.create_trial(params=start, distributions=dict(space), value=merit))
        return study

    def _figures_with(self, changes: dict[str, Any], verb: str) -> Figures:
        """Undefined if `max_memory` has no room for these settings, or for all rows under them."""
        with suppress(BadUsage):
            figures, labels = self.runs.first_part(replace(self.untuned, **changes), verb)
            if labels == self._first_labels:
                return figures
        return dict.fromkeys(self.baseline.figures)

    def _merit(self, figures: Figures) -> float | None:
        value = figures[self.metric]
        return -value if value is not None and self.metric in LOWER_IS_BETTER else value

    def _lead(self, first: Figures, second: Figures) -> float:
        own, other = self._merit(first), self._merit(second)
        return 0.0 if own is None or other is None else own - other


def _rounded(value: Any) -> Any:
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value
