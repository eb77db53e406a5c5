"""Card payments with fraud that shows in each customer's and terminal's history, and late labels.

Customers have habits: an amount, a time of day and a few terminals. There are two kinds of fraud.
A terminal is compromised for some days, and its payments look like any others. And cards are
stolen, and used in a way that changes every `PATTERN_DAYS`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FIRST_DAY = np.datetime64("2020-01-01T00:00:00")
MOST_DAYS = 2000  # so that every time is in the past
CUSTOMERS, TERMINALS = 500, 200
SHOPS = ("grocery", "restaurant", "fuel", "clothing", "electronics", "online")
CLASSES = ["ok", "fraud"]
PATTERN_DAYS = 60
LONGEST_DELAY_DAYS = 7

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_VISITS_A_DAY = 1.7  # of the average customer
_USUAL_TERMINALS = 4  # of each customer
_UNUSUAL_SHARE = 0.06  # of visits, which are to any terminal
_SECOND_PAYMENT_SHARE = 0.12  # of visits
_THEFTS_A_DAY = 2.5
_DAYS_BETWEEN_COMPROMISES, _COMPROMISED_DAYS, _COMPROMISED_SHARE = 8, 14, 0.9
_MEDIAN_DELAY = 1 * _DAY


class Pattern(NamedTuple):
    """How thieves use a stolen card."""

    name: str
    payments: int  # with one card, on average
    gap: int  # mean seconds between them
    amount: float  # as a multiple of the customer's usual one
    at_usual_terminals: bool


PATTERNS = (
    Pattern("large purchases", 6, 25 * _MINUTE, 5.0, at_usual_terminals=False),
    Pattern("small test payments", 7, 2 * _MINUTE, 0.15, at_usual_terminals=True),
    Pattern("ordinary amounts in new places", 7, 12 * _MINUTE, 1.0, at_usual_terminals=False),
)


def pattern_on(day: int) -> Pattern:
    """The first day is 0."""
    return PATTERNS[day // PATTERN_DAYS % len(PATTERNS)]


class PaymentBatch(NamedTuple):
    """One day's payments, in order of time."""

    times: NDArray[np.datetime64]
    customers: NDArray[np.int64]
    terminals: NDArray[np.int64]
    shops: NDArray[np.int64]  # positions in `SHOPS`
    amounts: NDArray[np.float64]
    is_fraud: NDArray[np.bool_]
    label_times: NDArray[np.datetime64]  # NaT if the label comes after the stream's last day


@dataclass(frozen=True)
class Payments:
    """A repeatable history of so many days. A longer one begins with the same payments."""

    days: int
    seed: int

    def batches(self) -> Iterator[PaymentBatch]:
        random = np.random.default_rng(self.seed)
        simulation = _Simulation(random)
        for day in range(self.days):
            batch = simulation.draw(day)
            is_unknown = batch.label_times >= FIRST_DAY + self.days * _DAY
            batch.label_times[is_unknown] = np.datetime64("NaT", "s")
            yield batch


class _Purchases(NamedTuple):
    """Some of a day's payments, in any order."""

    seconds: NDArray[np.float64]  # since midnight; those outside the day wrap around
    customers: NDArray[np.int64]
    terminals: NDArray[np.int64]
    amounts: NDArray[np.float64]
    is_fraud: NDArray[np.bool_]


class _Simulation:
    """The customers and terminals, from which days are drawn one after another."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._visits = random.gamma(6.0, _VISITS_A_DAY / 6.0, CUSTOMERS)
        self._usual_amounts = random.lognormal(np.log(30.0), 1.0, CUSTOMERS)
        self._usual_seconds = random.normal(14 * _HOUR, 3 * _HOUR, CUSTOMERS)
        self._usual_terminals = random.integers(TERMINALS, size=(CUSTOMERS, _USUAL_TERMINALS))
        self._shops = random.integers(len(SHOPS), size=TERMINALS)
        compromises = MOST_DAYS // _DAYS_BETWEEN_COMPROMISES
        self._compromised = random.integers(TERMINALS, size=compromises)
        self._compromised_from = _DAYS_BETWEEN_COMPROMISES * np.arange(compromises)

    def draw(self, day: int) -> PaymentBatch:
        parts = zip(self._by_customers(day), self._by_thieves(pattern_on(day)), strict=True)
        drawn = _Purchases._make(map(np.concatenate, parts))
        seconds = drawn.seconds.astype(np.int64) % _DAY
        order = np.argsort(seconds, kind="stable")
        times = FIRST_DAY + day * _DAY + seconds[order]
        delays = self._random.lognormal(np.log(_MEDIAN_DELAY), 0.7, len(order))
        return PaymentBatch(
            times=times,
            customers=drawn.customers[order],
            terminals=drawn.terminals[order],
            shops=self._shops[drawn.terminals[order]],
            amounts=np.maximum(drawn.amounts[order].round(2), 0.01),
            is_fraud=drawn.is_fraud[order],
            label_times=times + np.minimum(delays, LONGEST_DELAY_DAYS * _DAY).astype(np.int64),
        )

    def _by_customers(self, day: int) -> _Purchases:
        random = self._random
        customers = np.repeat(np.arange(CUSTOMERS), random.poisson(self._visits))
        seconds = random.normal(self._usual_seconds[customers], 3 * _HOUR)
        terminals = self._terminals(customers, _UNUSUAL_SHARE)

        again = random.random(len(customers)) < _SECOND_PAYMENT_SHARE
        later = seconds[again] + random.exponential(20 * _MINUTE, again.sum())
        seconds = np.r_[seconds, later]
        customers, terminals = (np.r_[each, each[again]] for each in (customers, terminals))

        age = day - self._compromised_from
        compromised = self._compromised[(age >= 0) & (age < _COMPROMISED_DAYS)]
        is_fraud = np.isin(terminals, compromised)
        is_fraud &= random.random(len(customers)) < _COMPROMISED_SHARE
        return _Purchases(seconds, customers, terminals, self._amounts(customers), is_fraud)

    def _by_thieves(self, pattern: Pattern) -> _Purchases:
        random = self._random
        cards = random.integers(CUSTOMERS, size=random.poisson(_THEFTS_A_DAY))
        counts = 1 + random.poisson(pattern.payments - 1, len(cards))
        customers = np.repeat(cards, counts)
        # One running sum for all cards only moves the later cards' random starts.
        gaps = random.exponential(pattern.gap, len(customers))
        seconds = np.repeat(random.normal(14 * _HOUR, 5 * _HOUR, len(cards)), counts)
        terminals = self._terminals(customers, 0.0 if pattern.at_usual_terminals else 1.0)
        amounts = pattern.amount * self._amounts(customers)
        is_fraud = np.ones(len(customers), np.bool_)
        return _Purchases(seconds + gaps.cumsum(), customers, terminals, amounts, is_fraud)

    def _terminals(self, customers: NDArray[np.int64], unusual_share: float) -> NDArray[np.int64]:
        random, count = self._random, len(customers)
        usual = self._usual_terminals[customers, random.integers(_USUAL_TERMINALS, size=count)]
        is_unusual = random.random(count) < unusual_share
        return np.where(is_unusual, random.integers(TERMINALS, size=count), usual)

    def _amounts(self, customers: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._usual_amounts[customers] * self._random.lognormal(0.0, 0.45, len(customers))
