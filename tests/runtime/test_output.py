"""What a transaction counts once it is committed."""

from levbag.observability.metrics import Metrics
from levbag.runtime.output import Output
from tests.support.local_join import label
from tests.support.pipeline import LocalPipeline


def test_late_labels_that_are_learned_without_their_features_are_counted_and_warned_of(new_join):
    join, metrics = new_join(LocalPipeline({"members": 25, "max_memory": "256KiB"})), Metrics("m")
    learner = join.pipeline.learner
    join.commit(1, {"id": "narrow", "x": 1, "label": "a"})
    join.commit(1, *({"id": n, "v": [n] * 200} for n in range(30)))
    assert learner.warnings() == []

    output = Output(join.pipeline.models)
    join.commit(2, *(label(n, "a") for n in range(30)))
    output.count(metrics)
    labels = {"model": "m", "contender": "champion"}
    assert metrics.registry.get_sample_value("levbag_learned_incomplete_total", labels) == 30
    assert (learner.learned, learner.feature_types) == (31, {"x": "number"})
    join.pipeline.restore()
    (warning,) = join.pipeline.learner.warnings()
    assert "without their new features" in warning
    assert "model.max_memory" in warning
