"""The measured cells as Markdown tables, beside the paper's figures where those are at hand."""

import csv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.moa_passes import MOA_LEARNERS
from benchmarks.paper_cells import (
    ALL_METHODS_STREAMS,
    ALL_STREAMS_LEARNERS,
    BASELINE,
    DELAY,
    DELAYED_LEARNERS,
    DELAYED_ROWS,
    MOA_ROWS,
    Cell,
    Result,
    all_cells,
)
from benchmarks.paper_streams import PAPER_STREAMS
from benchmarks.report import print_table, progress
from tests.support.data import data_folder

# How many points of accuracy ours may lie below another figure before it is flagged.
_BELOW_MOA, _BELOW_PAPER, _BELOW_LEVERAGING = 1.0, 1.5, 0.5

_Column = Sequence[float | None]


class _Figures:
    """Accuracies in percent. One that is not measured or not published is None."""

    def __init__(self, folder: Path) -> None:
        self.results = {cell: cell.result(folder) for cell in all_cells()}
        self._published = _published()

    def accuracy(self, kind: str, stream: str, learner: str) -> float | None:
        result = self.results.get(Cell(kind, stream, learner))
        return None if result is None else 100 * result.accuracy

    def early(self, stream: str, learner: str) -> float | None:
        result = self.results.get(Cell("prompt", stream, learner))
        return None if result is None else 100 * result.early_accuracy

    def paper(self, stream: str, learner: str) -> float | None:
        return self._published.get((stream.lower().replace("covertype", "covtype"), learner))


def _published() -> dict[tuple[str, str], float]:
    try:
        with (data_folder().parent / "reference/paper-accuracy.csv").open() as file:
            rows = list(csv.DictReader(file))
    except FileNotFoundError:
        progress("The paper's figures are left out: no reference folder lies beside the data.")
        return {}
    return {(row["stream"].lower(), row["learner"]): float(row["accuracy"]) for row in rows}


def print_tables(folder: Path) -> None:
    figures = _Figures(folder)
    _print_all_methods(figures)
    _print_all_streams(figures)
    _print_costs(figures)
    print("\nFlagged:\n")
    print("\n".join(f"- {flag}" for flag in _flags(figures)) or "Nothing.")
    missing = sum(result is None for result in figures.results.values())
    print(f"\n{missing} of {len(figures.results)} cells are not measured yet.")


def _print_all_methods(figures: _Figures) -> None:
    def print_pairs(title: str, pair: Callable[[str, str], _Column]) -> None:
        rows = [
            [f"`{learner}`"]
            + [" / ".join(map(_shown, pair(stream, learner))) for stream in ALL_METHODS_STREAMS]
            for learner in MOA_LEARNERS
        ]
        print_table(title, ["", *ALL_METHODS_STREAMS], rows)

    print_pairs(
        "Accuracy in % at full length: ours / the paper's",
        lambda *cell: (figures.accuracy("prompt", *cell), figures.paper(*cell)),
    )
    print_pairs(
        f"Accuracy in % on the same first {MOA_ROWS:,} rows: ours / MOA's",
        lambda *cell: (figures.early(*cell), figures.accuracy("moa", *cell)),
    )


def _print_all_streams(figures: _Figures) -> None:
    def measured(kind: str, learner: str) -> _Column:
        return [figures.accuracy(kind, stream, learner) for stream in PAPER_STREAMS]

    columns: list[tuple[str, _Column]] = []
    for learner in ALL_STREAMS_LEARNERS:
        columns.append((_heading(learner), measured("prompt", learner)))
        if learner in MOA_LEARNERS:
            columns.append(("Paper", [figures.paper(stream, learner) for stream in PAPER_STREAMS]))
    _print_with_means("Accuracy in % at full length", columns)
    _print_with_means(
        f"Accuracy in % with each label {DELAY:,} events late, on up to {DELAYED_ROWS:,} rows",
        [(_heading(learner), measured("delayed", learner)) for learner in DELAYED_LEARNERS],
    )


def _print_with_means(title: str, columns: Sequence[tuple[str, _Column]]) -> None:
    cells = [[*map(_shown, column), _shown(_mean(column))] for _, column in columns]
    rows = list(zip([*PAPER_STREAMS, "Mean"], *cells, strict=True))
    print_table(title, ["", *(heading for heading, _ in columns)], rows)


def _print_costs(figures: _Figures) -> None:
    def costs(result: Result | None) -> str:
        if result is None:
            return "-"
        return f"{result.seconds:,.1f} / {result.model_bytes / 2**20:,.2f} / {result.ram_hours:.2g}"

    learners = [learner for learner in ALL_STREAMS_LEARNERS if learner != BASELINE]
    rows = [
        [stream, *(costs(figures.results[Cell("prompt", stream, name)]) for name in learners)]
        for stream in PAPER_STREAMS
    ]
    title = "Cost at full length: CPU seconds / final MiB / RAM-hours"
    print_table(title, ["", *map(_heading, learners)], rows)


def _flags(figures: _Figures) -> Iterator[str]:
    for kind, stream, learner in figures.results:
        ours, pairs = figures.accuracy(kind, stream, learner), []
        if kind == "prompt":
            moa = figures.accuracy("moa", stream, learner)
            pairs.append((figures.early(stream, learner), "MOA's", moa, _BELOW_MOA))
            pairs.append((ours, "the paper's", figures.paper(stream, learner), _BELOW_PAPER))
        if learner == "levbag":
            peer = figures.accuracy(kind, stream, "leveraging-bagging")
            pairs.append((ours, f"leveraging-bagging's, {kind},", peer, _BELOW_LEVERAGING))
        for own, whose, other, margin in pairs:
            if own is not None and other is not None and other - own > margin:
                gap = f"{own:.2f} is {other - own:.2f} below {whose} {other:.2f}"
                yield f"{learner} on {stream}: {gap}"


def _heading(learner: str) -> str:
    return "Last label" if learner == BASELINE else f"`{learner}`"


def _mean(column: _Column) -> float | None:
    known = [figure for figure in column if figure is not None]
    return fmean(known) if len(known) == len(column) else None


def _shown(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.2f}"
