"""What the demo shows while it runs: a live panel on a terminal, and plain lines elsewhere."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from levbag.cli import figures
from levbag.cli.chart import AXIS_WIDTH, POINTS_PER_CELL, ratio_chart
from levbag.cli.progress import printable

_WIDEST = 110
_FRAME_WIDTH = 6  # the panel's border and padding
_FRAME_HEIGHT = 15  # all lines but the chart's, with the two above the panel
_RATE_READINGS = 20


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


@contextmanager
def open_view(title: str, window: int) -> Iterator[Callable[[Reading], None]]:
    """Yield a function that shows a reading."""
    console = Console()
    if not (console.file.isatty() and console.is_interactive and not console.options.ascii_only):
        yield PlainLines().show
        return
    dashboard = Dashboard(title, window)
    with Live(console=console, auto_refresh=False) as live:

        def show(reading: Reading) -> None:
            dashboard.add(reading)
            live.update(dashboard.render(console.width, console.height), refresh=True)

        yield show


class PlainLines:
    """Prints the demo's figures once a second, where there is no terminal to draw on."""

    def __init__(self) -> None:
        self._shown: Reading | None = None

    def show(self, now: Reading) -> None:
        if int(now.seconds) == (int(self._shown.seconds) if self._shown else 0):
            return
        rate = _rate(self._shown, now)
        self._shown = now
        print(
            f"{now.seconds:4.0f} s  learned {now.learned:>9,}  {rate:>6,.0f} events/s  "
            f"accuracy {figures.percent(now.accuracy):>7}  drift resets {now.drifts}  "
            f"model {figures.size(now.model_bytes)}",
            flush=True,
        )


class Dashboard:
    """The latest figures over a chart of accuracy, which scrolls once it is full."""

    def __init__(self, title: str, window: int) -> None:
        self._title = title
        self._window = window
        self._readings: deque[Reading] = deque(maxlen=_WIDEST * POINTS_PER_CELL)

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)

    def render(self, width: int, height: int) -> Panel:
        width = min(width, _WIDEST)
        chart = self._chart(
            max(width - _FRAME_WIDTH - AXIS_WIDTH, 10), 13 if height >= _FRAME_HEIGHT + 13 else 7
        )
        legend = Text.assemble(
            (f"Accuracy of the last {self._window:,} predictions   ", "dim"),
            ("▲", "yellow"),
            (" drift found, a tree is reset", "dim"),
        )
        return Panel(
            Group(self._tiles(), "", chart, legend),
            title=Text.assemble(("levbag", "bold"), f" · {printable(self._title)}"),
            subtitle="built-in mock broker, no guarantees · Ctrl-C stops",
            border_style="blue",
            padding=(1, 2),
            width=width,
        )

    def _tiles(self) -> Table:
        now = self._readings[-1]
        earlier = self._readings[-min(_RATE_READINGS, len(self._readings))]
        tiles = {
            "accuracy": figures.percent(now.accuracy),
            "kappa": figures.decimal(now.kappa),
            "learned": f"{now.learned:,}",
            "events/s": f"{_rate(earlier, now):,.0f}",
            "drift resets": f"{now.drifts:,}",
            "model": figures.size(now.model_bytes),
        }
        if now.dead_letters:
            tiles["dead letters"] = f"{now.dead_letters:,}"
        grid = Table.grid(expand=True)
        for _ in tiles:
            grid.add_column(justify="center", ratio=1, no_wrap=True)
        grid.add_row(*tiles.values(), style="bold")
        grid.add_row(*tiles, style="dim")
        return grid

    def _chart(self, width: int, height: int) -> Text:
        points = [(r.accuracy, r.drifts) for r in self._readings if r.accuracy is not None]
        points = points[-width * POINTS_PER_CELL :]
        drifted = [
            index
            for index, ((_, before), (_, after)) in enumerate(pairwise(points), 1)
            if after > before
        ]
        return ratio_chart([accuracy for accuracy, _ in points], drifted, width, height)


def _rate(earlier: Reading | None, now: Reading) -> float:
    seconds, predictions = (earlier.seconds, earlier.predictions) if earlier else (0.0, 0)
    return (now.predictions - predictions) / (now.seconds - seconds or 1.0)
