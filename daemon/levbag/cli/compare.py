"""`levbag compare`: several learners on several sources, over several seeds."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli.options import (
    MODEL_PANEL,
    AsJson,
    BacktestOptions,
    Members,
    ModelOptions,
    SetKeys,
    check_metric,
)
from levbag.cli.source_options import ScoreFrom
from levbag.errors import BadUsage

if TYPE_CHECKING:
    from levbag.config.schema import Sections
    from levbag.offline.analysis.trials import Trial

_USUAL_RIVALS = ("leveraging-bagging", "online-bagging", "hoeffding-tree")


def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="One or more files, generators or joins, as for evaluate."
        ),
    ],
    *,
    learners: Annotated[
        list[str] | None,
        typer.Option(
            "--learner",
            metavar="NAME",
            help="A learner to compare. Repeat the flag, or separate several names with commas. "
            "By default the config's learner, "
            f"{', '.join(_USUAL_RIVALS)}.",
            rich_help_panel=MODEL_PANEL,
        ),
    ] = None,
    members: Members = None,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The first random seed. Further runs count up from it.",
            rich_help_panel=MODEL_PANEL,
        ),
    ] = None,
    seeds: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            help="How many times to run each learner on each source, with a different seed "
            "each time.",
            rich_help_panel=MODEL_PANEL,
        ),
    ] = 1,
    settings: SetKeys = None,
    options: BacktestOptions,
    score_from: ScoreFrom = None,
    metric: Annotated[
        str,
        typer.Option(
            metavar="KEY",
            help="The metric to rank by: accuracy, kappa, kappa_majority, kappa_temporal, "
            "log_loss, roc_auc or average_precision.",
        ),
    ] = "accuracy",
    plots: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Write plots of learning curves, diversity and costs to this folder.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate several learners on the same rows, and rank them."""
    from levbag.cli import comparison_output, progress
    from levbag.offline.analysis.comparison import Leaderboard
    from levbag.offline.analysis.trials import Backtest, TrialRunner
    from levbag.offline.scored_part import Start

    check_metric(metric)
    overrides = ModelOptions(None, members, seed, settings).overrides()
    sections, *others = _contenders(options.config, overrides, learners)
    seed_range = range(sections.model.seed, sections.model.seed + seeds)
    try:
        contenders = [replace(each.model, seed=seed_range[-1]) for each in (sections, *others)]
    except ValueError as error:
        raise BadUsage(str(error)) from None
    sources = list(dict.fromkeys(sources))
    _check_pipes_are_read_once(sources, seeds)
    start = None
    if score_from is not None:
        has_times = all(options.reading(sections).for_source(name).time for name in sources)
        start = Start.parse(score_from, sections.input.day_first, has_times)
    if plots is not None:
        comparison_output.prepare_plots(plots)

    progress.compile_learners(*(contender.recipe for contender in contenders))
    backtest = Backtest(progress.with_notes, sections.late_labels, options.delay)
    results = TrialRunner(backtest, is_traced=plots is not None, score_from=start).run_all(
        lambda name, seed: options.open(name, sections, seed), sources, contenders, seed_range
    )
    comparison = Leaderboard(_reported(results), metric)
    if as_json:
        print(json.dumps(comparison.summary(), allow_nan=False))
    else:
        comparison_output.print_tables(comparison)
    if plots is not None:
        comparison_output.write_plots(comparison, plots)


def _contenders(
    config: Path | None, overrides: Mapping[str, object], flags: Sequence[str] | None
) -> list["Sections"]:
    """Each learner takes those of the settings that it has a use for."""
    from levbag.config.loading import load_sections
    from levbag_core.settings import Settings, is_used

    names = [name.strip() for flag in flags or () for name in flag.split(",") if name.strip()]
    names = names or [load_sections(config, overrides).model.learner, *_USUAL_RIVALS]
    # What is given with --set and suits no learner is a mistake, so it is left in to be refused.
    keys = [setting.name for setting in fields(Settings)]
    keys = [key for key in keys if key not in overrides or any(is_used(key, n) for n in names)]
    return [
        load_sections(
            config,
            {**overrides, **{k: None for k in keys if not is_used(k, name)}, "learner": name},
        )
        for name in _known(names)
    ]


def _known(names: Sequence[str]) -> list[str]:
    from levbag_core.settings import Settings

    try:
        return [Settings(learner=name).learner for name in dict.fromkeys(names)]
    except ValueError as error:
        raise BadUsage(str(error)) from None


def _check_pipes_are_read_once(sources: Sequence[str], seeds: int) -> None:
    from levbag.offline.opening import files_in, is_file
    from levbag.offline.readers.files import STANDARD_INPUT

    readings = sum(
        files_in(name).count(STANDARD_INPUT) * (1 if is_file(name) else seeds) for name in sources
    )
    if readings > 1:
        raise BadUsage(
            "Standard input can be read only once, and a join reads it for each seed: "
            "save it to a file."
        )


def _reported(trials: Iterable["Trial"]) -> Iterator["Trial"]:
    """Each thing that is wrong with a source is said once, and not for every learner and seed."""
    from levbag.cli import progress

    told: dict[str, set[str]] = {}
    for trial in trials:
        name = trial.source.name
        # A warning that the source's first trial didn't give is about this learner.
        about = f"{name}, with {trial.settings.learner}"
        if name not in told:
            told[name], about = set(), name
            progress.say_rejections(trial.source)
        for warning in trial.warnings:
            if warning not in told[name]:
                told[name].add(warning)
                progress.say(f"Warning: {about}: {warning}.")
        yield trial
