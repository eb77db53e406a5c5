"""Test-then-train accuracy on the paper's real streams, against MOA's."""

import gzip
from functools import cache

import numpy as np
import pytest

from tests.core.streams import hits, in_order_of_appearance, new_model


@cache
def read_arff(path):
    with gzip.open(path, "rt") as file:
        kinds = ""
        while not (line := file.readline().lower()).startswith("@data"):
            if line.startswith("@attribute"):
                kinds += "c" if "{" in line else "n"
        lines = (line.replace("UP", "0").replace("DOWN", "1") for line in file)
        table = np.loadtxt(lines, delimiter=",", comments="%")
    for column in (column for column, kind in enumerate(kinds) if kind == "c"):
        table[:, column] = in_order_of_appearance(table[:, column])
    return kinds[:-1], table[:, :-1], table[:, -1].astype(np.int32)


def accuracy(path, **settings):
    kinds, rows, labels = read_arff(path)
    model = new_model(kinds, labels.max() + 1, members=25, **settings)
    return 100 * hits(model, rows, labels).mean()


@pytest.fixture(scope="module", autouse=True)
def forget_the_data():
    yield
    read_arff.cache_clear()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_leveraging_bagging_on_electricity(data_dir, seed):
    path = data_dir / "electricity.arff.gz"
    assert accuracy(path, learner="leveraging-bagging", seed=seed) >= 89.4


@pytest.mark.parametrize(
    ("stream", "target"), [("electricity", 93.5), ("covertype", 96.6), ("poker", 99.4)]
)
def test_the_default_reaches_its_targets(data_dir, stream, target):
    assert accuracy(data_dir / f"{stream}.arff.gz") >= target


@pytest.mark.parametrize(
    ("learner", "target"),
    [("adaboost", 88.5), ("regularized-boosting", 88.5), ("gradient-boosting", 85.4)],
)
def test_the_boosters_reach_their_targets_on_electricity(data_dir, learner, target):
    assert accuracy(data_dir / "electricity.arff.gz", learner=learner) >= target


def test_a_single_tree_on_electricity_is_close_to_moas(data_dir):
    path = data_dir / "electricity.arff.gz"
    assert accuracy(path, learner="hoeffding-tree") == pytest.approx(79.2, abs=0.7)


@pytest.mark.parametrize(
    ("learner", "moa"),
    [
        ("online-bagging", 82.55),
        ("adwin-bagging", 84.65),
        ("half-subagging", 82.45),
        ("subagging", 83.00),
        ("bagging-wt", 87.58),
        ("leveraging-bagging-mc", 89.40),
        ("leveraging-bagging-me", 88.40),
        ("rf-leveraging-bagging", 88.07),
        ("rf-online-bagging", 80.23),
        ("rf-adwin-bagging", 83.82),
    ],
)
def test_each_of_the_papers_methods_is_at_most_a_point_below_moa(data_dir, learner, moa):
    assert accuracy(data_dir / "electricity.arff.gz", learner=learner) >= moa - 1


@pytest.mark.parametrize(
    ("stream", "learner", "moa"),
    [
        ("covertype", "hoeffding-tree", 80.31),
        ("covertype", "leveraging-bagging", 92.55),
        ("poker", "hoeffding-tree", 76.07),
        ("poker", "leveraging-bagging", 90.86),
    ],
)
def test_many_classes_are_learned_at_least_as_well_as_by_moa(data_dir, stream, learner, moa):
    assert accuracy(data_dir / f"{stream}.arff.gz", learner=learner) >= moa
