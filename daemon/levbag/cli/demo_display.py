"""Which figures the demo shows, on a terminal, in plain lines and at its end."""

from dataclasses import dataclass, field
from typing import Protocol

from levbag.cli import figures


@dataclass(frozen=True)
class Reading:
    """The service's status at one moment of the demo."""

    seconds: float
    predictions: int
    learned: int
    dead_letters: int
    accuracy: float | None
    kappa: float | None
    drifts: int
    model_bytes: int
    waiting: int = 0
    average_precision: float | None = None
    precision: dict[str, float | None] = field(default_factory=dict)  # by class
    recall: dict[str, float | None] = field(default_factory=dict)
    top_features: list[str] = field(default_factory=list)


class Display(Protocol):
    """Chooses the figures that suit a stream. `rate` is in events a second."""

    @property
    def legend(self) -> tuple[str, str]:
        """What the chart's line shows, and what a mark under it means."""

    def charted(self, now: Reading) -> float | None:
        """From 0 to 1."""

    def changes(self, now: Reading) -> int:
        """The chart has a mark wherever this count rises."""

    def tiles(self, now: Reading, rate: float) -> dict[str, str]:
        """The figures above the chart, by their names."""

    def remarks(self, now: Reading) -> list[str]:
        """The lines below the chart."""

    def line(self, now: Reading, rate: float, lowest: float | None) -> str:
        """Printed each second without a terminal. `lowest` is that second's lowest `charted`."""

    def summary(self, last: Reading) -> str:
        """What is printed at the end."""


@dataclass(frozen=True)
class AccuracyDisplay:
    """Accuracy over the last `window` predictions, and the drifts that the model finds."""

    window: int

    @property
    def legend(self) -> tuple[str, str]:
        return f"Accuracy of the last {self.window:,} predictions", "drift found, a tree is reset"

    def charted(self, now: Reading) -> float | None:
        return now.accuracy

    def changes(self, now: Reading) -> int:
        return now.drifts

    def tiles(self, now: Reading, rate: float) -> dict[str, str]:
        return {
            "accuracy": figures.percent(now.accuracy),
            "kappa": figures.decimal(now.kappa),
            "learned": f"{now.learned:,}",
            "events/s": f"{rate:,.0f}",
            "drift resets": f"{now.drifts:,}",
            "model": figures.size(now.model_bytes),
        }

    def remarks(self, now: Reading) -> list[str]:
        return []

    def line(self, now: Reading, rate: float, lowest: float | None) -> str:
        return (
            f"learned {now.learned:>9,}  {rate:>6,.0f} events/s  "
            f"accuracy {figures.percent(now.accuracy):>7} (lowest {figures.percent(lowest)})  "
            f"drift resets {now.drifts}  model {figures.size(now.model_bytes)}"
        )

    def summary(self, last: Reading) -> str:
        return (
            f"Learned {figures.events(last.learned)} in {last.seconds:.1f} s, with an accuracy of "
            f"{figures.percent(last.accuracy)} over the last {min(last.learned, self.window):,}.\n"
            f"Trees reset after a drift: {last.drifts:,}. "
            f"Model size: {figures.size(last.model_bytes)}."
        )
