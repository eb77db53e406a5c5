"""Rows about how well the champion predicts, and the labels that it learns from."""

from deploy.dashboard.panels import Panel, Row, graph
from deploy.dashboard.queries import (
    CHAMPION,
    increase,
    leaders,
    on_replicas,
    quantile,
    rate,
    seconds_since,
    series,
)

_MOST_CLASSES = 10
_NO_LABELS = "No labels yet"
_NO_JOIN = "No late labels yet"


def quality() -> Row:
    correct, evaluated = (rate(f"{name}_total", CHAMPION) for name in ("correct", "evaluated"))
    return Row(
        "Quality of the predictions served",
        [
            graph(
                "Gain on the baselines",
                "Kappa against guessing by chance, the majority class and the previous label. "
                "1 is perfect. Below the line, that rule would do better than the model. "
                "Values under -1 are drawn at -1.",
                {"{{baseline}}": f"clamp_min({leaders('kappa', CHAMPION, by='baseline')}, -1)"},
                unit="none",
                line_at=0,
                top=1,
                absent=_NO_LABELS,
            ),
            graph(
                "Accuracy over time",
                "Over the last `metrics.window` labels, and over the labels that came just then. "
                "Late labels score old predictions, so a change shows only after their delay.",
                {
                    "window": leaders("accuracy_ratio", CHAMPION),
                    "just then": f"{correct} / ({evaluated} > 0)",
                },
                unit="percentunit",
                top=1,
                absent=_NO_LABELS,
            ),
            graph(
                "Ranking",
                "How well the probabilities sort two classes, whatever the cut-off. By chance, "
                "ROC AUC is 0.5 and average precision is the positive class's share.",
                {
                    "ROC AUC": leaders("roc_auc", CHAMPION),
                    "average precision": leaders("average_precision", CHAMPION),
                },
                unit="none",
                top=1,
                absent="Needs exactly two classes",
            ),
            _by_class("recall", "Of the events of a class, the share that the model found."),
            _by_class("precision", "Of the predictions of a class, the share that were right."),
            graph(
                "Log loss",
                "Lower is better. It rises when the model is sure and wrong, often before "
                "accuracy falls. Even odds on two classes give 0.69.",
                {"log loss": leaders("log_loss", CHAMPION)},
                unit="none",
                absent=_NO_LABELS,
            ),
            graph(
                "Experts' weights",
                "How much each expert's answer counts. At 0 it adds nothing to the others, and "
                "`model.experts` can leave it out. A model of trees alone shows 1.",
                {"{{expert}}": leaders("expert_weight", CHAMPION, by="expert")},
                unit="none",
                width=12,
            ),
            graph(
                "Members replaced",
                "In the ten minutes before. A burst is the model adapting to a drift. If it never "
                "ends, the labels may be noisy or the concept may keep moving.",
                {"replaced": increase("drifts_total", CHAMPION, over="10m")},
                unit="short",
                width=12,
            ),
        ],
    )


def _by_class(figure: str, meaning: str) -> Panel:
    values = leaders(f"{figure}_ratio", CHAMPION, by="class")
    return graph(
        f"{figure.capitalize()} by class",
        f"{meaning} It shows the {_MOST_CLASSES} lowest at each time. A rare class jumps about, "
        "and has gaps: a larger `metrics.window` steadies it.",
        {"{{class}}": f"bottomk({_MOST_CLASSES}, {values})"},
        unit="percentunit",
        top=1,
        absent=_NO_LABELS,
    )


def labels() -> Row:
    behind = seconds_since("join_watermark_timestamp_seconds")
    return Row(
        "Labels",
        [
            graph(
                "Labels learned",
                "A second, default labels included. At 0 the quality figures stand still, and "
                "say nothing about today.",
                {"learned": rate("learned_total", CHAMPION)},
                unit="cps",
            ),
            graph(
                "Label delay",
                "From an event's timestamp to its label's, estimated from wide buckets. If p95 "
                "nears `late_labels.max_wait`, slower labels are being lost.",
                {
                    "median": f"{quantile(0.5, 'label_delay_seconds')} >= 0",
                    "p95": f"{quantile(0.95, 'label_delay_seconds')} >= 0",
                },
                unit="s",
                absent=_NO_JOIN,
            ),
            graph(
                "Label coverage",
                "Of the latest events that are done waiting, the share that got a label. It is "
                "100% until the first waits end. With a default label it is meant to be low.",
                {"coverage": leaders("label_coverage_ratio")},
                unit="percentunit",
                top=1,
                absent=_NO_JOIN,
            ),
            graph(
                "Waiting",
                "Events that wait for a label, and labels for their event. They take disk, and "
                "should level off after `late_labels.max_wait`.",
                {"events": leaders("waiting_events"), "labels": leaders("waiting_labels")},
                unit="short",
                width=6,
            ),
            graph(
                "What became of events",
                "A second. `joined` and `defaulted` are learned. Many `no_id` or `repeated` "
                "mean that `input.id` is not the event's id.",
                {"{{outcome}}": rate("join_events_total", by="outcome")},
                unit="cps",
                absent=_NO_JOIN,
                width=6,
            ),
            graph(
                "What became of labels",
                "A second. Only `joined` are learned. `too_late` asks for a longer wait, and "
                "`unmatched` means that no event had the label's id.",
                {"{{outcome}}": rate("join_labels_total", by="outcome")},
                unit="cps",
                absent=_NO_JOIN,
                width=6,
            ),
            graph(
                "Join clock behind",
                "How far the clock that ends waits is behind the time. While this climbs, nothing "
                "expires: look for lag, or for a producer's open transaction.",
                {"behind": f"max({on_replicas(behind, series('leader') + ' == 1')})"},
                unit="s",
                absent=_NO_JOIN,
                width=6,
            ),
        ],
    )
