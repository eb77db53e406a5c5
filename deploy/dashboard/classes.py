"""The row that shows bad labels, which the quality figures can't: they are scored against them."""

from deploy.dashboard.panels import Row, graph
from deploy.dashboard.queries import quantile, rate

_MOST_CLASSES = 10


def classes() -> Row:
    events = f"scalar({rate('predictions_total')} > 0)"

    def share(counter: str) -> dict[str, str]:
        return {"{{class}}": f"topk({_MOST_CLASSES}, {rate(counter, by='class')} / {events} >= 0)"}

    return Row(
        "Classes",
        [
            graph(
                "Predictions by class",
                f"Each class's share of the predictions, for the {_MOST_CLASSES} largest. After a "
                "jump, look for one in the labels, for a model swap, or for input drift.",
                share("predicted_total"),
                unit="percentunit",
                absent="No class predicted yet",
            ),
            graph(
                "Labels by class",
                f"Labels as they arrive, as a share of the events, for the {_MOST_CLASSES} "
                "largest classes. Default labels are left out. With a default label, a jump shows "
                "here before the model learns it.",
                share("labels_total"),
                unit="percentunit",
                absent="No labels yet",
            ),
            graph(
                "Scores",
                "The probability given to the positive class, estimated from buckets. It moves "
                "before any prediction crosses the threshold. That class is "
                "`model.positive_class`, or else the rarest.",
                {
                    name: f"{quantile(part, 'score')} >= 0"
                    for name, part in {"median": 0.5, "p90": 0.9, "p99": 0.99}.items()
                },
                unit="none",
                top=1,
                absent="Needs two classes",
            ),
        ],
    )
