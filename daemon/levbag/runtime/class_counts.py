"""Counts a transaction's predictions and labels by class, and the positive class's scores."""

from collections import Counter

import numpy as np

from levbag.batch.event import Event, Served
from levbag.events.learner import Learner
from levbag.observability.metrics import Metrics
from levbag_core.encoding.values import class_key


def count_predictions(metrics: Metrics, learner: Learner, answers: list[Served]) -> None:
    """A `null` prediction has no class and no score."""
    answers = [answer for answer in answers if answer.prediction is not None]
    for name, count in Counter([answer.prediction for answer in answers]).items():
        assert name is not None
        metrics.predicted.add(name, count)
    if answers and (positive := _positive_class(learner)) is not None:
        scores = [answer.probabilities.get(positive, 0.0) for answer in answers]
        metrics.score.observe(np.array(scores, np.float64))


def count_labels(metrics: Metrics, classes: list[str], labels: list[str]) -> None:
    """Every spelling of a class counts under the model's name for it."""
    counts = Counter(labels)
    for name in counts.keys() & classes:
        metrics.labels.add(name, counts.pop(name))
    by_key = {class_key(name): name for name in classes} if counts else {}
    for label, count in counts.items():
        if (key := class_key(label)) in by_key:
            metrics.labels.add(by_key[key], count)
        else:
            metrics.labels.add_unlearned(key, label, count)


def _positive_class(learner: Learner) -> str | None:
    """The class that `model.threshold` is for: the one that is named, or else the rarest."""
    classes, named = learner.schema.classes, learner.settings.positive_class
    if named is not None:
        return named if learner.quality.positive is None else classes[learner.quality.positive]
    if len(classes) < 2:
        return None
    # An event without features is answered with the class prior. Predicting changes nothing.
    learner.serve(blank := Event(None, {}))
    learner.flush()
    assert blank.served is not None
    return min(reversed(classes), key=blank.served.probabilities.__getitem__)
