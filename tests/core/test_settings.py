"""Settings, and the page that describes the learners."""

from pathlib import Path

import numpy as np
import pytest

from levbag_core.presets import PRESETS
from levbag_core.settings import Settings, parse_size

PAGE = Path(__file__).parents[2] / "docs/explanation/learners.md"


@pytest.mark.parametrize(
    ("text", "size"),
    [("512MiB", 2**29), ("512Mi", 2**29), ("1.5 gb", 1_500_000_000), ("100", 100), (100, 100)],
)
def test_sizes_are_read(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("key", "value", "cure"),
    [
        ("learner", "hoefding", "did you mean 'hoeffding-tree'"),
        ("learner", None, "the learners are levbag"),
        ("members", 0, "from 1 to 1000"),
        ("members", 2.5, "whole number"),
        ("members", True, "whole number"),
        ("seed", None, "whole number"),
        ("max_memory", "lots", "such as 512MiB"),
        ("max_memory", 512, "with its unit"),
        ("threads", 0, "from 1 to"),
        ("threshold", 5, "to 1.0"),
        ("class_weights", "balanced", "such as {fraud: 50}"),
        ("class_weights", {"fraud": 0}, "a number from"),
        ("calibrate", "yes", "true or false"),
        ("criterion", "Gini", "entropy or gini or significance"),
        ("learning_rate", 0.1, "levbag has no use for it"),
        ("negative_weights", "inverse", "for adaboost only"),
        ("grace_period", float("nan"), "a number from 1"),
    ],
)
def test_a_bad_setting_is_refused_with_its_key_and_cure(key, value, cure):
    with pytest.raises(ValueError, match=f"^{key}: .*{cure}"):
        Settings(**{key: value})


def test_settings_override_the_preset_but_a_single_tree_stays_single():
    recipe = Settings(members=np.int64(7), poisson_mean=2).recipe
    assert (recipe.members, recipe.poisson_mean, recipe.grace_period) == (7, 2.0, 200)
    assert Settings(learner="hoeffding-tree", members=7).recipe.members == 1


@pytest.mark.parametrize("learner", PRESETS)
def test_the_docs_describe_every_learner(learner):
    assert f"\n| `{learner}` | " in PAGE.read_text()
