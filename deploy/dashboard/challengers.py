"""The row that sets the challengers against the champion."""

from deploy.dashboard.panels import Panel, Row, graph
from deploy.dashboard.queries import leaders

_NO_CHALLENGERS = "No challengers"
_NAME = "{{contender}}"
_CHANCE = 'baseline="chance"'


def challengers() -> Row:
    return Row(
        "Challengers",
        [
            _difference(
                "Accuracy against the champion",
                "accuracy",
                "A challenger is better while all three of its lines are above 0.",
                unit="percentunit",
            ),
            _difference(
                "Log loss against the champion",
                "log_loss",
                "A challenger's probabilities are better while all three lines are below 0.",
                unit="none",
            ),
            graph(
                "Gain on chance by contender",
                "Kappa over each one's own window. Values under -1 are drawn at -1. A new "
                "challenger's window is shorter, so judge it by the differences above.",
                {_NAME: f"clamp_min({_by_contender('kappa', _CHANCE)}, -1)"},
                unit="none",
                top=1,
                absent="No labels yet",
            ),
            graph(
                "Events compared",
                "Labeled events that both a challenger and the champion answered, up to "
                "`metrics.window`. With late labels it stays at 0 for their delay after a start.",
                {_NAME: _by_contender("challenger_pairs")},
                unit="short",
                absent=_NO_CHALLENGERS,
            ),
            graph(
                "Size by contender",
                "The memory that each model uses. Each has a `max_memory` of its own.",
                {_NAME: _by_contender("model_size_bytes")},
                unit="bytes",
            ),
        ],
        folded=True,
    )


def _by_contender(metric: str, *matchers: str) -> str:
    return leaders(metric, *matchers, by="contender")


def _difference(title: str, figure: str, verdict: str, unit: str) -> Panel:
    mean = _by_contender("challenger_difference", f'figure="{figure}"')
    margin = _by_contender("challenger_difference_margin", f'figure="{figure}"')
    return graph(
        title,
        "Each challenger's figure minus the champion's, on the same events, between the ends of "
        f"its 95% interval. {verdict} Wait until that lasts for several windows.",
        {_NAME: mean, f"{_NAME} low": f"{mean} - {margin}", f"{_NAME} high": f"{mean} + {margin}"},
        unit=unit,
        line_at=0,
        absent=_NO_CHALLENGERS,
        width=12,
    )
