"""Rebuilds the tables of the leveraging bagging paper, with MOA's and the paper's figures beside.

Each cell is one test-then-train pass, with 25 members and seed 1, and is kept in a file of its
own. So a run takes up where the last one stopped, and several may share the folder and the work.
"""

import argparse
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import msgspec

from benchmarks.levbag_passes import baseline_pass, levbag_pass
from benchmarks.moa_passes import Moa, open_moa
from benchmarks.paper_cells import (
    BASELINE,
    DELAY,
    DELAYED_ROWS,
    KINDS,
    LEARNERS,
    MOA_ROWS,
    Cell,
    Result,
    all_cells,
)
from benchmarks.paper_streams import PAPER_STREAMS, first_rows, open_batches
from benchmarks.paper_tables import print_tables
from benchmarks.report import print_machine, progress
from benchmarks.segments import Segment, ram_hours, total
from benchmarks.shared_folder import DEFAULT_FOLDER, claimed, written_whole
from levbag_core.generators import Stream
from levbag_core.settings import Settings

# Weighing MOA's model takes a full collection of its heap, so it is done only so often.
_MOA_SEGMENTS = 4


class _Bench(ExitStack):
    """Measures the cells of one stream. It loads the rows and starts MOA only if one needs them."""

    def __init__(self, stream: str, folder: Path) -> None:
        super().__init__()
        self._name, self._folder = stream, folder

    @cached_property
    def _stream(self) -> Stream:
        return open_batches(self._name, self._folder)

    @cached_property
    def _moa(self) -> Moa:
        moa = self.enter_context(open_moa(first_rows(self._name, self._folder, MOA_ROWS)))
        # What the JVM loads for its first learner must not pass for that learner's memory.
        moa.one_pass("leveraging-bagging", most_rows=500)
        return moa

    def measure(self, cell: Cell) -> Result:
        if cell.kind == "moa":
            return _result(self._moa.one_pass(cell.learner, MOA_ROWS, _MOA_SEGMENTS))
        stream, delay = self._stream, 0
        if cell.kind == "delayed":
            stream, delay = replace(stream, length=min(stream.length, DELAYED_ROWS)), DELAY
        if cell.learner == BASELINE:
            return _result(list(baseline_pass(stream, delay)))
        return _result(list(levbag_pass(stream, Settings(learner=cell.learner), delay)))


def _result(segments: Sequence[Segment]) -> Result:
    early, rows = [], 0
    for segment in segments:
        if (rows := rows + segment.rows) <= MOA_ROWS:
            early.append(segment)
    whole = total(segments)
    return Result(
        rows=whole.rows,
        accuracy=whole.accuracy,
        early_accuracy=total(early).accuracy,
        seconds=whole.seconds,
        model_bytes=whole.model_bytes,
        ram_hours=ram_hours(segments),
    )


def fill(cells: Iterable[Cell], folder: Path) -> None:
    """Measure the cells that have no result, and that no other process is measuring."""
    for stream, of_stream in groupby(cells, lambda cell: cell.stream):
        with _Bench(stream, folder) as bench:
            for cell in of_stream:
                with claimed(cell.path(folder), wait=False) as is_ours:
                    if not is_ours:
                        continue
                    result = bench.measure(cell)
                    with written_whole(cell.path(folder)) as file:
                        file.write(msgspec.json.encode(result))
                progress(f"{' '.join(cell)}: {result.accuracy:.2%} in {result.seconds:,.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="for results (default: %(default)s)")
    add("--streams", nargs="+", choices=PAPER_STREAMS, default=PAPER_STREAMS)
    add("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    add("--kinds", nargs="+", choices=KINDS, default=KINDS, help="MOA's, ours, ours with a delay")
    add("--discard", action="store_true", help="first delete the chosen cells, except MOA's")
    add("--print-only", action="store_true", help="measure nothing")
    options = parser.parse_args()

    cells = [
        cell
        for cell in all_cells()
        if cell.kind in options.kinds
        and cell.stream in options.streams
        and cell.learner in options.learners
    ]
    if not cells:
        parser.error("the tables have no cell for these streams, learners and kinds")
    if options.discard:
        for cell in cells:
            if cell.kind != "moa":
                cell.path(options.folder).unlink(missing_ok=True)
    if not options.print_only:
        fill(cells, options.folder)
    print_tables(options.folder)
    print_machine("levbag", "numba")


if __name__ == "__main__":
    main()
