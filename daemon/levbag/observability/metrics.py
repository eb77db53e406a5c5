"""Every metric, declared once. docs/reference/monitoring.md is tested against this list."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from levbag.config.schema import CHAMPION
from levbag.observability.classes import ClassCounter
from levbag.observability.histogram import BatchHistogram
from levbag.observability.ranked import RankedGauge
from levbag.observability.segments import SegmentGauges

_Kind = TypeVar("_Kind", Counter, Gauge)
_LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)
_REQUEST_BOUNDS = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_SCORE_BOUNDS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1)
_DELAY_BOUNDS = (1, 10, 60, 600, 3600, 21_600, *(86_400 * days for days in (1, 3, 7, 14, 30, 90)))


class Metrics:
    """The Prometheus metrics of one process.

    Counters count its own commits, never a replay of the journal, so that replicas add up.
    """

    def __init__(self, model: str, role: str = "all") -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.model = model
        self.champion = (model, CHAMPION)

        info = self._family(Gauge, "info", "Always 1. Its label is this replica's role.", "role")
        info.labels(model, role).set(1)
        self.leader = self._gauge("leader", "1 while this replica leads.")
        self.ready = self._gauge("ready", "1 while restored and connected.")
        self.last_loop = self._gauge("loop_last_turn_timestamp_seconds", "When the loop last ran.")
        self.recoveries = self._counter("recoveries", "Times the state was rebuilt.")
        self.commits = self._counter("commits", "Transactions committed.")
        self.aborts = self._counter("aborts", "Transactions aborted and sent again.")
        self.lag = self._family(
            Gauge, "consumer_lag_records", "Records that this replica has yet to read.", "topic"
        )
        self.topic_at_risk = self._family(
            Gauge, "topic_at_risk", "1 if its replication lets Kafka lose our records.", "topic"
        )

        self.predictions = self._counter("predictions", "Predictions published.")
        self.predicted = self._class_counter("predicted", "Predictions published, by class.")
        self.labels = self._class_counter("labels", "Labels read, by class, as they come.")
        self.score = self._histogram(
            "score", "The probability that predictions gave the positive class.", _SCORE_BOUNDS
        )
        self.dead_letters = self._family(Counter, "dead_letters", "Records refused.", "reason")
        self.unlearned = self._family(
            Counter, "unlearned_events", "Events that scorers took and the learner can't.", "reason"
        )
        self.tombstones = self._counter("tombstones", "Records without a value, skipped.")
        self.featureless = self._counter(
            "featureless_events", "Events with no known feature, answered with the class prior."
        )
        self.feature_drift = RankedGauge(
            "levbag_feature_drift_ratio", "Share of recent values that differ from usual.", model
        )
        self.registry.register(self.feature_drift)
        self.latency = self._histogram(
            "prediction_latency_seconds",
            "From an event's timestamp to the commit of its prediction.",
            _LATENCY_BOUNDS,
        )

        self.requests = self._family(Counter, "requests", "Requests for predictions.", "code")
        self.request_duration = Histogram(
            "levbag_request_duration_seconds",
            "From a request's headers to its reply.",
            ["model"],
            registry=self.registry,
            buckets=_REQUEST_BOUNDS,
        )
        self.requests_in_flight = self._family(
            Gauge, "requests_in_flight", "Requests for predictions that are under way."
        )

        self.waiting_events = self._gauge("waiting_events", "Events that wait on disk.")
        self.waiting_labels = self._gauge("waiting_labels", "Labels that wait for their event.")
        self.aggregate_keys = self._family(
            Gauge, "aggregate_keys", "Keys whose history an aggregate holds.", "aggregate"
        )
        self.join_events = self._family(
            Counter, "join_events", "Events that the label join is done with.", "outcome"
        )
        self.join_labels = self._family(
            Counter, "join_labels", "Labels that the label join is done with.", "outcome"
        )
        self.coverage = self._family(
            Gauge, "label_coverage_ratio", "Share of the latest finished events that got a label."
        )
        self.watermark = self._family(
            Gauge, "join_watermark_timestamp_seconds", "The time by which waits are ended."
        )
        self.label_delay = self._histogram(
            "label_delay_seconds", "From an event's timestamp to its label's.", _DELAY_BOUNDS
        )

        self.learned = self._learner_counter("learned", "Labels learned.")
        self.evaluated = self._learner_counter("evaluated", "Predictions that met their label.")
        self.correct = self._learner_counter("correct", "Evaluated predictions that were right.")
        self.lacked_room = self._learner_counter(
            "learned_incomplete", "Labels learned without new features that had no room."
        )
        self.drifts = self._learner_counter("drifts", "Members replaced after a drift.")
        self.drift_incidents = self._learner_counter(
            "drift_incidents", "Runs of replacements, with calm before them."
        ).labels(*self.champion)
        self.threshold = self._learner_gauge(
            "threshold", "The positive class's threshold: the one set, or where flag_rate has it."
        )
        self.accuracy = self._learner_gauge("accuracy_ratio", "Accuracy over the window.")
        self.kappa = self._learner_gauge(
            "kappa", "Gain over a baseline in the window: 0 is none, 1 is perfect.", "baseline"
        )
        self.precision = self._learner_gauge("precision_ratio", "Precision in the window.", "class")
        self.recall = self._learner_gauge("recall_ratio", "Recall in the window.", "class")
        self.log_loss = self._learner_gauge("log_loss", "Mean log loss over the window.")
        self.roc_auc = self._learner_gauge("roc_auc", "Area under the window's ROC curve.")
        self.average_precision = self._learner_gauge(
            "average_precision", "Area under the window's precision-recall curve."
        )
        self.segments = SegmentGauges(model)
        self.registry.register(self.segments)
        self.expert_weight = self._learner_gauge(
            "expert_weight", "How much an expert's answer counts: 0 is not at all.", "expert"
        )
        self.pairs = self._learner_gauge(
            "challenger_pairs", "Labeled events in the window that it and the champion answered."
        )
        self.difference = self._learner_gauge(
            "challenger_difference", "Its figure minus the champion's, on those events.", "figure"
        )
        self.margin = self._learner_gauge(
            "challenger_difference_margin", "Half the width of its 95% interval.", "figure"
        )
        self.model_size = self._learner_gauge("model_size_bytes", "Memory that the model uses.")
        self.model_limit = self._learner_gauge("model_limit_bytes", "The model's max_memory.")
        self.generation = self._learner_gauge("model_generation", "Rises at each model swap.")
        self.model_age = self._family(
            Gauge, "model_age_seconds", "How far behind the learner a scorer's model may be."
        )

        self.snapshot_success = self._gauge(
            "snapshot_last_success_timestamp_seconds", "When the newest snapshot was taken."
        )
        self.snapshot_failures = self._counter("snapshot_failures", "Snapshots not stored.")
        self.snapshot_pause = self._gauge(
            "snapshot_pause_seconds", "How long the latest snapshot held up the loop."
        )

    def start_at_zero(self, reasons: Iterable[str]) -> None:
        """Prometheus's `increase` misses whatever a series has counted when it first appears."""
        for reason in reasons:
            self.dead_letters.labels(self.model, reason)
            self.unlearned.labels(self.model, reason)

    def _family(self, kind: type[_Kind], name: str, description: str, *labels: str) -> _Kind:
        return kind(f"levbag_{name}", description, ("model", *labels), registry=self.registry)

    def _counter(self, name: str, description: str) -> Counter:
        return self._family(Counter, name, description).labels(self.model)

    def _class_counter(self, name: str, description: str) -> ClassCounter:
        return ClassCounter(self._family(Counter, name, description, "class"), self.model)

    def _gauge(self, name: str, description: str) -> Gauge:
        return self._family(Gauge, name, description).labels(self.model)

    def _learner_counter(self, name: str, description: str) -> Counter:
        family = self._family(Counter, name, description, "contender")
        family.labels(*self.champion)
        return family

    def _learner_gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return self._family(Gauge, name, description, "contender", *labels)

    def _histogram(self, name: str, description: str, bounds: Sequence[float]) -> BatchHistogram:
        histogram = BatchHistogram(f"levbag_{name}", description, self.model, bounds)
        self.registry.register(histogram)
        return histogram
