import numpy as np
import pytest

from levbag.offline.checks.labels import LabelCheck


def warnings(labels, batches=7):
    check = LabelCheck()
    for part in np.array_split(np.array(list(map(str, labels)), object), batches):
        check.add(part)
    return check.order_warnings()


@pytest.mark.parametrize(
    "labels",
    [
        np.repeat([0, 1, 2], 50),
        np.repeat([0, 1], [5000, 25]),
        np.repeat(range(77), 30),
        np.repeat([0, 1, 0, 1], 100),
        [*np.repeat([0, 1], 2000), *[0, 1] * 10],
    ],
    ids=["three classes", "a rare class", "many classes", "two sorted files", "a few rows added"],
)
def test_sorted_labels_are_found_wherever_batches_are_cut(labels):
    assert warnings(labels) == warnings(labels, batches=1) != []


@pytest.mark.parametrize("run", [1, 10, 20])
@pytest.mark.parametrize("classes", [2, 40])
def test_labels_that_come_in_short_runs_are_not_sorted(classes, run):
    assert warnings(np.random.default_rng(0).integers(0, classes, 400).repeat(run)) == []


def test_a_few_rare_labels_in_a_row_are_not_sorted():
    assert warnings([0] * 500 + [1] * 3 + [0] * 500) == []
