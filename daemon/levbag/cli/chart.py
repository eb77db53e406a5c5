"""A line chart for the terminal, drawn with Braille dots."""

from collections.abc import Collection, Sequence

from rich.text import Text

AXIS_WIDTH = 6
POINTS_PER_CELL = 2

_BLANK = 0x2800
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # by column, then from the top
_DOTS_PER_ROW = 4


def ratio_chart(ratios: Sequence[float], marked: Collection[int], width: int, height: int) -> Text:
    """Draw up to `POINTS_PER_CELL * width` ratios, with a mark under each index in `marked`."""
    floor = _floor(min(ratios, default=1.0))
    cells = [[0] * width for _ in range(height)]
    depths = [round((1 - ratio) / (1 - floor) * (height * _DOTS_PER_ROW - 1)) for ratio in ratios]
    for x, (previous, depth) in enumerate(zip(depths[:1] + depths, depths, strict=False)):
        for y in range(min(previous, depth), max(previous, depth) + 1):
            dot = _DOTS[x % POINTS_PER_CELL][y % _DOTS_PER_ROW]
            cells[y // _DOTS_PER_ROW][x // POINTS_PER_CELL] |= dot

    chart = Text(no_wrap=True, overflow="crop")
    for row, dots in enumerate(cells):
        level = 1 - (1 - floor) * row / (height - 1)
        chart.append(f"{level:>4.0%} ┤" if row % 2 == 0 else "     │", "dim")
        chart.append("".join(chr(_BLANK + cell) if cell else " " for cell in dots) + "\n", "cyan")
    chart.append("     └", "dim")
    marked_cells = {index // POINTS_PER_CELL for index in marked}
    for cell in range(width):
        chart.append(*(("▲", "yellow") if cell in marked_cells else ("─", "dim")))
    return chart


def _floor(lowest: float) -> float:
    """One of a few, so that the scale seldom jumps."""
    return next((floor for floor in (0.7, 0.4) if lowest >= floor), 0.0)
