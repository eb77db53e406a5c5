"""Rows about the flow of records and the processes that carry it."""

from deploy.dashboard.panels import Row, graph
from deploy.dashboard.queries import (
    CHAMPION,
    aggregate,
    increase,
    leaders,
    on_replicas,
    or_zero,
    quantile,
    rate,
    seconds_since,
    series,
)

_MOST_FEATURES = 10


def traffic() -> Row:
    return Row(
        "Traffic",
        [
            graph(
                "Throughput",
                "Published a second, by all replicas.",
                {"predictions": rate("predictions_total")},
                unit="cps",
            ),
            graph(
                "Lag by topic",
                "Records still to read. A peak that drains is a burst or a restart. A steady "
                "climb means that the replicas can't keep up. It has a gap while nothing reads. "
                "On the hand-over topic, a record is a scorer's whole batch.",
                {"{{topic}}": aggregate("sum", series("consumer_lag_records"), by="topic")},
                unit="short",
            ),
            graph(
                "Latency",
                "From an event's timestamp to the commit of its prediction, up to an hour. High "
                "with no lag means that events are old when sent, or that a clock is wrong. "
                "The line is where p99 raises an alert.",
                {
                    "median": quantile(0.5, "prediction_latency_seconds"),
                    "p99": quantile(0.99, "prediction_latency_seconds"),
                },
                unit="s",
                line_at=1,
            ),
        ],
    )


def input_health() -> Row:
    refused, predicted = or_zero(rate("dead_letters_total")), rate("predictions_total")
    # A replica that no longer predicts keeps its last scores.
    predicting = f"rate({series('predictions_total')}[10m]) > 0"
    drift = aggregate("avg", on_replicas(series("feature_drift_ratio"), predicting), by="feature")
    return Row(
        "Input",
        [
            graph(
                "Unusable records",
                "The share of records that are refused, and of predictions for events with no "
                "feature that the model knows. The line is where refusals raise an alert.",
                {
                    "refused": f"{refused} / ({refused} + {predicted} > 0)",
                    "no known feature": f"{rate('featureless_events_total')} / ({predicted} > 0)",
                },
                unit="percentunit",
                line_at=0.01,
                absent="No events",
            ),
            graph(
                "Dead letters and tombstones",
                "A second, by reason. A dead letter's `levbag.detail` header names the field and "
                "the cure. Tombstones are skipped, and are no fault.",
                {
                    "{{reason}}": f"{rate('dead_letters_total', by='reason')} > 0",
                    "tombstones": rate("tombstones_total"),
                },
                unit="cps",
            ),
            graph(
                "Input drift",
                "The share of recent events that would have to change for a feature to look as "
                f"usual, for the {_MOST_FEATURES} highest. It needs no labels. Sampling alone "
                "gives about 5%, and the line is where the alert is raised.",
                {"{{feature}}": f"topk({_MOST_FEATURES}, {drift})"},
                unit="percentunit",
                line_at=0.3,
                top=1,
                absent="Needs 1,500 events",
            ),
        ],
    )


def memory_and_snapshots() -> Row:
    newest = f"max({series('snapshot_last_success_timestamp_seconds')} > 0)"
    return Row(
        "Memory and snapshots",
        [
            graph(
                "Model size",
                "Against `model.max_memory`. A model may stay near it: its least useful leaves "
                "then stop learning. The size drops when members are replaced.",
                {
                    "size": leaders("model_size_bytes", CHAMPION),
                    "max_memory": leaders("model_limit_bytes", CHAMPION),
                },
                unit="bytes",
            ),
            graph(
                "Aggregates' keys",
                "The keys that each aggregate holds. Their sum stops rising when "
                "`aggregates_memory` is full: the keys unseen for longest then lose their history.",
                {"{{aggregate}}": leaders("aggregate_keys", by="aggregate")},
                unit="short",
                absent="No aggregates",
            ),
            graph(
                "Process memory",
                "Resident, by replica. It peaks at snapshots, when the model is held twice. "
                "Keep it under the container's limit.",
                {"{{instance}}": on_replicas("process_resident_memory_bytes", series("info"))},
                unit="bytes",
            ),
            graph(
                "Snapshot age",
                "The time since a snapshot last held everything, and how long taking it paused "
                "the loop. The age should stay under about `snapshots.every`.",
                {"age": f"time() - {newest}", "pause": leaders("snapshot_pause_seconds")},
                unit="s",
                line_at=900,
                width=12,
            ),
            graph(
                "Snapshot failures",
                "In the ten minutes before. Serving goes on, but the journal grows until one is "
                "stored. The leader's log has the cause.",
                {"failures": increase("snapshot_failures_total", over="10m")},
                unit="short",
                width=12,
            ),
        ],
    )


def replicas() -> Row:
    cpu = "rate(process_cpu_seconds_total[$__rate_interval])"
    ready = f"{series('info')} * on (job, instance) group_left () {series('ready')}"
    at_risk = aggregate("max", series("topic_at_risk"), by="topic")
    return Row(
        "Replicas",
        [
            graph(
                "Ready replicas",
                "By role, and how many of them lead. There should be one leader, except for "
                "some seconds in a takeover.",
                {
                    "role {{role}}": aggregate("sum", ready, by="role"),
                    "leading": f"sum({series('leader')})",
                },
                unit="short",
                width=5,
            ).decimals(0),
            graph(
                "CPU",
                "Cores in use, by replica. With lag that grows, the busiest one is the limit.",
                {"{{instance}}": on_replicas(cpu, series("info"))},
                unit="none",
                width=5,
            ),
            graph(
                "Time since the loop turned",
                "By replica. The loop also turns while idle or waiting for Kafka. At the line, "
                "`/healthz` fails.",
                {"{{instance}}": seconds_since("loop_last_turn_timestamp_seconds")},
                unit="s",
                line_at=120,
                width=5,
            ),
            graph(
                "Recoveries and aborts",
                "In the ten minutes before: states rebuilt, and transactions aborted. Neither "
                "loses anything, but a steady run of them points at the broker or the network.",
                {
                    "recoveries": increase("recoveries_total", over="10m"),
                    "aborts": increase("aborts_total", over="10m"),
                },
                unit="short",
                width=5,
            ),
            graph(
                "Topics at risk",
                "Topics with one replica, or a `min.insync.replicas` under 2. Losing a broker can "
                "lose their records. `levbag check` names them, and prints the fix.",
                {"at risk": or_zero(f"sum({at_risk})")},
                unit="short",
                width=4,
            ).decimals(0),
        ],
    )
