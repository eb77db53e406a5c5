import random
import re
from itertools import groupby

import pytest

from levbag.runtime.window_warning import WindowWarning
from tests.support.pipeline import LocalPipeline


def shown(shares, window=1000, seed=0, others=("ok",), **settings):
    """The warnings in the order that they came. Each share is that of `fraud` in 500 labels."""
    pipeline = LocalPipeline({"members": 1, **settings}, window=window)
    warning, chance, history = WindowWarning(), random.Random(seed), []
    for share in shares:
        draws = (chance.random() for _ in range(500))
        pipeline.send(*({"label": "fraud" if x < share else chance.choice(others)} for x in draws))
        warning.observe(pipeline.learner, 1, pipeline.learner.quality.summary().count)
        history += warning.warnings or [None]
    return [text for text, _ in groupby(history)]


def advised(text):
    return int(re.search(r"'fraud'.*set metrics\.window to (\d+)$", text)[1])


@pytest.mark.parametrize("seed", [0, 2])
def test_a_rare_class_gets_one_warning_and_the_window_that_it_names_gets_none(seed):
    before, text = shown([0.008] * 40, seed=seed)
    assert before is None
    assert 100 <= advised(text) * 0.008 <= 800
    assert shown([0.008] * (advised(text) // 500 + 2), advised(text), seed) == [None]


def test_it_does_not_come_and_go_at_the_edge():
    assert [text is None for text in shown([0.029] * 120)] == [True, False]


def test_it_goes_when_the_class_is_common_again():
    assert [text is None for text in shown([0.008] * 4 + [0.2] * 8)] == [True, False, True]


def test_the_advice_rises_when_the_class_becomes_much_rarer():
    windows = [advised(text) for text in shown([0.02] * 4 + [0.0005] * 40)[1:]]
    assert windows == sorted(windows)
    assert 2 <= len(windows) <= 3


def test_among_many_classes_a_stray_label_is_passed_over_and_a_rare_class_is_not():
    assert shown([0.002, 0, 0, 0, 0, 0], others="abc", seed=1) == [None]
    assert advised(shown([0.008] * 6, others="abc")[-1]) >= 10_000


def test_the_positive_class_decides_where_one_is_named():
    assert shown([0.008] * 4, positive_class="ok") == [None]
