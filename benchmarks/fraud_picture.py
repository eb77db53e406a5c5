"""The README's picture: average precision on card-fraud, week by week."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from benchmarks.event_streams import EventStream

_WEEK = 7 * 86_400_000
_INK, _GREY, _GRID = "#1f2328", "#59636e", "#d1d9e0"
# Text stays text, which keeps the file small. The salt makes the same scores give the same bytes.
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "levbag",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
}
_TITLE = "One levbag process, beside a feature store, a nightly refit and a model server"
_MEASURE = "Average precision at finding card fraud (higher is better), with labels 7 days late"
_CREDIT = "Simulated data: Fraud Detection Handbook, by Le Borgne, Siblini, Lebichot and Bontempi"

Probabilities = NDArray[np.float64]


class _Line(NamedTuple):
    name: str
    detail: str
    colour: str
    dashes: str
    width: float
    label_rise: float  # points above the line's end, which parts the labels of close lines


_LEVBAG = _Line("levbag", "learns each label as it comes", "#0550ae", "-", 4, 16)
_AIDED = _Line(
    "LightGBM + feature store", "refitted nightly on levbag's features", "#d4620a", "--", 1.8, -12
)
_RAW = _Line("LightGBM alone", "refitted nightly on the raw fields", _GREY, "--", 1.8, 2)


def draw_picture(
    path: Path, stream: EventStream, levbag: Probabilities, aided: Probabilities, raw: Probabilities
) -> None:
    """`aided` is LightGBM with levbag's features, and `raw` is LightGBM without them."""
    half = len(stream) // 2
    weeks, truths = (stream.times[half:] - stream.times[half]) // _WEEK + 1, stream.labels[half:]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(800 / 96, 320 / 96))  # An SVG has 96 pixels to the inch.
        axes, weekly = _add_axes(figure, weeks.max()), {}
        for line, scores in ((_LEVBAG, levbag[half:]), (_AIDED, aided[half:]), (_RAW, raw[half:])):
            masks = (weeks == week for week in np.unique(weeks))
            weekly[line] = np.array([average_precision_score(truths[m], scores[m]) for m in masks])
            _add_line(axes, line, weekly[line], average_precision_score(truths, scores))
        gap = np.abs(weekly[_LEVBAG] - weekly[_AIDED]).max()
        note = f"These two lines differ by {gap:.3f} at most."
        axes.text(1, weekly[_AIDED].min() - 0.1, note, color=_INK)
        # A white ground of its own keeps the picture readable on a dark page.
        figure.savefig(path, facecolor="white", metadata={"Date": None, "Creator": None})


def _add_axes(figure: Figure, weeks: int) -> Axes:
    figure.text(0.025, 0.915, _TITLE, color=_INK, size=12, weight="bold")
    figure.text(0.025, 0.845, _MEASURE, color=_GREY)
    figure.text(0.025, 0.03, _CREDIT, color=_GREY, size=8)
    axes = figure.add_axes((0.06, 0.22, 0.63, 0.57), frame_on=False)
    axes.set(xticks=range(1, weeks + 1), xlim=(0.8, weeks + 0.1), ylim=(0, 1))
    axes.set_xlabel("Week", color=_GREY, labelpad=2)
    axes.tick_params(length=0, labelcolor=_GREY)
    axes.grid(axis="y", color=_GRID, linewidth=0.6, clip_on=False)
    return axes


def _add_line(axes: Axes, line: _Line, weekly: NDArray[np.float64], overall: float) -> None:
    axes.plot(range(1, len(weekly) + 1), weekly, line.dashes, color=line.colour, lw=line.width)
    end = len(weekly), weekly[-1]
    for text, rise, weight in (
        (f"{line.name}: {overall:.3f}", line.label_rise, "bold"),
        (line.detail, line.label_rise - 11, "normal"),
    ):
        axes.annotate(
            text, end, (10, rise), textcoords="offset points", color=line.colour, weight=weight
        )
