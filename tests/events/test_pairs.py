import math

import numpy as np
import pytest

from levbag.batch.event import Served
from levbag.models.comparison import Pairs, difference


def answer(**shares):
    return Served(max(shares, key=shares.get), shares, 0)


def test_a_worked_case_over_a_sliding_window():
    pairs, sure, unsure = Pairs(3), answer(a=0.8, b=0.2), answer(A=0.4, B=0.6)
    assert pairs.differences()["accuracy"] == (None, None)
    pairs.add([(sure, unsure, "b")] * 5)
    pairs.add([(sure, unsure, "a"), (sure, unsure, "a")])
    found = pairs.differences()
    assert (len(pairs), found["accuracy"].mean) == (3, pytest.approx(1 / 3))
    assert found["log_loss"].mean == pytest.approx((math.log(3) - 2 * math.log(2)) / 3)
    assert Pairs(3, pairs.held()).differences() == found


def test_an_answer_from_before_the_first_label_is_wrong_but_has_no_log_loss():
    pairs, sure = Pairs(3), answer(a=0.8, b=0.2)
    pairs.add([(Served(None, {}, 0), sure, "a"), (sure, sure, "a")])
    assert pairs.differences() == {"accuracy": (-0.5, None), "log_loss": (0.0, None)}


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
