"""The payments generator."""

import numpy as np
import pytest

from levbag_core.generators import Payments, is_generator, open_generator
from levbag_core.generators.payments import FIRST_DAY, MOST_DAYS, PATTERN_DAYS, PaymentBatch

DAY = np.timedelta64(1, "D")


def read(days, seed=1):
    return PaymentBatch(*map(np.concatenate, zip(*Payments(days, seed).batches(), strict=True)))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_payments_are_in_order_with_rare_fraud_and_late_labels(seed):
    rows = read(30, seed)
    assert (np.diff(rows.times).astype(int) >= 0).all()
    assert 0.01 < rows.is_fraud.mean() < 0.04
    assert rows.amounts.min() > 0
    delays = (rows.label_times - rows.times)[rows.times < FIRST_DAY + 23 * DAY] / DAY
    assert 0 < delays.min() < 0.25
    assert np.median(delays) == pytest.approx(1, abs=0.05)
    assert delays.max() == 7


def test_a_longer_history_has_the_same_payments_and_the_labels_that_came_since():
    short, long = read(10), read(20)
    start = PaymentBatch(*(column[: len(short.times)] for column in long))
    for column, same in zip(short[:-1], start[:-1], strict=True):
        np.testing.assert_array_equal(column, same)
    is_known = start.label_times < FIRST_DAY + 10 * DAY
    assert 500 < (~is_known).sum() < 2000
    np.testing.assert_array_equal(np.isnat(short.label_times), ~is_known)
    np.testing.assert_array_equal(short.label_times[is_known], start.label_times[is_known])


def test_another_seed_gives_other_payments():
    assert not np.array_equal(read(1).amounts[:100], read(1, seed=2).amounts[:100])


def test_the_use_of_stolen_cards_changes():
    rows = read(3 * PATTERN_DAYS)
    usual = np.array([np.median(rows.amounts[rows.customers == each]) for each in range(500)])
    ratios = (rows.amounts / usual[rows.customers])[rows.is_fraud]
    periods = (rows.times[rows.is_fraud] - FIRST_DAY) // (PATTERN_DAYS * DAY)
    large, small, ordinary = (np.median(ratios[periods == period]) for period in range(3))
    assert 3 * small < ordinary < large / 2


def test_the_longest_history_is_in_the_past():
    assert np.datetime64("now") > FIRST_DAY + MOST_DAYS * DAY


def test_names():
    assert open_generator("PAYMENTS", 4) == Payments(240, 4)
    assert open_generator("payments( 50 )") == Payments(50, 1)
    assert is_generator("PAYMENTS")
    assert not is_generator("payments")


@pytest.mark.parametrize("days", ["", "0", "2001", "1.5", "1,2", "x", "²"])
def test_a_bad_number_of_days_is_refused(days):
    with pytest.raises(ValueError, match="number of days from 1 to 2000"):
        open_generator(f"PAYMENTS({days})")
