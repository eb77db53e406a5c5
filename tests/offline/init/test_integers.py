import numpy as np
import pytest

from levbag.offline.init.integers import judge_integers
from levbag.offline.init.sample import Sample, SampledColumn
from levbag_core.encoding.table import Table

ROWS = 20_000


def drawn(random, values):
    """Some are far more common than others."""
    weights = random.lognormal(0, 1, len(values))
    return random.choice(values, ROWS, p=weights / weights.sum())


CODES = {
    "equally active customers": lambda r: r.integers(0, 2000, ROWS),
    "customers from 100000": lambda r: drawn(r, 100_000 + np.arange(800)),
    "a few dozen agents": lambda r: drawn(r, np.arange(40)),
    "merchant categories": lambda r: drawn(r, [742, 4111, 4829, 5411, 5541, 5812, 5814, 7011]),
    "zip codes": lambda r: drawn(r, r.integers(10_000, 99_999, 300)),
    "zip codes of two cities": lambda r: drawn(r, [*range(10_001, 10_099), *range(94_102, 94_160)]),
    "hashes with a sign": lambda r: drawn(r, r.integers(-(2**31), 2**31, 700)),
    "apps, the oldest of which are the commonest": lambda r: r.choice(
        300, ROWS, p=(p := r.lognormal(0, 1.8, 300) / np.arange(10, 310) ** 3) / p.sum()
    ),
    "row numbers": lambda r: np.arange(ROWS),
}
QUANTITIES = {
    "ages": lambda r: np.clip(r.normal(40, 13, ROWS), 18, 90),
    "ages of a few customers": lambda r: drawn(r, r.integers(18, 80, 500)),
    "incomes of a few customers": lambda r: drawn(r, r.lognormal(10.8, 0.4, 500)),
    "cents": lambda r: r.lognormal(8, 1, ROWS),
    "a catalogue's prices": lambda r: drawn(r, r.lognormal(3.5, 1, 200).round() * 100 + 99),
    "months, capped": lambda r: np.clip(r.uniform(-10, 82, ROWS), 1, 72),
    "prices, most of which end in 9": lambda r: np.where(
        r.random(ROWS) < 0.7, (price := r.lognormal(4, 0.7, ROWS)) // 10 * 10 + 9, price
    ),
    "hours, as people report them": lambda r: r.choice(
        80, ROWS, p=(p := r.lognormal(0, 1.5, 80) + 200 * (np.arange(80) % 5 == 0)) / p.sum()
    ),
    "counts": lambda r: r.poisson(3, ROWS),
    "lead times": lambda r: r.geometric(0.02, ROWS),
    "rounded minutes": lambda r: r.exponential(4, ROWS) * 15 // (n := r.choice([1, 15], ROWS)) * n,
    "hours": lambda r: r.integers(0, 24, ROWS),
    "days of the year": lambda r: r.integers(1, 366, ROWS),
    "years": lambda r: r.integers(1990, 2026, ROWS),
    "bytes": lambda r: r.lognormal(14, 2, ROWS),
    "balances": lambda r: r.normal(500, 3000, ROWS),
}


def is_code(numbers, effects, name="c1", fraction=1.0):
    classes = np.random.default_rng(0).random(ROWS) < 1 / (1 + np.exp(2 - effects))
    column = SampledColumn.of(Table.from_columns({name: np.floor(numbers * 1.0)}), name, fraction)
    return judge_integers(column, Sample({}, classes.astype(np.intp), ["0", "1"])).is_code


def of_each_value(numbers):
    places = np.unique(numbers, return_inverse=True)[1]
    return np.random.default_rng(1).normal(0, 1, ROWS)[places]


def trend(numbers):
    return 2 * numbers.argsort().argsort() / ROWS - 1


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("kind", CODES)
def test_codes_whether_or_not_they_matter(kind, strength):
    numbers = CODES[kind](np.random.default_rng(2))
    assert is_code(numbers, strength * of_each_value(numbers))


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("kind", QUANTITIES)
def test_quantities_whether_or_not_they_matter(kind, strength):
    numbers = QUANTITIES[kind](np.random.default_rng(2))
    assert not is_code(numbers, strength * trend(numbers))


@pytest.mark.parametrize(
    "draw", [lambda r: r.integers(0, 200, ROWS), lambda r: r.zipf(1.1, ROWS) % 300]
)
def test_the_label_decides_where_the_values_could_be_either(draw):
    numbers = draw(np.random.default_rng(3))
    assert is_code(numbers, of_each_value(numbers))
    assert not is_code(numbers, trend(numbers))


def test_ids_that_seldom_recur_in_a_thin_sample_are_codes():
    numbers = np.random.default_rng(5).integers(1000, 200_000, ROWS)
    assert is_code(numbers, np.zeros(ROWS), fraction=0.02)


def test_a_name_is_a_hint():
    numbers = np.random.default_rng(4).integers(1, 6, ROWS)
    verdicts = [is_code(numbers, np.zeros(ROWS), name) for name in ("storeID", "paid", "id_count")]
    assert verdicts == [True, False, False]
