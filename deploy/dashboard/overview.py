"""The first row: is it up, keeping up, and better than the trivial baselines?"""

from deploy.dashboard.panels import Panel, Row, figure
from deploy.dashboard.queries import (
    CHAMPION,
    leaders,
    on_replicas,
    quantile,
    rate,
    seconds_since,
    series,
)


def at_a_glance() -> Row:
    return Row(
        "Is it up, keeping up, and better than the trivial baselines?",
        [
            _state(),
            figure(
                "Predictions",
                "Published a second, by all replicas. 0 with no lag is a quiet topic.",
                {"predictions": rate("predictions_total")},
                unit="cps",
            ),
            figure(
                "Lag",
                "Records still to read, on all input topics. Judge it by the predictions a "
                "second, and by its trend under Traffic.",
                {"lag": f"sum({series('consumer_lag_records')})"},
                unit="short",
                colors=[(None, "green"), (10_000, "orange")],
            ),
            figure(
                "Latency, p99",
                "From an event's timestamp to the commit of its prediction. It includes the wait "
                "in a backlog, and reads at most an hour.",
                {"p99": f"{quantile(0.99, 'prediction_latency_seconds')} >= 0"},
                unit="s",
                colors=[(None, "green"), (1, "orange"), (60, "red")],
                absent="No events",
            ),
            figure(
                "Accuracy",
                "Of the latest served predictions that met their label. With a rare class it is "
                "high for any model, so read the gains beside it.",
                {"accuracy": leaders("accuracy_ratio", CHAMPION)},
                unit="percentunit",
            ),
            _gain("chance", "chance", "guessing each class as often as the model does"),
            _gain("majority", "majority", "always answering the most common class"),
            _gain("previous", "last label", "repeating the previous label"),
        ],
    )


def _state() -> Panel:
    ready = series("ready")
    # A scorer is ready before it has a model, and shows an age only once it has.
    can_predict = " or ".join([series("model_age_seconds"), series("info", 'role="all"')])
    predicting = on_replicas(ready, f"({can_predict})")
    turning = f"({seconds_since('loop_last_turn_timestamp_seconds')} < bool 120)"
    has_leader = f"max({series('leader')} * {ready} * {turning})"
    has_scorer = f"(max({predicting}) or vector(0))"
    all_well = f"min({ready} * {turning})"
    return figure(
        "State",
        "**Up**: a replica leads, and all are ready. **Degraded**: one is not ready, or has "
        "stalled. **No scorer**: a learner leads, but nothing predicts. **No leader**: normal for "
        "some seconds in a takeover. **Down**: Prometheus reaches no replica.",
        {"state": f"(1 + {has_leader} * (1 + {has_scorer} * (1 + {all_well}))) or vector(0)"},
        unit="none",
        words=dict(enumerate(["Down", "No leader", "No scorer", "Degraded", "Up"])),
        colors=[(None, "red"), (3, "orange"), (4, "green")],
    )


def _gain(baseline: str, name: str, rule: str) -> Panel:
    return figure(
        f"Gain on {name}",
        f"Kappa: the share of the mistakes of {rule} that the model avoids. At 0 it is no "
        "better, and below 0 it is worse. Unknown without a leader, before the first label, and "
        "while that rule makes no mistake.",
        {baseline: leaders("kappa", CHAMPION, f'baseline="{baseline}"')},
        unit="none",
        colors=[(None, "red"), (0, "orange"), (0.05, "green")],
    ).decimals(2)
