"""A stored model that learned from missing values opens, and goes on as it would have."""

import json

import pytest

from levbag_core import Classifier
from tests.golden.make_missing import SETS, continued, make
from tests.golden.reading import assert_holds


@pytest.mark.parametrize(
    "folder", [*sorted(SETS.iterdir()), None], ids=lambda f: f.name if f else "today"
)
def test_a_model_with_slots_for_missing_values_continues_as_recorded(folder, tmp_path):
    if folder is None:
        make(folder := tmp_path)
    classifier = Classifier.load(folder / "classifier.levbag")
    assert classifier.predict_one({"x": 0.5, "late": 1}) == "bad"
    assert_holds(continued(classifier), json.loads((folder / "recorded.json").read_text()))
