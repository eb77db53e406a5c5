import random

import pytest

from levbag.observability.classes import MOST_SERIES, MOST_UNLEARNED, OTHER
from levbag.observability.metrics import Metrics
from levbag.runtime.output import Output
from tests.support.pipeline import LocalPipeline


def values(metrics, name, label="class"):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return {sample.labels.get(label): sample.value for sample in samples if sample.name == name}


def count_labels(metrics, classes, labels):
    """As a transaction does, when the model has these classes."""
    pipeline = LocalPipeline({"members": 1})
    for name in classes:
        pipeline.learner.encoder.add_class(name)
    output = Output(pipeline.models)
    output.labels.update(labels)
    output.count(metrics)


def test_spellings_count_under_one_name_before_and_after_it_is_a_class():
    metrics = Metrics("m")
    count_labels(metrics, ["1"], ["1.0", "1", "Fraud", "FRAUD"])
    count_labels(metrics, ["1"], ["fraud"])
    count_labels(metrics, ["1", "Fraud"], ["fraud"])
    assert values(metrics, "levbag_labels_total") == {"1": 2, "Fraud": 4}


def test_free_text_takes_few_series_and_crowds_out_no_class():
    metrics = Metrics("m")
    count_labels(metrics, [], ["z" * 81, *(f"note {n}" for n in range(5000))])
    count_labels(metrics, ["fraud"], ["fraud"])
    counts = values(metrics, "levbag_labels_total")
    assert len(counts) == MOST_UNLEARNED + 2
    assert (counts[OTHER], counts["fraud"]) == (5001 - MOST_UNLEARNED, 1)


def test_the_classes_of_one_model_after_another_take_a_bounded_number_of_series():
    metrics = Metrics("m")
    for generation in range(3):
        classes = [f"{generation}-{n}" for n in range(1000)]
        metrics.labels.start_at_zero(classes)
        count_labels(metrics, classes, classes)
    counts = values(metrics, "levbag_labels_total")
    assert (len(counts), sum(counts.values())) == (MOST_SERIES + 1, 3000)


@pytest.mark.parametrize(
    ("settings", "positive"),
    [({}, "fraud"), ({"class_weights": {"fraud": 50}}, "fraud"), ({"positive_class": "OK"}, "ok")],
)
@pytest.mark.parametrize("first", ["ok", "fraud"])
def test_the_score_is_the_positive_classs_and_counting_changes_no_model(settings, positive, first):
    pipeline, metrics = LocalPipeline(settings), Metrics("m")
    xs = [float(first == "fraud"), *(random.Random(n).random() for n in range(999))]
    answers = pipeline.send(*({"x": x, "label": "fraud" if x > 0.9 else "ok"} for x in xs))
    before, output = pipeline.digest(), Output(pipeline.models)
    for served in (result.served for result in pipeline.results):
        output.add_predictions(served, bytes_each=0)
    output.count(metrics)

    assert pipeline.digest() == before
    flagged = sum(answer.prediction == "fraud" for answer in answers)
    assert values(metrics, "levbag_predicted_total") == {"fraud": flagged, "ok": 999 - flagged}
    scores = [answer.probabilities.get(positive, 0) for answer in answers[1:]]
    buckets = values(metrics, "levbag_score_bucket", "le")
    assert (buckets["0.5"], buckets["1.0"]) == (sum(score <= 0.5 for score in scores), 999)
    assert values(metrics, "levbag_score_sum")[None] == pytest.approx(sum(scores))
