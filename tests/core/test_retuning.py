from dataclasses import replace

import numpy as np
import pytest

from levbag_core.model import Model, ModelFull
from levbag_core.presets import PRESETS
from levbag_core.retuning import retuned
from tests.core.streams import new_model


def drifting_batches(count):
    random = np.random.default_rng(1)
    for index in range(count):
        rows = random.normal(size=(20_000, 3))
        labels = (rows.sum(axis=1) > 0) ^ (index % 2 == 1)
        yield rows, labels, np.ones(len(rows))


def trained(batch, **settings):
    model = new_model("nnn", 2, grace_period=30, tie_threshold=0.3, **settings)
    model.learn(*batch)
    return model


def node_bytes(model):
    return sum(part.nbytes for name, part in model.export().arrays.items() if "nodes" in name)


@pytest.mark.parametrize("max_memory", ["8MiB", "1GiB"])
def test_another_bound_that_is_not_reached_changes_no_prediction(max_memory):
    first, *rest = drifting_batches(3)
    experts = "trees" if max_memory == "8MiB" else None  # The network's sample would reach that.
    model = trained(first, max_memory="256MiB", experts=experts)
    moved = Model.restore(retuned(model.export(), replace(model.settings, max_memory=max_memory)))
    assert moved.settings.max_memory == max_memory
    for batch in rest:
        assert (moved.test_then_train(*batch) == model.test_then_train(*batch)).all()


@pytest.mark.parametrize("learner", PRESETS)
def test_every_learner_takes_another_bound(learner):
    rows, labels, weights = (part[:2000] for part in next(drifting_batches(1)))
    model = new_model("nnn", 2, learner=learner, members=3)
    model.learn(rows, labels, weights)
    moved = Model.restore(retuned(model.export(), replace(model.settings, max_memory="1GiB")))
    assert (moved.predict(rows) == model.predict(rows)).all()


def test_a_full_model_grows_again_under_a_higher_bound_and_refuses_a_lower_one():
    first, _, third = drifting_batches(3)
    model = trained(first, max_memory="128KiB")
    with pytest.raises(ModelFull, match="won't fit 64KiB"):
        retuned(model.export(), replace(model.settings, max_memory="64KiB"))
    model = Model.restore(retuned(model.export(), replace(model.settings, max_memory="8MiB")))
    model.learn(*third)
    assert model.nbytes > 128 * 1024


def test_a_new_rule_takes_effect():
    first, _, third = drifting_batches(3)
    model = trained(first)
    stunted = Model.restore(retuned(model.export(), replace(model.settings, max_depth=0)))
    before = node_bytes(model)
    model.learn(*third)
    stunted.learn(*third)
    assert node_bytes(stunted) <= before < node_bytes(model)
