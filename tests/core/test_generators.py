"""The synthetic streams."""

from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier

from levbag_core.generators import is_generator, open_stream, sea_cycle
from tests.core.streams import hits, new_model


def read(stream, batches=None):
    rows, labels = zip(*islice(stream.batches(), batches), strict=True)
    return np.concatenate(rows), np.concatenate(labels)


def test_sea_has_the_papers_four_concepts_and_a_tenth_of_noise():
    stream = open_stream("SEA(50)")
    rows, labels = read(stream)
    assert rows.shape == (stream.length, len(stream.features)) == (1_000_000, 3)
    clean = rows[:, 0] + rows[:, 1] > np.repeat([9, 8, 7, 9.5], 250_000)
    np.testing.assert_allclose((clean != labels).reshape(4, -1).mean(axis=1), 0.1, atol=0.003)


def test_a_wide_drift_follows_the_sigmoid():
    rows, labels = read(open_stream("sea( 50000 )"))
    sums, position = rows[:, 0] + rows[:, 1], np.arange(len(rows))
    for centre in (225_000, 250_000, 275_000):
        disputed = (sums > 8) & (sums <= 9) & (abs(position - centre) < 5000)
        chance = 1 / (1 + np.exp(-4 * (centre - 250_000) / 50_000))
        assert labels[disputed].mean() == pytest.approx(0.1 + 0.8 * chance, abs=0.05)


def test_the_hyperplane_has_a_twentieth_of_noise_and_turns():
    def fitted(rows, labels):
        return LogisticRegression(C=100).fit(rows, labels)

    rows, labels = read(open_stream("HYP(0,0)"), 5)
    assert fitted(rows, labels).score(rows, labels) == pytest.approx(0.94, abs=0.012)
    rows, labels = read(open_stream("HYP(10,0.001)"), 50)
    first = fitted(rows[:3000], labels[:3000])
    assert first.score(rows[-3000:], labels[-3000:]) < first.score(rows[:3000], labels[:3000]) - 0.1


@pytest.mark.parametrize(("name", "later"), [("RBF(0,0)", (0.85, 1)), ("RBF(50,0.001)", (0, 0.5))])
def test_rbf_has_five_classes_in_clusters_that_stay_or_move(name, later):
    rows, labels = read(open_stream(name), 3)
    assert (rows.shape[1], set(labels)) == (10, set(range(5)))
    assert abs(rows.mean() - 0.5) < 0.05
    nearest = KNeighborsClassifier(1).fit(rows[:4000], labels[:4000])
    assert later[0] < nearest.score(rows[-1000:], labels[-1000:]) < later[1]


def test_led_has_seven_noisy_segments_that_change_places():
    rows, labels = read(open_stream("LED(50)"))
    eights = [
        block[digits == 8].mean(axis=0)
        for block, digits in zip(np.split(rows, 4), np.split(labels, 4), strict=True)
    ]
    np.testing.assert_allclose(np.sort(eights), [[0.5] * 17 + [0.9] * 7] * 4, atol=0.02)
    assert [(lit[:7] > 0.7).sum() for lit in eights] == [7, 4, 2, 0]
    best = (
        BernoulliNB().fit(rows[:200_000], labels[:200_000]).score(rows[:200_000], labels[:200_000])
    )
    assert best == pytest.approx(0.74, abs=0.005)  # Breiman's figure for the Bayes rule


@pytest.mark.parametrize("name", ["SEA(50)", "HYP(10,0.001)", "RBF(10,0.001)", "LED(50)"])
def test_the_seed_decides_the_rows(name):
    stream = open_stream(name, seed=1)
    first, again, other = (np.c_[read(one, 2)] for one in (stream, stream, open_stream(name, 2)))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_each_drift_of_the_cycle_makes_accuracy_fall_and_recover():
    rows, labels = read(sea_cycle(8192), batches=16)
    periods = hits(
        new_model("nnn", 2, members=25, learner="leveraging-bagging"), rows, labels
    ).reshape(8, -1)
    assert periods[1:, :200].mean(axis=1).max() < 0.65
    assert periods[:, -2000:].mean(axis=1).min() > 0.85


def test_file_names_are_not_generators():
    assert is_generator("SAE(50)")
    assert not any(map(is_generator, ["sea.csv", "data(1).csv", "folder/SEA(50)"]))


@pytest.mark.parametrize("text", ["SAE(50)", "SEA()", "SEA(x)", "SEA(1,2)", "SEA(0)", "SEA(nan)"])
def test_a_bad_name_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r"SEA\(50\)"):
        open_stream(text)


@pytest.mark.parametrize("text", ["HYP(11,0)", "HYP(1.5,0)", "RBF(50)", "RBF(1,-1)", "LED(0)"])
def test_bad_parameters_are_refused_with_an_example(text):
    with pytest.raises(ValueError, match=rf"{text[:3]}\(\d0"):
        open_stream(text)


def test_a_join_passes_from_one_stream_to_the_next_along_the_sigmoid():
    stream = open_stream("JOIN(SEA(50), JOIN(LED(50),LED(50),9,1), 6000, 2000)")
    rows, labels = read(stream, 3)
    assert (len(stream.features), len(stream.classes)) == (27, 10)
    is_sea = ~np.isnan(rows[:, 0])
    assert (np.isnan(rows[:, 3:]).all(axis=1) == is_sea).all()
    for at in (3000, 5500, 6000, 6500, 9000):
        chance = 1 / (1 + np.exp(-4 * (at - 6000) / 2000))
        assert 1 - is_sea[at - 200 : at + 200].mean() == pytest.approx(chance, abs=0.07)
    alone = np.c_[read(open_stream("SEA(50)", seed=4), 2)]
    assert np.array_equal(np.c_[rows[:, :3], labels][is_sea], alone[: is_sea.sum()])


@pytest.mark.parametrize("text", ["JOIN()", "JOIN(SEA(50),1,1)", "JOIN(a.csv,SEA(50),1,1)"])
def test_a_bad_join_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r"JOIN\(RBF"):
        open_stream(text)
