"""Every metric, declared once. `make reference` writes docs/reference/metrics.md from these."""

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

        info = self._family(
            Gauge,
            "info",
            "Always 1. The role label is this replica's role: all, learner or scorer.",
            "role",
        )
        info.labels(model, role).set(1)
        self.leader = self._gauge("leader", "1 if this replica is the leader, otherwise 0.")
        self.ready = self._gauge("ready", "1 if this replica's /readyz passes, otherwise 0.")
        self.last_loop = self._gauge(
            "loop_last_turn_timestamp_seconds", "When the main loop last ran."
        )
        self.recoveries = self._counter(
            "recoveries",
            "Times the replica rebuilt its state or, as a scorer, started over. The first start "
            "counts.",
        )
        self.commits = self._counter("commits", "Kafka transactions committed.")
        self.aborts = self._counter(
            "aborts", "Kafka transactions aborted and retried. A rebalance can cause one."
        )
        self.lag = self._family(
            Gauge,
            "consumer_lag_records",
            "Records that this replica has not read yet. A scorer counts its own partitions. A "
            "leader includes the labels topics and the hand-over topic, where one record holds up "
            "to 32 events.",
            "topic",
        )
        self.topic_at_risk = self._family(
            Gauge,
            "topic_at_risk",
            "1 if the topic's replication settings let Kafka lose records, otherwise 0.",
            "topic",
        )

        self.predictions = self._counter("predictions", "Predictions published.")
        self.predicted = self._class_counter(
            "predicted",
            "Predictions published, by predicted class. Null predictions are not counted.",
        )
        self.labels = self._class_counter(
            "labels",
            "Labels read, by class. A label counts at once, even if it is learned later.",
        )
        self.score = self._histogram(
            "score",
            "The probability that each prediction gave to the positive class.",
            _SCORE_BOUNDS,
        )
        self.dead_letters = self._family(
            Counter,
            "dead_letters",
            "Records rejected and sent to the dead-letter topic, by reason.",
            "reason",
        )
        self.unlearned = self._family(
            Counter,
            "unlearned_events",
            "Events that a scorer or an HTTP request predicted, but that the leader could not "
            "learn from.",
            "reason",
        )
        self.tombstones = self._counter(
            "tombstones", "Records skipped because they have no value or are Debezium deletions."
        )
        self.featureless = self._counter(
            "featureless_events",
            "Events with no feature that the model knows. Their prediction is the class prior.",
        )
        self.feature_drift = RankedGauge(
            "levbag_feature_drift_ratio",
            "How far a feature's recent values are from its usual ones, from 0 to 1. Only the 20 "
            "highest are exported.",
            model,
        )
        self.registry.register(self.feature_drift)
        self.latency = self._histogram(
            "prediction_latency_seconds",
            "Time from an event's Kafka timestamp to the commit of its prediction.",
            _LATENCY_BOUNDS,
        )

        self.requests = self._family(
            Counter, "requests", "HTTP prediction requests, by the reply's status code.", "code"
        )
        self.request_duration = Histogram(
            "levbag_request_duration_seconds",
            "Time from receiving a prediction request's headers to replying, whatever the status.",
            ["model"],
            registry=self.registry,
            buckets=_REQUEST_BOUNDS,
        )
        self.requests_in_flight = self._family(
            Gauge, "requests_in_flight", "HTTP prediction requests in progress."
        )

        self.waiting_events = self._gauge(
            "waiting_events",
            "Events stored on disk that are waiting for a label or for their deadline.",
        )
        self.waiting_labels = self._gauge(
            "waiting_labels", "Labels that are waiting for their event."
        )
        self.aggregate_keys = self._family(
            Gauge, "aggregate_keys", "Keys whose history the aggregate holds.", "aggregate"
        )
        self.join_events = self._family(
            Counter, "join_events", "Events that have left the label join, by outcome.", "outcome"
        )
        self.join_labels = self._family(
            Counter, "join_labels", "Labels that have left the label join, by outcome.", "outcome"
        )
        self.coverage = self._family(
            Gauge,
            "label_coverage_ratio",
            "The share of events that got a label, among roughly the last metrics.window to leave "
            "the label join.",
        )
        self.watermark = self._family(
            Gauge,
            "join_watermark_timestamp_seconds",
            "The time that the label join compares deadlines with. While it stands still, no wait "
            "expires.",
        )
        self.label_delay = self._histogram(
            "label_delay_seconds",
            "Time from an event's timestamp to its label's, for labels that arrived in time.",
            _DELAY_BOUNDS,
        )

        self.learned = self._learner_counter("learned", "Labels learned.")
        self.evaluated = self._learner_counter(
            "evaluated", "Predictions that have been compared with their label."
        )
        self.correct = self._learner_counter(
            "correct", "Evaluated predictions that were right. A null prediction counts as wrong."
        )
        self.lacked_room = self._learner_counter(
            "learned_incomplete",
            "Labels learned without their event's new features, because the model was full. Raise "
            "model.max_memory, or list fewer fields in input.features.",
        )
        self.drifts = self._learner_counter(
            "drifts", "Trees of the ensemble that were replaced because drift was detected."
        )
        self.drift_incidents = self._learner_counter(
            "drift_incidents",
            "Bursts of tree replacements. A new burst starts after at least 2,000 examples with no "
            "replacement.",
        ).labels(*self.champion)
        self.threshold = self._learner_gauge(
            "threshold",
            "The positive class's current threshold, from model.threshold or model.flag_rate.",
        )
        self.accuracy = self._learner_gauge("accuracy_ratio", "Accuracy over the quality window.")
        self.kappa = self._learner_gauge(
            "kappa",
            "Gain in accuracy over a baseline in the quality window: 0 is no gain and 1 is "
            "perfect. The baselines guess by chance, the majority class, or the previous label.",
            "baseline",
        )
        self.precision = self._learner_gauge(
            "precision_ratio", "The class's precision over the quality window.", "class"
        )
        self.recall = self._learner_gauge(
            "recall_ratio", "The class's recall over the quality window.", "class"
        )
        self.log_loss = self._learner_gauge(
            "log_loss",
            "Mean of -ln(probability given to the true class) over the quality window. A "
            "probability under 0.0001 counts as 0.0001.",
        )
        self.roc_auc = self._learner_gauge(
            "roc_auc",
            "ROC AUC over the quality window: the chance that a positive example scored above a "
            "negative one. Two classes only.",
        )
        self.average_precision = self._learner_gauge(
            "average_precision",
            "Average precision over the quality window: the mean of the precision at each positive "
            "example. Two classes only.",
        )
        self.segments = SegmentGauges(model)
        self.registry.register(self.segments)
        self.expert_weight = self._learner_gauge(
            "expert_weight",
            "The expert's weight in the combined prediction. At 0 it adds nothing. A model with "
            "only trees reports 1 for trees.",
            "expert",
        )
        self.pairs = self._learner_gauge(
            "challenger_pairs",
            "Labeled events in the quality window that both the challenger and the champion "
            "predicted.",
        )
        self.difference = self._learner_gauge(
            "challenger_difference",
            "The challenger's accuracy or log_loss minus the champion's, on the same events.",
            "figure",
        )
        self.margin = self._learner_gauge(
            "challenger_difference_margin",
            "Half the width of the 95% confidence interval of levbag_challenger_difference.",
            "figure",
        )
        self.model_size = self._learner_gauge("model_size_bytes", "Memory that the model uses.")
        self.model_limit = self._learner_gauge("model_limit_bytes", "The model's max_memory.")
        self.generation = self._learner_gauge(
            "model_generation",
            "The model's generation. It rises each time the model is swapped, which also empties "
            "the quality window.",
        )
        self.model_age = self._family(
            Gauge,
            "model_age_seconds",
            "On a scorer, the time since its model was last known to match the learner's. It stays "
            "near 0 while the learner is idle.",
        )

        self.snapshot_success = self._gauge(
            "snapshot_last_success_timestamp_seconds",
            "When a snapshot was last known to hold everything committed. On a scorer, when the "
            "snapshot that it serves was taken.",
        )
        self.snapshot_failures = self._counter(
            "snapshot_failures", "Snapshots that could not be stored."
        )
        self.snapshot_pause = self._gauge(
            "snapshot_pause_seconds",
            "How long the main loop paused to take or load the latest snapshot.",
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
