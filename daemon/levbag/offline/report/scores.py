"""Tallies of every prediction. Their size depends on the classes, and not on the rows."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.evaluation import ranking
from levbag_core.evaluation.quality import Quality
from levbag_core.evaluation.totals import Scored
from levbag_core.learning.predictions import NO_CHOICE

Floats = NDArray[np.float64]

_BINS = 2047  # of equal width in log odds, which keeps a rare class's small probabilities apart
_WIDEST_LOG_ODDS = 28.0
BIN_LOG_ODDS = ((np.arange(_BINS) + 0.5) / _BINS * 2 - 1) * _WIDEST_LOG_ODDS
_BAND_EDGES = np.array([0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97])
_FEWEST_IN_A_BAND = 20


class Curves(NamedTuple):
    """One class against the rest, at each threshold from the highest down."""

    false_rate: Floats
    recall: Floats
    precision: Floats
    roc_auc: float
    average_precision: float


class Reliability(NamedTuple):
    """For each band of probability: its mean, and how often the class came true."""

    promised: Floats
    observed: Floats
    low: Floats  # of the 95% Wilson interval
    high: Floats


def log_odds(probabilities: Floats) -> Floats:
    within = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(within / (1 - within)))


class Scores:
    """Counts predictions for the confusion matrix, the ROC curves and the calibration plot."""

    def __init__(self, positive: int | None = None) -> None:
        self.quality = Quality(None)
        self.quality.positive = positive
        self.confusion: Counter[tuple[int, int]] = Counter()  # by true and predicted class
        self.rows: Counter[int] = Counter()
        self.weights: Counter[int] = Counter()
        self.is_weighted = False
        self.repeats = 0  # rows with the label of the one before
        self._previous = -1
        self._answered = 0  # rows with probabilities
        self._ranks = np.zeros((0, 2, _BINS), np.int64)  # [class, whether the row is of it, bin]
        # [sum, class, band]: of weights, their squares, weighted probabilities and weighted truths
        self._bands = np.zeros((4, 0, len(_BAND_EDGES) + 1))

    @property
    def has_probabilities(self) -> bool:
        return self._answered > 0

    @property
    def unanswered(self) -> int:
        """Rows from before the first label. They have no place on a curve."""
        return sum(count for (_, answer), count in self.confusion.items() if answer == NO_CHOICE)

    def is_repeat(self, truth: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which of these labels, if they are added next, equal the one before."""
        return np.asarray(np.diff(truth, prepend=self._previous) == 0)

    def add(self, scored: Scored, weights: Floats, probabilities: Floats | None) -> None:
        """`probabilities` is [rows, classes], with every class so far."""
        truth = scored.truth
        self.quality.update(*scored)
        self.confusion.update(zip(truth.tolist(), scored.predicted.tolist(), strict=True))
        self.rows.update(truth.tolist())
        self.weights.update(dict(enumerate(np.bincount(truth, weights).tolist())))
        self.is_weighted |= bool((weights != 1).any())
        self.repeats += int(self.is_repeat(truth).sum())
        self._previous = int(truth[-1])
        if probabilities is not None:
            answered = scored.predicted != NO_CHOICE
            self._answered += int(answered.sum())
            weights = np.maximum(weights[answered, None], 0.0)
            self._add_probabilities(truth[answered], weights, probabilities[answered])

    def _add_probabilities(self, truth: NDArray[np.int32], weights: Floats, given: Floats) -> None:
        classes = np.arange(given.shape[1])
        if (new := len(classes) - len(self._ranks)) > 0:
            self._ranks = np.pad(self._ranks, ((0, new), (0, 0), (0, 0)))
            self._bands = np.pad(self._bands, ((0, 0), (0, new), (0, 0)))
        is_own = (truth[:, None] == classes).astype(np.intp)
        bins = ((log_odds(given) / _WIDEST_LOG_ODDS + 1) * (_BINS / 2)).astype(np.intp)
        np.add.at(self._ranks.reshape(-1), ((classes * 2 + is_own) * _BINS + bins).ravel(), 1)
        cells = classes * self._bands.shape[2] + np.searchsorted(_BAND_EDGES, given)
        terms = np.broadcast_arrays(weights, weights**2, weights * given, weights * is_own)
        for sums, term in zip(self._bands, terms, strict=True):
            sums += np.bincount(cells.ravel(), term.ravel(), sums.size).reshape(sums.shape)

    def commonest(self) -> list[int]:
        """The classes that have rows."""
        return [label for label, _ in self.rows.most_common()]

    def counts(self, label: int) -> ranking.Counts:
        """[2, bins]: the other rows and the class's own, by the probability that it was given."""
        counts: ranking.Counts = self._ranks[label].copy()
        counts[0, 0] += self._answered - counts.sum()  # those from before it appeared
        return counts

    def curves(self, label: int) -> Curves | None:
        """None unless the class and the rest both have rows."""
        if not self.has_probabilities or not (counts := self.counts(label)).any(axis=1).all():
            return None
        others, own = np.cumsum(counts[:, counts.any(axis=0)][:, ::-1], axis=1)
        precision = own / (own + others)
        return Curves(
            np.append(0.0, others / others[-1]),
            np.append(0.0, own / own[-1]),
            np.append(precision[0], precision),
            ranking.roc_auc(counts),
            ranking.average_precision(counts, positive=1),
        )

    def reliability(self, label: int) -> Reliability:
        """Rows count by their weights here, as those are the rates that a model is taught."""
        weight, squares, promised, observed = _merged_bands(self._bands[:, label])
        rate, rows, z = observed / weight, weight**2 / squares, 1.96
        centre = (rate + z**2 / (2 * rows)) / (1 + z**2 / rows)
        reach = z * np.sqrt(rate * (1 - rate) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
        return Reliability(promised / weight, rate, centre - reach, centre + reach)

    def mean_and_rate(self, label: int) -> tuple[float, float] | None:
        """The mean probability that the class was given, and its true rate."""
        weight, _, promised, observed = self._bands[:, label].sum(axis=1).tolist()
        return (promised / weight, observed / weight) if weight else None


def _merged_bands(bands: Floats) -> Floats:
    """A band with too few rows to show a rate joins the next, and the last the one before."""

    def is_thin(band: Floats) -> bool:
        return bool(band[0] ** 2 / band[1] < _FEWEST_IN_A_BAND)

    merged: list[Floats] = []
    for band in bands.T[bands[1] > 0]:
        if merged and is_thin(merged[-1]):
            merged[-1] = merged[-1] + band
        else:
            merged.append(band)
    if len(merged) > 1 and is_thin(merged[-1]):
        merged[-2:] = [merged[-2] + merged[-1]]
    return np.array(merged).reshape(-1, len(bands)).T
