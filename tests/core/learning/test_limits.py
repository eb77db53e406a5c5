"""A message about room names the limit that was reached, and a cure that works."""

from levbag_core.encoding import limits
from levbag_core.learning.growth import Limit
from levbag_core.learning.learner import Learner
from levbag_core.learning.stored import with_settings
from levbag_core.settings import Settings
from tests.support.pipeline import LocalPipeline


def learner_of(events, **settings):
    pipeline = LocalPipeline({"members": 1, **settings})
    pipeline.send(*events)
    return pipeline.learner


def shops(count):
    """Each comes twice, as it must to get a code."""
    return ({"shop": f"s{n // 2}", "label": "a"} for n in range(2 * count))


def test_at_the_cap_of_one_feature_more_memory_is_not_advised():
    (warning,) = learner_of(shops(limits.CATEGORIES + 1)).warnings()
    assert "limit of 65,536 categories for one feature" in warning
    assert "max_memory" not in warning


def test_a_full_vocabulary_names_its_share_until_max_memory_is_raised():
    learner = learner_of(shops(400), max_memory="1MiB")
    (warning,) = learner.warnings()
    assert "32,768 bytes, a 32nd of model.max_memory" in warning
    raised = with_settings(learner.export(), Settings(members=1, max_memory="2MiB"))
    assert Learner.restore(raised, {}).warnings() == []


def test_two_models_together_may_pass_a_limit_that_no_memory_lifts(monkeypatch):
    ours = learner_of([{"a": 1.0, "b": 1.0, "label": "x"}, {"label": "y"}])
    theirs = learner_of([{"c": 1.0, "label": "z"}])
    assert ours.limit_against(theirs) is None
    monkeypatch.setattr(limits, "CLASSES", 2)
    assert ours.limit_against(theirs) is Limit.CLASSES
    monkeypatch.undo()
    monkeypatch.setattr(limits, "FEATURES", 2)
    assert ours.limit_against(theirs) is Limit.FEATURES
