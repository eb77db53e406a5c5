"""The state of a replica as operators see it. The loop writes; the HTTP thread reads."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import add
from typing import Any, Literal, get_args

from prometheus_client import Gauge

from levbag.config.schema import CHAMPION
from levbag.observability.metrics import Metrics
from levbag.observability.warnings import RecordCounts
from levbag_core.evaluation.quality import Summary

Phase = Literal["starting", "recovering", "standby", "leading", "scoring", "stopping"]
Source = Literal["loop", "kafka", "registry", "learner"]  # of a problem

_Gauges = dict[tuple[Gauge, tuple[str, ...]], float | None]  # by gauge and its own labels

_MOST_RANKED = 20
_STALLED_AFTER = 120.0  # seconds: well over the longest that the loop waits for the broker


@dataclass(frozen=True)
class ModelView:
    """A model's figures as of a commit. Names of features and classes, and never a value."""

    learner: str
    generation: int
    learned: int
    drifts: int
    nbytes: int
    max_bytes: int
    features: Mapping[str, str]
    classes: list[str]
    quality: Summary
    warnings: list[str] = field(default_factory=list)
    experts: Mapping[str, float] = field(default_factory=dict)  # their weights
    threshold: float | None = None
    challengers: "Mapping[str, ChallengerView]" = field(default_factory=dict)


@dataclass(frozen=True)
class ChallengerView:
    """A challenger's figures, and how they differ from the champion's on the same events."""

    model: ModelView
    pairs: int
    differences: Mapping[str, tuple[float | None, float | None]]  # by figure: mean and margin
    is_imported: bool = False

    def status(self) -> dict[str, Any]:
        model = self.model
        return {
            "learner": model.learner,
            "experts": model.experts,
            "imported": self.is_imported,
            "learned": model.learned,
            "drifts": model.drifts,
            "model_bytes": model.nbytes,
            "accuracy": model.quality.accuracy,
            "kappa": model.quality.kappa,
            "threshold": model.threshold,
            "pairs": self.pairs,
            "difference": {
                figure: {"mean": mean, "margin": margin}
                for figure, (mean, margin) in self.differences.items()
            },
        }


class Monitor:
    """Holds what /metrics, /healthz, /readyz and /status report. The `show_` methods set it."""

    def __init__(self, model: str, role: str = "all") -> None:
        self.metrics = Metrics(model, role)
        self.metrics.ready.set_function(lambda: self.is_ready)
        self.metrics.leader.set_function(lambda: self.phase == "leading")
        self.phase: Phase = "starting"
        self.connected = False
        self.lacks_model: Callable[[], bool] = lambda: False  # to answer requests with
        # Every source has its key from the start, so that other threads can always iterate.
        self._problems: dict[Source, str | None] = dict.fromkeys(get_args(Source))
        self._topic_warnings: list[str] = []
        self.published = RecordCounts()
        self._waiting = 0
        self._aggregates: set[str] = set()
        self._lag: int | None = None
        self._view: ModelView | None = None
        self._ranking: list[tuple[str, float]] = []
        self._series: set[tuple[Gauge, tuple[str, ...]]] = set()
        self.beat()

    def beat(self) -> None:
        self.last_beat = time.monotonic()
        self.metrics.last_loop.set_to_current_time()

    @property
    def is_healthy(self) -> bool:
        return time.monotonic() - self.last_beat < _STALLED_AFTER

    @property
    def is_ready(self) -> bool:
        is_running = self.phase in ("standby", "leading", "scoring")
        return self.connected and is_running and not self.lacks_model()

    @property
    def why_not_ready(self) -> str:
        has_no_model = self.phase == "standby" and self.lacks_model()
        return self.problem or ("waiting for a first model" if has_no_model else self.phase)

    @property
    def view(self) -> ModelView | None:
        return self._view

    @property
    def problem(self) -> str | None:
        """All that the replica is waiting for, if anything."""
        return ". ".join(dict.fromkeys(filter(None, self._problems.values()))) or None

    def show_problem(self, source: Source, problem: str | None) -> None:
        """None clears this source's problem, and leaves those of the others."""
        self._problems[source] = problem

    def show_topic_risks(self, at_risk: Mapping[str, bool], warnings: list[str]) -> None:
        """By topic, whether its replication lets Kafka lose records; and the same in words."""
        for topic, is_at_risk in at_risk.items():
            self.metrics.topic_at_risk.labels(self.metrics.model, topic).set(is_at_risk)
        self._topic_warnings = warnings

    def count_published(self, counts: RecordCounts) -> None:
        self.published = RecordCounts(*map(add, self.published, counts))

    def show_lag(self, by_topic: Mapping[str, int] | None) -> None:
        """None when this replica isn't the one that reads."""
        self._lag = None if by_topic is None else sum(by_topic.values())
        if by_topic is None:
            self.metrics.lag.clear()
        for topic, records in (by_topic or {}).items():
            self.metrics.lag.labels(self.metrics.model, topic).set(records)

    def show_drift(self, scores: Callable[[], Mapping[str, float]] | None) -> None:
        """None when this replica reads no events."""
        self.metrics.feature_drift.source = scores or dict

    def show_model_age(self, seconds: Callable[[], float]) -> None:
        self.metrics.model_age.labels(self.metrics.model).set_function(seconds)

    def show_warnings(self, warnings: list[str]) -> None:
        if self._view is not None and warnings != self._view.warnings:
            self._view = replace(self._view, warnings=warnings)

    def show_waiting(self, events: int, labels: int) -> None:
        self._waiting = events
        self.metrics.waiting_events.set(events)
        self.metrics.waiting_labels.set(labels)

    def show_aggregates(self, keys: Mapping[str, int]) -> None:
        """By aggregate, how many keys it holds."""
        for name, count in keys.items():
            self.metrics.aggregate_keys.labels(self.metrics.model, name).set(count)
        for name in self._aggregates - keys.keys():
            self.metrics.aggregate_keys.remove(self.metrics.model, name)
        self._aggregates = set(keys)

    def show_model(self, view: ModelView) -> None:
        self._view = view
        self.metrics.predicted.start_at_zero(view.classes)
        self.metrics.labels.start_at_zero(view.classes)
        by_contender = {CHAMPION: self._gauges_of(view)}
        by_contender[CHAMPION][self.metrics.generation, ()] = view.generation
        for name, challenger in view.challengers.items():
            by_contender[name] = self._gauges_of(challenger.model) | self._paired(challenger)
        values = {
            (gauge, (self.metrics.model, contender, *labels)): value
            for contender, gauges in by_contender.items()
            for (gauge, labels), value in gauges.items()
            if value is not None
        }
        for (gauge, labels), value in values.items():
            gauge.labels(*labels).set(value)
        for gauge, labels in self._series - values.keys():
            gauge.remove(*labels)
        self._series = set(values)

    def show_ranking(self, shares: Mapping[str, float]) -> None:
        """They are by feature, highest first."""
        self._ranking = list(islice(shares.items(), _MOST_RANKED))

    def _paired(self, view: ChallengerView) -> _Gauges:
        gauges: _Gauges = {(self.metrics.pairs, ()): view.pairs}
        for figure, (mean, margin) in view.differences.items():
            gauges[self.metrics.difference, (figure,)] = mean
            gauges[self.metrics.margin, (figure,)] = margin
        return gauges

    def _gauges_of(self, view: ModelView) -> _Gauges:
        metrics, quality = self.metrics, view.quality
        gauges: _Gauges = {
            (metrics.model_size, ()): view.nbytes,
            (metrics.model_limit, ()): view.max_bytes,
            (metrics.threshold, ()): view.threshold,
            (metrics.accuracy, ()): quality.accuracy,
            (metrics.kappa, ("chance",)): quality.kappa,
            (metrics.kappa, ("majority",)): quality.kappa_majority,
            (metrics.kappa, ("previous",)): quality.kappa_temporal,
            (metrics.log_loss, ()): quality.log_loss,
            (metrics.roc_auc, ()): quality.roc_auc,
            (metrics.average_precision, ()): quality.average_precision,
        }
        for name, weight in view.experts.items():
            gauges[metrics.expert_weight, (name,)] = weight
        by_class = zip(view.classes, quality.precision, quality.recall, strict=False)
        for name, precision, recall in by_class:
            gauges[metrics.precision, (name,)] = precision
            gauges[metrics.recall, (name,)] = recall
        return gauges

    def status(self) -> dict[str, Any]:
        view = self._view
        return {
            "name": self.metrics.model,
            "state": self.phase,
            "problem": self.problem,
            "predictions": self.published.predictions,
            "dead_letters": self.published.dead_letters,
            "lag": self._lag,
            "waiting": self._waiting,
            "learner": view and view.learner,
            "experts": view.experts if view else {},
            "generation": view and view.generation,
            "learned": view.learned if view else 0,
            "drifts": view.drifts if view else 0,
            "model_bytes": view.nbytes if view else 0,
            "accuracy": view and view.quality.accuracy,
            "kappa": view and view.quality.kappa,
            "threshold": view and view.threshold,
            "features": view.features if view else {},
            "classes": view.classes if view else [],
            "ranking": [
                {"feature": name, "share": share} for name, share in self._ranking if share
            ],
            "challengers": {n: one.status() for n, one in view.challengers.items()} if view else {},
            "warnings": [*(view.warnings if view else []), *self._topic_warnings],
        }
