"""The options that several commands take, in groups. A field added to one reaches them all."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levbag.cli import source_options as source
from levbag.errors import BadUsage

if TYPE_CHECKING:
    from levbag.config.schema import Sections
    from levbag.offline.history.opening import Reading
    from levbag.offline.readers.hints import Hints
    from levbag.offline.roles import ColumnFlags
    from levbag.offline.source import Source

MODEL_PANEL = "Model"

LearnerName = Annotated[
    str | None,
    typer.Option(
        "--learner",
        metavar="NAME",
        help="The learning algorithm, as model.learner in a config. By default levbag.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        "--seed",
        metavar="N",
        help="The random seed of the model, and of the source if it is a generator.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Members = Annotated[
    int | None,
    typer.Option(
        "--members",
        metavar="N",
        help="The number of trees in the ensemble.",
        rich_help_panel=MODEL_PANEL,
    ),
]
SetKeys = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set any key of the config's model section, such as max_memory=64MiB. "
        "Repeat the flag to set several.",
        rich_help_panel=MODEL_PANEL,
    ),
]
LentConfig = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="A YAML config. It may be a service's whole config, or only sections such "
        "as input, aggregates, late_labels and model.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


@dataclass(frozen=True)
class ModelOptions:
    """What the command line sets in the config's `model:` section."""

    learner: LearnerName = None
    members: Members = None
    seed: Seed = None
    settings: SetKeys = None

    def overrides(self) -> dict[str, object]:
        """The values by key. An option of its own wins over `--set`."""
        from levbag.config.loading import parse_value

        overrides: dict[str, object] = {}
        for setting in self.settings or ():
            key, equals, value = map(str.strip, setting.partition("="))
            if not (key and equals):
                raise BadUsage(f"--set takes KEY=VALUE, such as max_memory=64MiB, not {setting!r}.")
            overrides[key.removeprefix("model.")] = parse_value(value, f"--set {key}")
        named = {"learner": self.learner, "members": self.members, "seed": self.seed}
        return overrides | {key: value for key, value in named.items() if value is not None}


@dataclass(frozen=True)
class FileOptions:
    """Which of a source's columns is which, and how its text is written."""

    label: source.Label = None
    id_column: source.Id = None
    weight: source.Weight = None
    ignore: source.Ignore = None
    header: source.Header = None
    separator: source.Separator = None
    decimal: source.DecimalMark = None
    encoding: source.Encoding = None

    def __post_init__(self) -> None:
        self.hints()  # A mistake is reported before the command does any work.

    def flags(self) -> "ColumnFlags":
        from levbag.offline.roles import ColumnFlags

        return ColumnFlags(self.label, self.id_column, self.weight, self.ignore or ())

    def hints(self) -> "Hints":
        from levbag.offline.readers.hints import checked_hints

        return checked_hints(self.header, self.separator, self.decimal, self.encoding)


@dataclass(frozen=True)
class BacktestOptions(FileOptions):
    """How the commands that replay a source read it, and when they reveal its labels."""

    time: source.Time = None
    label_time: source.LabelTime = None
    labels: source.Labels = None
    config: LentConfig = None
    delay: source.Delay = None
    limit: source.Limit = None

    def inputs(self, name: str | None) -> list[Path]:
        """The files that are read for this source, which no output may overwrite."""
        from levbag.offline.opening import files_in

        return list(map(Path, filter(None, [*files_in(name or ""), self.labels, self.config])))

    def reading(self, sections: "Sections") -> "Reading":
        from levbag.offline.history.opening import Reading

        flags = replace(
            self.flags(),
            time=self.time,
            label_time=self.label_time,
            config_names_label="label" in sections.input.model_fields_set,
        )
        return Reading(sections, flags, self.hints(), self.labels, self.delay, self.limit)

    def open(self, name: str, sections: "Sections", seed: int) -> AbstractContextManager["Source"]:
        from levbag.cli import progress

        return self.reading(sections).open(name, seed, progress.with_progress)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer takes only single options. This shows it a dataclass parameter as its fields."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])
    vars(run)["__signature__"] = signature
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def check_metric(metric: str) -> None:
    from levbag.offline.evaluation import FIGURES

    if metric not in FIGURES:
        raise BadUsage(f"--metric takes one of {', '.join(FIGURES)}, not {metric!r}.")
