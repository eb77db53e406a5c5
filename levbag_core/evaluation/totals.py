"""Sums over scored examples, and the figures that follow from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.evaluation import ranking
from levbag_core.evaluation.loss import log_losses
from levbag_core.evaluation.ranking import Counts


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The quality of some predictions. A figure is None where it is undefined."""

    count: int
    accuracy: float | None
    kappa: float | None  # against guessing at the rates of the predicted classes
    kappa_majority: float | None  # against always answering these examples' commonest class
    kappa_temporal: float | None  # against repeating the previous label
    log_loss: float | None
    roc_auc: float | None  # two classes only
    average_precision: float | None  # two classes only
    precision: list[float | None]  # by class
    recall: list[float | None]


class Scored(NamedTuple):
    """Examples, with what was predicted for them."""

    truth: NDArray[np.int32]
    predicted: NDArray[np.int32]  # -1 for none
    probability: NDArray[np.float64]  # given to the true class


class Totals(NamedTuple):
    """Sums over scored examples, from which a `Summary` is computed."""

    by_class: Counts  # [3, classes]: examples, predictions and correct predictions
    repeats: Counts  # [1]: examples with the same label as the one before
    loss: NDArray[np.float64]  # [1]
    ranks: Counts  # [2, scores], as `ranking` takes them

    @classmethod
    def of(cls, scored: Scored, previous: int, classes: int, exact: bool) -> "Totals":
        """Sum up examples that came after one labeled `previous`."""
        truth, predicted, probability = scored
        groups = truth, predicted[predicted >= 0], truth[truth == predicted]
        by_class = np.stack([np.bincount(group, minlength=classes) for group in groups])
        repeats = np.count_nonzero(np.diff(truth, prepend=previous) == 0)
        # An example from before the first label got no probabilities, so none can be judged.
        truth, probability = truth[predicted >= 0], probability[predicted >= 0]
        loss = log_losses(probability).sum()
        count_ranks = ranking.exact_counts if exact else ranking.binned_counts
        return cls(by_class, np.array([repeats]), np.array([loss]), count_ranks(truth, probability))

    def plus(self, later: "Totals") -> "Totals":
        """Add binned totals, which may know more classes."""
        by_class = later.by_class.copy()
        by_class[:, : self.by_class.shape[1]] += self.by_class
        return Totals(
            by_class, self.repeats + later.repeats, self.loss + later.loss, self.ranks + later.ranks
        )

    def summary(self, positive: int | None = None) -> Summary:
        # Python's integers, because products of counts outgrow 64 bits.
        examples, predictions, hits = self.by_class.tolist()
        count, correct = sum(examples), sum(hits)
        by_chance = sum(a * b for a, b in zip(examples, predictions, strict=True))
        majority, repeats = max(examples, default=0), int(self.repeats[0])
        can_rank = len(examples) == 2 and self.ranks.any(axis=1).all()
        return Summary(
            count=count,
            accuracy=_ratio(correct, count),
            kappa=_ratio(correct * count - by_chance, count * count - by_chance),
            kappa_majority=_ratio(correct - majority, count - majority),
            kappa_temporal=_ratio(correct - repeats, count - repeats),
            log_loss=_ratio(float(self.loss[0]), sum(predictions)),
            roc_auc=ranking.roc_auc(self.ranks) if can_rank else None,
            average_precision=ranking.average_precision(self.ranks, positive) if can_rank else None,
            precision=list(map(_ratio, hits, predictions)),
            recall=list(map(_ratio, hits, examples)),
        )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
