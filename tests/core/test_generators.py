"""The synthetic streams."""

from itertools import islice

import numpy as np
import pytest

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


def test_the_seed_decides_the_rows():
    first, again, other = (read(open_stream("SEA(50)", seed), 2)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_each_drift_of_the_cycle_makes_accuracy_fall_and_recover():
    rows, labels = read(sea_cycle(8192), batches=16)
    periods = hits(new_model("nnn", 2, members=25), rows, labels).reshape(8, -1)
    assert periods[1:, :200].mean(axis=1).max() < 0.65
    assert periods[:, -2000:].mean(axis=1).min() > 0.85


def test_file_names_are_not_generators():
    assert is_generator("SAE(50)")
    assert not any(map(is_generator, ["sea.csv", "data(1).csv", "folder/SEA(50)"]))


@pytest.mark.parametrize("text", ["SAE(50)", "SEA()", "SEA(x)", "SEA(1,2)", "SEA(0)", "SEA(nan)"])
def test_a_bad_name_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r"SEA\(50\)"):
        open_stream(text)
