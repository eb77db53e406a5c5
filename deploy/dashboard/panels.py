"""The two kinds of panel, in the dashboard's one style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

DATA_SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = stat.Panel | timeseries.Panel
Colors = Sequence[tuple[float | None, str]]  # Each holds from its value up. The first has None.
_Kind = TypeVar("_Kind", stat.Panel, timeseries.Panel)


@dataclass(frozen=True)
class Row:
    """Panels fill lines of 24 columns from the left. A row that few models need starts folded."""

    title: str
    panels: Sequence[Panel]
    folded: bool = False


def figure(
    title: str,
    description: str,
    queries: Mapping[str, str],
    *,
    unit: str,
    colors: Colors = ((None, "text"),),
    words: Mapping[int, str] | None = None,
    absent: str = "Unknown",
    width: int = 3,
) -> stat.Panel:
    """The values as of now, so never one that a dead replica left. `queries` is by legend."""
    named = {str(value): model.ValueMappingResult(text) for value, text in (words or {}).items()}
    panel = (
        _described(stat.Panel(), title, description, unit, absent)
        .span(width)
        .height(4)
        .thresholds(_thresholds(colors))
        .mappings([model.ValueMap(named)] if named else [])
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )
    for target in _targets(queries):
        panel.with_target(target.instant())
    return panel


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    *,
    unit: str,
    line_at: float | None = None,
    top: float | None = None,
    absent: str = "No data",
    width: int = 8,
) -> timeseries.Panel:
    """The values over time. `queries` is by legend, and `line_at` draws a dashed threshold."""
    panel = (
        _described(timeseries.Panel(), title, description, unit, absent)
        .span(width)
        .height(8)
        .axis_soft_min(0)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(style.TooltipDisplayMode.MULTI)
            .sort(style.SortOrder.DESCENDING)
        )
    )
    if top is not None:
        panel.max(top)
    if line_at is not None:
        dashed = common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_thresholds([(None, "transparent"), (line_at, "orange")]))
        panel.thresholds_style(dashed)
    for target in _targets(queries):
        panel.with_target(target.range())
    return panel


def _described(panel: _Kind, title: str, description: str, unit: str, absent: str) -> _Kind:
    panel.title(title).description(description).unit(unit).no_value(absent)
    return panel.datasource(DATA_SOURCE)


def _targets(queries: Mapping[str, str]) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().datasource(DATA_SOURCE).ref_id(letter).expr(expr).legend_format(name)
        for letter, (name, expr) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def _thresholds(colors: Colors) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(value, color) for value, color in colors]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)
