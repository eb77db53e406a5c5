"""Figures 2 to 4 of the leveraging bagging paper, drawn from traces. It needs Matplotlib."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from levbag.offline.analysis.traces import Trace

Traces = Mapping[str, Sequence[Trace]]  # by learner, one for each seed

_COLOURS = 10  # in Matplotlib's cycle, after which the dashes change
_DASHES = ("solid", "dashed", "dotted")
_WINDOW_POINTS = 5
_PANELS_IN_A_ROW = 3
_LONGEST_TITLE = 100


def learning_curve(title: str, traces: Traces) -> Figure:
    """Accuracy since the start, and lately. Seeds are pooled."""
    figure, (whole, lately) = _figure(title, 2)
    for index, (learner, of_seeds) in enumerate(traces.items()):
        events, evaluated, correct, _, _ = _mean_points(of_seeds)
        _line(whole, index, learner, events, ratio(correct, evaluated))
        _line(lately, index, learner, events, ratio(recent(correct), recent(evaluated)))
    window = recent(events).max()
    for axes, name in ((whole, "so far"), (lately, f"of the last {window:,.0f} events")):
        _along_events(axes, f"Accuracy {name}")
        axes.yaxis.set_major_formatter(PercentFormatter(1.0))
    figure.legend(handles=list(whole.lines), loc="outside lower center", ncols=4, frameon=False)
    return figure


def kappa_error(title: str, traces: Traces) -> Figure | None:
    """A point for each pair of members, at the first seed. None if no learner has a pair."""
    ensembles = [
        (index, learner, of_seeds[0].pairs)
        for index, (learner, of_seeds) in enumerate(traces.items())
        if len(of_seeds[0].pairs.kappa)
    ]
    if not ensembles:
        return None
    figure, panels = _figure(title, len(ensembles), is_shared=True)
    for axes, (index, learner, pairs) in zip(panels, ensembles, strict=True):
        axes.scatter(*pairs, s=12, alpha=0.6, linewidths=0, color=f"C{index % _COLOURS}")
        axes.set(title=learner, xlabel="Kappa of a pair of members", ylabel="Their mean error")
        axes.yaxis.set_major_formatter(PercentFormatter(1.0))
    return figure


def time_and_memory(title: str, traces: Traces) -> Figure:
    """The means over seeds."""
    figure, (time, memory) = _figure(title, 2)
    for index, (learner, of_seeds) in enumerate(traces.items()):
        events, _, _, seconds, model_bytes = _mean_points(of_seeds)
        _line(time, index, learner, events, seconds)
        _line(memory, index, learner, events, model_bytes / 2**20)
    for axes, name in ((time, "Seconds in the model"), (memory, "Model size, MiB")):
        _along_events(axes, name)
        axes.set_ylim(bottom=0)
    figure.legend(handles=list(time.lines), loc="outside lower center", ncols=4, frameon=False)
    return figure


PLOTS: dict[str, Callable[[str, Traces], Figure | None]] = {
    "learning-curve": learning_curve,
    "kappa-error": kappa_error,
    "time-and-memory": time_and_memory,
}


def save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        # A title's letter that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(path, dpi=120)


def _figure(title: str, panels: int, is_shared: bool = False) -> tuple[Figure, list[Axes]]:
    columns, rows = min(panels, _PANELS_IN_A_ROW), -(-panels // _PANELS_IN_A_ROW)
    figure = Figure(figsize=(max(4.0 * columns, 11.0), 3.8 * rows + 0.8), layout="constrained")
    if len(title) > _LONGEST_TITLE:
        title = f"…{title[-_LONGEST_TITLE:]}"
    figure.suptitle(title, parse_math=False, usetex=False)  # A name may hold dollar signs.
    grid = figure.subplots(rows, columns, sharex=is_shared, sharey=is_shared, squeeze=False).ravel()
    for axes in grid[panels:]:
        axes.remove()
    for axes in grid[:panels]:
        axes.grid(alpha=0.3)
        axes.tick_params(labelbottom=True, labelleft=True)
    return figure, list(grid[:panels])


def _along_events(axes: Axes, name: str) -> None:
    axes.set(xlabel="Events", ylabel=name)
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _line(
    axes: Axes, index: int, learner: str, x: NDArray[np.float64], y: NDArray[np.float64]
) -> None:
    dashes = _DASHES[index // _COLOURS % len(_DASHES)]
    axes.plot(x, y, label=learner, color=f"C{index % _COLOURS}", linestyle=dashes, linewidth=1.3)


def _mean_points(of_seeds: Sequence[Trace]) -> NDArray[np.float64]:
    """A row for each field of `TracePoint`. Seeds that reject other rows differ in length."""
    shortest = min(len(trace.points) for trace in of_seeds)
    return np.asarray(np.mean([trace.points[:shortest] for trace in of_seeds], axis=0).T)


def recent(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """What running totals gained over the last few points."""
    return totals - np.concatenate([np.zeros(_WINDOW_POINTS), totals])[: len(totals)]


def ratio(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))
