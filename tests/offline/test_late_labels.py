import random

import pytest

from levbag.config.late_labels import LateLabelsConfig
from levbag.errors import BadUsage, Failure
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings
from tests.support.pipeline import served_by

DRAWS = [random.Random(n).random() for n in range(2500)]
LABELS = ["high" if x > 0.5 else "low" for x in DRAWS]
ROWS = [f"{n},{x},{label}" for n, (x, label) in enumerate(zip(DRAWS, LABELS, strict=True))]


@pytest.fixture
def evaluate(tmp_path):
    def run(rows, delay=None, late_labels=None):
        (tmp_path / "rows.csv").write_text("\n".join(["id,x,label", *rows]))
        join = None if late_labels is None else LateLabelsConfig(**late_labels)
        with open_source(str(tmp_path / "rows.csv")) as source:
            evaluation = Evaluation(source, Settings(members=3), join, delay)
            return [answer for _, answer in served_by(evaluation)], evaluation

    return run


@pytest.mark.parametrize("delay", [1, 1500, 9999])
def test_a_delayed_label_is_learned_late_and_scores_what_was_served(evaluate, delay):
    served, evaluation = evaluate(ROWS, delay)
    assert [answer.learned for answer in served] == [max(n - delay, 0) for n in range(len(ROWS))]
    hits = sum(answer.prediction == label for answer, label in zip(served, LABELS, strict=True))
    summary = evaluation.summary()
    assert summary["learned"] == len(ROWS)
    assert summary["accuracy"] == pytest.approx(hits / len(ROWS))


def test_the_join_and_inline_labels_give_the_predictions_of_the_same_delay(evaluate):
    expected, _ = evaluate(ROWS, delay=1100)
    assert evaluate(ROWS, 1100, late_labels={})[0] == expected

    twice = []
    for n, row in enumerate(ROWS):
        twice += [row.rpartition(",")[0] + ",?", *ROWS[max(n - 1100, 0) : max(n - 1099, 0)]]
    assert evaluate(twice, late_labels={"inline": True, "max_wait": "1ms"})[0] == expected


@pytest.mark.parametrize("delay", [0, 7, 2001])
def test_with_a_default_label_the_delay_is_the_wait(evaluate, delay):
    only_high = [row.replace("low", "") for row in ROWS]
    served, evaluation = evaluate(only_high, delay, {"default_label": "low", "max_waiting": 3})
    assert served == evaluate(ROWS, delay)[0]
    assert evaluation.summary()["learned"] == len(ROWS)


def test_an_inline_label_counts_if_it_comes_within_the_wait(evaluate):
    rows = ["3,0,early", "1,1,?", "2,2,?", "2,0,timely", "2,0,again", "1,1,?", "1,0,late", "3,3,?"]
    served, evaluation = evaluate(rows, 2, {"inline": True, "default_label": "ok"})
    assert [answer.learned for answer in served] == [0, 0, 0, 1]
    assert evaluation.learner.classes == ["ok", "timely"]
    assert evaluation.warnings() == [
        "the join left labels unlearned: 1 repeated, 1 too_late, 1 unmatched"
    ]


def test_an_inline_label_may_come_before_its_event(evaluate):
    _, evaluation = evaluate(["1,0,early", "1,1,?"], 2, {"inline": True, "default_label": "ok"})
    assert evaluation.learner.classes == ["early"]


def test_labels_that_the_join_left_are_counted(evaluate):
    rows = ["1,0.5,?", "1,0.5,a", "1,0.5,b", "2,0.5,a"]
    _, evaluation = evaluate(rows, late_labels={"inline": True})
    assert "the join left labels unlearned: 1 repeated, 1 unmatched" in evaluation.warnings()


@pytest.mark.parametrize(
    ("delay", "late_labels", "failure", "cause"),
    [
        (0, {"inline": True}, BadUsage, "no label met its event"),
        (5, {"inline": True}, BadUsage, "already late"),
        (None, {"default_label": "ok"}, BadUsage, "--delay N"),
        (50, {"max_waiting": 10}, Failure, "max_waiting"),
    ],
)
def test_a_join_that_cannot_work_says_why(evaluate, delay, late_labels, failure, cause):
    with pytest.raises(failure, match=cause):
        evaluate(ROWS[:100], delay, late_labels)[1].summary()
