"""The options that the commands which run a model offline have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from levbag.errors import BadUsage

MODEL_PANEL = "Model"

LearnerName = Annotated[
    str | None,
    typer.Option(
        "--learner", metavar="NAME", help="What to learn with.", rich_help_panel=MODEL_PANEL
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        "--seed", metavar="N", help="Seeds the model and a generator.", rich_help_panel=MODEL_PANEL
    ),
]
Members = Annotated[
    int | None,
    typer.Option(
        "--members", metavar="N", help="Trees in the ensemble.", rich_help_panel=MODEL_PANEL
    ),
]
SetKeys = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any key of the config's model: section. Repeat it for more.",
        rich_help_panel=MODEL_PANEL,
    ),
]
LentConfig = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="A config that lends its input:, model: and late_labels:."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def model_overrides(settings: Sequence[str], named: Mapping[str, object]) -> dict[str, object]:
    from levbag.config.loading import parse_value

    overrides: dict[str, object] = {}
    for setting in settings:
        key, equals, value = map(str.strip, setting.partition("="))
        if not (key and equals):
            raise BadUsage(f"--set takes KEY=VALUE, such as max_memory=64MiB, not {setting!r}.")
        overrides[key.removeprefix("model.")] = parse_value(value, f"--set {key}")
    return overrides | {key: value for key, value in named.items() if value is not None}
