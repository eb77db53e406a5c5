"""The row for a model that runs as scorers and a learner."""

from deploy.dashboard.panels import Row, graph
from deploy.dashboard.queries import aggregate, on_replicas, rate, series

_NO_SCORERS = "No scorers"


def scorers() -> Row:
    are_scorers = series("info", 'role="scorer"')
    predictions = f"rate({series('predictions_total')}[$__rate_interval])"
    lag = on_replicas(series("consumer_lag_records"), are_scorers)
    return Row(
        "Scorers",
        [
            graph(
                "Model age",
                "How far behind the learner each scorer's model may be. It should stay near "
                "`snapshots.every` or under. The line is where the alert is raised.",
                {"{{instance}}": series("model_age_seconds")},
                unit="s",
                line_at=900,
                absent=_NO_SCORERS,
                width=6,
            ),
            graph(
                "Predictions by scorer",
                "A second. One that stays at 0 has no partition, or no model yet.",
                {"{{instance}}": on_replicas(predictions, are_scorers)},
                unit="cps",
                absent=_NO_SCORERS,
                width=6,
            ),
            graph(
                "Lag by scorer",
                "Records still to read in its own partitions. If all climb, add scorers. If one "
                "does, it has a hot partition or a slow node.",
                {"{{instance}}": aggregate("sum", lag, by="instance")},
                unit="short",
                absent=_NO_SCORERS,
                width=6,
            ),
            graph(
                "Predicted but not learned",
                "Events a second that a scorer answered and the learner then refused, by reason. "
                "They get no dead letter, so look in the learner's log.",
                {"{{reason}}": f"{rate('unlearned_events_total', by='reason')} > 0"},
                unit="cps",
                absent="None",
                width=6,
            ),
        ],
        folded=True,
    )
