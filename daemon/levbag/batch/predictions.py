"""What the models answered for a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from levbag_core.encoding.table import Rows
from levbag_core.learning.predictions import Predictions


@dataclass(frozen=True, slots=True)
class PredictionBatch:
    """The champion's answers, which are published, and those of the challengers beside them."""

    champion: Predictions
    challengers: Mapping[str, Predictions] = field(default_factory=dict)  # by `Challenger.key`

    @classmethod
    def blank(cls, rows: int) -> "PredictionBatch":
        return cls(Predictions.blank(rows))

    @classmethod
    def concatenate(cls, parts: Sequence["PredictionBatch"]) -> "PredictionBatch":
        keys = dict.fromkeys(key for part in parts for key in part.challengers)
        return cls(
            Predictions.concatenate([part.champion for part in parts]),
            {key: Predictions.concatenate([part.of(key) for part in parts]) for key in keys},
        )

    def of(self, challenger: str) -> Predictions:
        """Blank if that challenger was not running."""
        return self.challengers.get(challenger) or Predictions.blank(len(self.champion))

    def take(self, rows: Rows | slice) -> "PredictionBatch":
        others = {key: answers.take(rows) for key, answers in self.challengers.items()}
        return PredictionBatch(self.champion.take(rows), others)

    def trimmed(self) -> "PredictionBatch":
        others = {key: answers.trimmed() for key, answers in self.challengers.items()}
        return PredictionBatch(self.champion.trimmed(), others)
