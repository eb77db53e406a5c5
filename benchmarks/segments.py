"""What a test-then-train pass measures, stretch by stretch, whoever makes it."""

from collections.abc import Sequence
from typing import NamedTuple

_BYTE_SECONDS_PER_RAM_HOUR = 2**30 * 3600


class Segment(NamedTuple):
    rows: int
    correct: int
    seconds: float  # predicting and learning, without reading or compiling
    model_bytes: int  # at its end

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    @property
    def events_per_second(self) -> float:
        return self.rows / self.seconds


def total(segments: Sequence[Segment]) -> Segment:
    rows, correct, seconds, sizes = zip(*segments, strict=True)
    return Segment(sum(rows), sum(correct), sum(seconds), sizes[-1])


def ram_hours(segments: Sequence[Segment]) -> float:
    """Within a segment the model is taken to grow evenly."""
    byte_seconds, size = 0.0, 0
    for segment in segments:
        byte_seconds += segment.seconds * (size + segment.model_bytes) / 2
        size = segment.model_bytes
    return byte_seconds / _BYTE_SECONDS_PER_RAM_HOUR
