import math

import numpy as np
import pytest

from levbag.models.comparison import Comparison, difference
from levbag_core.learning.predictions import NO_CHOICE, Predictions


def answer(**shares):
    row = np.array([list(shares.values())])
    choice = np.array([row.argmax() if shares else NO_CHOICE], np.int32)
    return Predictions(tuple(shares), row, choice, np.zeros(1, int), np.zeros(1, int))


def add(comparison, rows):
    """Each row has the challenger's answer, the champion's, and the label."""
    challenger, champion, labels = zip(*rows, strict=True)
    truths = np.array(list(map("ab".index, labels)), np.int32)
    comparison.add(*map(Predictions.concatenate, (challenger, champion)), ["a", "b"], truths)


def test_a_worked_case_over_a_sliding_window():
    comparison, sure, unsure = Comparison(3), answer(a=0.8, b=0.2), answer(A=0.4, B=0.6)
    assert comparison.differences()["accuracy"] == (None, None)
    add(comparison, [(sure, unsure, "b")] * 5)
    add(comparison, [(sure, unsure, "a"), (sure, unsure, "a")])
    found = comparison.differences()
    assert (len(comparison), found["accuracy"].mean) == (3, pytest.approx(1 / 3))
    assert found["log_loss"].mean == pytest.approx((math.log(3) - 2 * math.log(2)) / 3)
    assert Comparison(3, comparison.held()).differences() == found


def test_an_answer_from_before_the_first_label_is_wrong_but_has_no_log_loss():
    comparison, sure = Comparison(3), answer(a=0.8, b=0.2)
    add(comparison, [(answer(), sure, "a"), (sure, sure, "a")])
    assert comparison.differences() == {"accuracy": (-0.5, None), "log_loss": (0.0, None)}


@pytest.mark.parametrize("run", [1, 10])
def test_the_interval_holds_the_truth_even_when_errors_come_in_runs(run):
    draw = np.random.default_rng(run)
    held = margins = 0
    for _ in range(1000):
        values = np.repeat(draw.choice([-1.0, 0.0, 1.0], 1000 // run + 1, p=[0.1, 0.75, 0.15]), run)
        mean, margin = difference(values[run // 2 :][:1000])
        held, margins = held + (abs(mean - 0.05) <= margin), margins + margin
    assert held >= 930
    assert margins / 1000 < 1.25 * 1.96 * math.sqrt(0.2475 * run / 1000)
