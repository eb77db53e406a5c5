"""What the demo shows while it runs: a live panel on a terminal, and plain lines elsewhere."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from levbag.cli.chart import AXIS_WIDTH, POINTS_PER_CELL, ratio_chart
from levbag.cli.demo_display import Display, Reading
from levbag.cli.progress import printable

_WIDEST = 110
_FRAME_WIDTH = 6  # the panel's border and padding
_FRAME_HEIGHT = 15  # all lines but the chart's and the remarks, with the two above the panel
_RATE_READINGS = 20


@contextmanager
def open_view(title: str, display: Display) -> Iterator[Callable[[Reading], None]]:
    """Yield a function that shows a reading."""
    console = Console()
    if not (console.file.isatty() and console.is_interactive and not console.options.ascii_only):
        yield PlainLines(display).show
        return
    dashboard = Dashboard(title, display)
    with Live(console=console, auto_refresh=False) as live:

        def show(reading: Reading) -> None:
            dashboard.add(reading)
            live.update(dashboard.render(console.width, console.height), refresh=True)

        yield show


class PlainLines:
    """Prints the demo's figures once a second, where there is no terminal to draw on.

    A dip may be over within that second, so the lowest charted figure is tracked between lines.
    """

    def __init__(self, display: Display) -> None:
        self._display = display
        self._shown: Reading | None = None
        self._charted: list[float] = []  # since the last line

    def show(self, now: Reading) -> None:
        display = self._display
        if (ratio := display.charted(now)) is not None:
            self._charted.append(ratio)
        if int(now.seconds) == (int(self._shown.seconds) if self._shown else 0):
            return
        line = display.line(now, _rate(self._shown, now), min(self._charted, default=None))
        if self._shown and display.changes(now) > display.changes(self._shown):
            line += f"  <- {display.legend[1]}"
        self._shown, self._charted = now, []
        print(f"{now.seconds:4.0f} s  {line}", flush=True)


class Dashboard:
    """The latest figures over a chart of one of them, which scrolls once it is full."""

    def __init__(self, title: str, display: Display) -> None:
        self._title = title
        self._display = display
        self._readings: deque[Reading] = deque(maxlen=_WIDEST * POINTS_PER_CELL)

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)

    def render(self, width: int, height: int) -> Panel:
        width = min(width, _WIDEST)
        remarks = [
            Text(remark, no_wrap=True, overflow="ellipsis")
            for remark in self._display.remarks(self._readings[-1])
        ]
        is_tall = height >= _FRAME_HEIGHT + len(remarks) + 13
        chart = self._chart(max(width - _FRAME_WIDTH - AXIS_WIDTH, 10), 13 if is_tall else 7)
        line, mark = self._display.legend
        legend = Text.assemble((f"{line}   ", "dim"), ("▲", "yellow"), (f" {mark}", "dim"))
        return Panel(
            Group(self._tiles(), "", chart, legend, *remarks),
            title=Text.assemble(("levbag", "bold"), f" · {printable(self._title)}"),
            subtitle="built-in mock broker, no guarantees · Ctrl-C stops",
            border_style="blue",
            padding=(1, 2),
            width=width,
        )

    def _tiles(self) -> Table:
        now = self._readings[-1]
        earlier = self._readings[-min(_RATE_READINGS, len(self._readings))]
        tiles = self._display.tiles(now, _rate(earlier, now))
        if now.dead_letters:
            tiles["dead letters"] = f"{now.dead_letters:,}"
        grid = Table.grid(expand=True)
        for _ in tiles:
            grid.add_column(justify="center", ratio=1, no_wrap=True)
        grid.add_row(*tiles.values(), style="bold")
        grid.add_row(*tiles, style="dim")
        return grid

    def _chart(self, width: int, height: int) -> Text:
        display = self._display
        points = [
            (ratio, display.changes(reading))
            for reading in self._readings
            if (ratio := display.charted(reading)) is not None
        ]
        points = points[-width * POINTS_PER_CELL :]
        marked = [
            index
            for index, ((_, before), (_, after)) in enumerate(pairwise(points), 1)
            if after > before
        ]
        return ratio_chart([ratio for ratio, _ in points], marked, width, height)


def _rate(earlier: Reading | None, now: Reading) -> float:
    seconds, predictions = (earlier.seconds, earlier.predictions) if earlier else (0.0, 0)
    return (now.predictions - predictions) / (now.seconds - seconds or 1.0)
