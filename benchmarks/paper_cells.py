"""The cells of the paper's table, and the small file in which each keeps its result."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.moa_passes import MOA_LEARNERS
from benchmarks.paper_streams import PAPER_STREAMS

MOA_ROWS = 200_000
DELAY = 1000
DELAYED_ROWS = 2_000_000  # A late label costs two passes through the trees.
BASELINE = "repeat-last-label"
KINDS = ("moa", "prompt", "delayed")  # MOA's; ours with each label at once; ours with late labels

ALL_METHODS_STREAMS = ("electricity", "covertype", "poker", "SEA(50)", "LED(50000)")
ALL_STREAMS_LEARNERS = ("hoeffding-tree", "leveraging-bagging", "levbag", BASELINE)
DELAYED_LEARNERS = ("leveraging-bagging", "levbag", BASELINE)
LEARNERS = (*MOA_LEARNERS, "levbag", BASELINE)


class Result(msgspec.Struct):
    rows: int
    accuracy: float
    early_accuracy: float  # on the rows that MOA is given
    seconds: float
    model_bytes: int
    ram_hours: float


class Cell(NamedTuple):
    kind: str
    stream: str
    learner: str

    def path(self, folder: Path) -> Path:
        return folder / self.kind / f"{self.stream}.{self.learner}.json"

    def result(self, folder: Path) -> Result | None:
        try:
            return msgspec.json.decode(self.path(folder).read_bytes(), type=Result)
        except FileNotFoundError:
            return None


def all_cells() -> Iterator[Cell]:
    """Stream by stream, so that each is loaded once, and with the long ones last."""
    for stream in dict.fromkeys((*ALL_METHODS_STREAMS, *reversed(PAPER_STREAMS))):
        methods = tuple(MOA_LEARNERS) if stream in ALL_METHODS_STREAMS else ()
        learners = methods, dict.fromkeys(ALL_STREAMS_LEARNERS + methods), DELAYED_LEARNERS
        for kind, names in zip(KINDS, learners, strict=True):
            yield from (Cell(kind, stream, learner) for learner in names)
