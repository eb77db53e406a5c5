"""The report's charts, as SVG in data URLs.

No name from a user's data comes here. Titles and legends are in the page, where a browser has the
fonts for any script, and where `$x$` and a leading underscore mean nothing.
"""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from levbag.offline.analysis.plots import ratio, recent
from levbag.offline.report.findings import CurvePoint
from levbag.offline.report.inputs import Histogram
from levbag.offline.report.scores import BIN_LOG_ODDS, Curves, Floats, Reliability, log_odds
from levbag_core.evaluation.ranking import Counts

# Okabe and Ito's, which stay apart for the colour-blind.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#8a919c"
INK = "#1f2630"

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "levbag",  # The same rows give the same file.
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": "#4a5260",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9ecf0",
    "xtick.color": "#4a5260",
    "ytick.color": "#4a5260",
    "lines.linewidth": 1.6,
}
_WIDE, _HALF, _LOW, _THIRD = (10.6, 3.6), (5.2, 3.7), (5.2, 2.2), (3.4, 2.1)
_ODDS_TICKS = np.array([1e-4, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 0.9999])
_WIDEST_LOG_ODDS = 9.3
_TAIL = 0.005


@contextmanager
def style() -> Iterator[None]:
    """Draw within this. It also shuts out the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def learning_curve(points: Sequence[CurvePoint]) -> str:
    rows, scored, correct, repeats, drifts = np.array(points, np.float64).T
    figure = Figure(figsize=_WIDE, layout="constrained")
    if drifts[-1]:
        axes, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        below.stairs(np.diff(drifts), rows, fill=True, color=COLOURS[1])
        below.set_ylabel("Resets")
        below.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    else:
        axes = below = figure.subplots()
    axes.plot(rows, ratio(recent(repeats), recent(scored)), color=GREY, linewidth=1)
    axes.plot(rows, ratio(recent(correct), recent(scored)), color=COLOURS[0])
    axes.plot(rows, ratio(correct, scored), color=INK, linestyle="dashed", linewidth=1.2)
    axes.set(ylabel="Accuracy", xlim=(0, rows[-1]))
    axes.set_ylim(max(axes.get_ylim()[0], -0.01), min(axes.get_ylim()[1], 1.005))
    axes.yaxis.set_major_formatter(PercentFormatter(1.0))
    _along_rows(below)
    return _url(figure)


def expert_weights(by_row: Mapping[int, Sequence[float]], colours: Sequence[str]) -> str:
    axes = Figure(figsize=_WIDE, layout="constrained").subplots()
    for weights, colour in zip(np.array([*by_row.values()]).T, colours, strict=True):
        axes.plot([*by_row], weights, color=colour)
    axes.set(ylabel="Weight", xlim=(0, max(by_row)), ylim=(-0.01, None))
    _along_rows(axes)
    return _url(axes)


def roc(curves: Sequence[Curves], colours: Sequence[str]) -> str:
    axes = _unit_square("False positive rate", "True positive rate (recall)")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="dotted", linewidth=1)
    for curve, colour in zip(curves, colours, strict=True):
        axes.plot(curve.false_rate, curve.recall, color=colour)
    return _url(axes)


def precision_recall(curves: Sequence[Curves], colours: Sequence[str]) -> str:
    axes = _unit_square("Recall", "Precision")
    for curve, colour in zip(curves, colours, strict=True):
        axes.plot(curve.recall, curve.precision, color=colour, drawstyle="steps-pre")
        axes.axhline(curve.precision[-1], color=colour, linestyle="dotted", linewidth=1)
    return _url(axes)


def calibration(bands: Sequence[Reliability], colours: Sequence[str], is_rare: bool) -> str:
    axes = _unit_square("Predicted probability", "Observed rate")
    if is_rare:  # Square roots spread out the small probabilities, and have room for a rate of 0.
        ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
        for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
            set_scale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
            axis.set_ticks(ticks)
            axis.set_major_formatter(PercentFormatter(1.0, decimals=0))
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="dotted", linewidth=1)
    for band, colour in zip(bands, colours, strict=True):
        axes.vlines(band.promised, band.low, band.high, color=colour, alpha=0.4)
        axes.plot(band.promised, band.observed, "o-", color=colour, markersize=4, linewidth=1.2)
    return _url(axes)


def outputs(counts: Sequence[Counts], colours: Sequence[str], is_one_of_many: bool) -> str:
    """Each of `counts` has a group's rows in each bin of `BIN_LOG_ODDS`."""
    shares = np.array([group / max(group.sum(), 1) for group in counts])
    rows = int(min(group.sum() for group in counts))
    edges = _odds_edges(BIN_LOG_ODDS, shares.sum(axis=0), rows)
    # A whole number of the fine bins to each, or the picture would ripple.
    fine = BIN_LOG_ODDS[1] - BIN_LOG_ODDS[0]
    width, start = np.ceil((edges[1] - edges[0]) / fine) * fine, np.floor(edges[0] / fine) - 0.5
    edges = start * fine + width * np.arange(np.ceil((edges[-1] - start * fine) / width) + 1)
    axes = _odds_axes(edges, _LOW if is_one_of_many else _HALF)
    for group, colour in zip(shares, colours, strict=True):
        _area(axes, _binned(BIN_LOG_ODDS, group, edges), edges, colour)
    return _url(axes)


def overtraining(pairs: Sequence[tuple[Floats, Floats]], colours: Sequence[str]) -> str:
    """Each pair has the probabilities of learned rows, drawn as an area, and held-out ones."""
    samples = [log_odds(sample) for pair in pairs for sample in pair]
    shares = [np.full(len(sample), 1 / len(sample)) for sample in samples]
    fewest = min(map(len, samples))
    edges = _odds_edges(np.concatenate(samples), np.concatenate(shares), fewest)
    axes = _odds_axes(edges, _HALF)
    for at, colour in zip(range(0, len(samples), 2), colours, strict=True):
        _area(axes, _binned(samples[at], shares[at], edges), edges, colour)
        held_out = _binned(samples[at + 1], shares[at + 1], edges)
        error = np.sqrt(held_out * (1 - np.minimum(held_out, 1)) / len(samples[at + 1]))
        middles, has_rows = (edges[1:] + edges[:-1]) / 2, held_out > 0
        points = middles[has_rows], held_out[has_rows], error[has_rows]
        axes.errorbar(*points, fmt="o", color=colour, markersize=3.5, elinewidth=1)
    axes.set_ylim(bottom=0)
    return _url(axes)


def histogram(spread: Histogram, colours: Sequence[str]) -> str:
    axes = Figure(figsize=_THIRD, layout="constrained").subplots()
    for shares, colour in zip(spread.shares, colours, strict=True):
        _area(axes, shares, spread.edges, colour, alpha=0.22 if len(colours) < 4 else 0.06)
    axes.locator_params(nbins=4, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="x", scilimits=(-4, 6))
    axes.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    return _url(axes)


def _along_rows(axes: Axes) -> None:
    axes.set_xlabel("Rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _unit_square(x: str, y: str) -> Axes:
    axes = Figure(figsize=_HALF, layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1.0))
    return axes


def _odds_edges(odds: Floats, shares: Floats, rows: int) -> Floats:
    ends = np.quantile(odds, [_TAIL, 1 - _TAIL], weights=shares, method="inverted_cdf")
    low, high = np.clip(ends, -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    margin = max(0.0, 2.5 - (high - low)) / 2  # There is always a tick to go by.
    return np.linspace(low - margin, high + margin, int(np.clip(1.5 * np.sqrt(rows), 12, 40)) + 1)


def _odds_axes(edges: Floats, size: tuple[float, float]) -> Axes:
    axes = Figure(figsize=size, layout="constrained").subplots()
    ticks = _ODDS_TICKS
    if edges[-1] - edges[0] > 9:
        ticks = ticks[~np.isin(ticks, (0.3, 0.7))]
    axes.set_xticks(log_odds(ticks), [f"{tick * 100:g}%" for tick in ticks])
    axes.set(xlabel="Probability (log-odds scale)", ylabel="Share of the group's rows")
    axes.set_xlim(edges[0], edges[-1])
    axes.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return axes


def _binned(values: Floats, shares: Floats, edges: Floats) -> Floats:
    """What lies beyond the edges is in the end bins."""
    return np.histogram(np.clip(values, edges[0], edges[-1]), edges, weights=shares)[0]


def _area(axes: Axes, shares: Floats, edges: Floats, colour: str, alpha: float = 0.22) -> None:
    axes.stairs(shares, edges, fill=True, color=colour, alpha=alpha, linewidth=0)
    axes.stairs(shares, edges, color=colour, linewidth=1.2)


def _url(drawn: Figure | Axes) -> str:
    figure = drawn if isinstance(drawn, Figure) else drawn.figure
    assert isinstance(figure, Figure)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
