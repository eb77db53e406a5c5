"""Shows the model's figures to the monitor, and logs what is new about it."""

import logging
import time
from dataclasses import replace

from levbag.journal.state import ReplicaState
from levbag.models.current import CurrentModels
from levbag.models.model_set import DeployedModels, ModelSet
from levbag.observability.monitor import ChallengerView, ModelView, Monitor
from levbag.observability.warnings import ExampleWarnings, InputWarnings
from levbag.runtime.window_warning import WindowWarning
from levbag_core.encoding.values import quoted
from levbag_core.learning.learner import Learner

_log = logging.getLogger(__name__)
_CHEAP = 0.02  # seconds of CPU. Below it, the gauges keep step with the counters at every commit.
_TIME_SHARE = 0.05  # of the loop's; a very long window is summed up less often than every commit
_RANK_EVERY = 2.0  # seconds, at the soonest
_RANKING_SHARE = 0.005  # of the loop's time
_ENOUGH_EVENTS = 100  # for some to have had each aggregate's key


def view_of(models: ModelSet, generation: int, warnings: list[str]) -> ModelView:
    challengers = {
        name: ChallengerView(
            _view_of_one(one.learner, generation, []),
            len(one.pairs),
            one.pairs.differences(),
            one.standing.is_imported,
        )
        for name, one in models.challengers.items()
    }
    return replace(_view_of_one(models.champion, generation, warnings), challengers=challengers)


def _view_of_one(learner: Learner, generation: int, warnings: list[str]) -> ModelView:
    return ModelView(
        learner=learner.settings.learner,
        generation=generation,
        learned=learner.learned,
        drifts=learner.drifts,
        nbytes=learner.nbytes,
        max_bytes=learner.settings.memory_bytes,
        features=learner.feature_types,
        classes=learner.classes,
        quality=learner.quality.summary(),
        warnings=warnings,
        experts=learner.model.expert_weights,
        threshold=learner.threshold,
    )


def _keyless(keys: dict[str, int]) -> list[str]:
    return [
        f"No event has had the key of the aggregate {quoted(name)}: check the fields in its `by`"
        for name, count in keys.items()
        if not count
    ]


def _without_segments(field: str) -> str:
    return (
        f"No event has had a value in {quoted(field)}, which metrics.by names: check its "
        "spelling, and name a field inside an object with a dot"
    )


class Reporter:
    """Shows a replica's state: its models to requests, and their figures to the `Monitor`."""

    def __init__(self, monitor: Monitor, current: CurrentModels) -> None:
        self.monitor = monitor
        self._current = current
        self._shown: ModelView | None = None
        self._position: tuple[str, int] | None = None
        self._busy_until = 0.0
        self._ranked = (0, 0)  # the generation, and how much it had learned
        self._rank_after = 0.0
        self._input_warnings = InputWarnings()
        self.examples = ExampleWarnings()
        self._window = WindowWarning()
        self._has_offered_experts = False
        self._has_seen_segments = False  # It outlasts a recovery, as the count of events does.
        self.handed_over = 0  # events that this process has taken from scorers

    def show(self, state: ReplicaState) -> None:
        """Call it between transactions, as often as you like."""
        self._current.set(state.models, state.checkpoint.generation)
        self._show_ranking(state)
        self._show_figures(state)

    def _show_ranking(self, state: ReplicaState) -> None:
        if state.models is None:
            return
        started, learner = time.monotonic(), state.models.champion
        generation, ranked = state.checkpoint.generation, self._ranked
        is_due = learner.learned != ranked[1] and started >= self._rank_after
        if generation != ranked[0] or is_due:
            cpu_before = time.thread_time()
            self.monitor.show_ranking(learner.ranking())
            pause = (time.thread_time() - cpu_before) / self._share(_RANKING_SHARE)
            self._ranked = generation, learner.learned
            self._rank_after = started + max(pause, _RANK_EVERY)

    def _show_figures(self, state: ReplicaState) -> None:
        started, position = time.monotonic(), (state.journal_id, state.position)
        if state.models is None or position == self._position or started < self._busy_until:
            return
        cpu_before = time.thread_time()
        learner, label_path = state.models.champion, state.models.spec.input["label"]
        published = self.monitor.published
        answered = published.predictions + self.handed_over
        self._input_warnings.observe(published._replace(predictions=answered), learner.learned)
        warnings = state.models.champion_warnings() + self._input_warnings.warnings(label_path)
        warnings += learner.encoder.notes() + self.examples.warnings
        keys = state.models.aggregates.key_counts if state.models.aggregates else {}
        warnings += state.models.warnings() + (_keyless(keys) if answered >= _ENOUGH_EVENTS else [])
        if (segments := state.segments) is not None:
            self.monitor.metrics.segments.window = segments.beside(learner)
            self._has_seen_segments |= segments.has_seen_field
            if answered >= _ENOUGH_EVENTS and not self._has_seen_segments:
                warnings.append(_without_segments(segments.field))
        view = view_of(state.models, state.checkpoint.generation, warnings)
        self._window.observe(learner, view.generation, view.quality.count)
        view = replace(view, warnings=warnings + self._window.warnings)
        self.monitor.show_waiting(state.checkpoint.waiting.events, state.checkpoint.waiting.labels)
        self.monitor.show_model(view)
        self.monitor.show_aggregates(keys)
        self._log_news(view)
        self._offer_experts(state.models)
        self._shown, self._position = view, position
        if (took := time.thread_time() - cpu_before) > _CHEAP or self._current.has_requests:
            self._busy_until = started + took / self._share(_TIME_SHARE)

    def _share(self, usual: float) -> float:
        """Less of the loop's time while requests come, as they wait for this work."""
        return usual / 10 if self._current.has_requests else usual

    def _offer_experts(self, models: DeployedModels) -> None:
        """Once, where a stored model has only its trees and the config leaves that open."""
        champion = models.champion
        if self._has_offered_experts or champion.model.experts or models.spec.settings.experts:
            return
        if usual := champion.settings.recipe.experts:
            self._has_offered_experts = True
            _log.info(
                "This model has only trees, and a new one would have more experts. To add them "
                f"and keep what it has learned, set model.experts to [{', '.join(usual)}] or to "
                "all, once every process is upgraded"
            )

    def _log_news(self, view: ModelView) -> None:
        before = self._shown
        if before and before.generation != view.generation:
            self._input_warnings.meet_another_model()
        known = before.features if before else {}
        if added := {name: kind for name, kind in view.features.items() if known.get(name) != kind}:
            _log.info("Learning from features", extra={"features": added})
        if classes := [name for name in view.classes if not before or name not in before.classes]:
            _log.info("Learning classes", extra={"classes": classes})
        for warning in view.warnings:
            if not before or warning not in before.warnings:
                _log.warning(warning)
        if (
            self._input_warnings.is_new_drift(view.learned, view.drifts)
            and self.monitor.phase == "leading"
        ):
            self.monitor.metrics.drift_incidents.inc()
            _log.info("Drift: replacing members", extra={"learned": view.learned})
