"""`levbag tune`: search a learner's settings on a stream's first part, and judge on the rest."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from levbag.cli.extras import require_analysis
from levbag.cli.options import (
    AsJson,
    BacktestOptions,
    ModelOptions,
    check_metric,
)
from levbag.cli.source_options import SourceArgument
from levbag.errors import BadUsage

_PANEL = "Search"


def tune(
    source: SourceArgument,
    *,
    metric: Annotated[
        str,
        typer.Option(
            metavar="KEY",
            help="The metric to improve: accuracy, kappa, kappa_majority, kappa_temporal, "
            "log_loss, roc_auc or average_precision.",
            rich_help_panel=_PANEL,
        ),
    ] = "accuracy",
    trials: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            help="How many combinations of settings to try.",
            rich_help_panel=_PANEL,
        ),
    ] = 40,
    fraction: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="The share of the rows, from the start, that the search uses. The remaining "
            "rows test the best settings.",
            rich_help_panel=_PANEL,
        ),
    ] = 0.5,
    model_options: ModelOptions,
    options: BacktestOptions,
    as_json: AsJson = False,
) -> None:
    """Search for better model settings, and print them as a config section.

    Settings that you give with --set are not searched.
    """
    require_analysis("levbag tune", "optuna")
    from levbag.cli import progress, tune_output
    from levbag.config.loading import load_sections
    from levbag.offline.analysis.recording import recorded
    from levbag.offline.analysis.trials import Backtest
    from levbag.offline.tuning.runs import Stopped, TuningRunner
    from levbag.offline.tuning.search import Search
    from levbag.offline.tuning.space import search_space

    check_metric(metric)
    if not 0 < fraction < 1:
        raise BadUsage(f"--fraction takes a share between 0 and 1, such as 0.5, not {fraction:g}.")
    fixed = model_options.overrides()
    sections = load_sections(options.config, fixed)
    if not sections.model.recipe.has_trees:
        raise BadUsage("Only the trees have settings to search: add trees to model.experts.")
    if not (space := search_space(sections.model, fixed)):
        raise BadUsage("--set fixes every setting that would be searched: leave some of them out.")

    model = sections.model
    with (
        options.open(source, sections, model.seed) as rows,
        recorded(rows, progress.with_notes) as recording,
    ):
        if not 0 < (first_rows := round(recording.rows * fraction)) < recording.rows:
            raise BadUsage(
                f"{rows.name}: --fraction {fraction:g} leaves one part of it without a row."
            )
        progress.compile_learners(model.recipe)
        interrupts = _Interrupts(Stopped)
        backtest = Backtest(progress.with_progress, sections.late_labels, options.delay)
        runs = TuningRunner(recording, first_rows, backtest, interrupts.check)
        search = Search(runs, model, metric)
        with interrupts.deferred():
            try:
                tune_output.say_start(search, list(space))
                search.explore(
                    space, trials, lambda last: tune_output.say_trial(search, last, trials)
                )
            except Stopped:
                progress.say("Stopped. Judging the best so far on the rest; Ctrl-C skips that.")
            try:
                search.judge()
            except Stopped:
                progress.say("Stopped before the rest was scored.")
    tune_output.say_problems(search)
    if as_json:
        print(json.dumps(tune_output.summary(search, list(space), trials), allow_nan=False))
    else:
        print(tune_output.as_config(search))


class _Interrupts:
    """Holds back Ctrl-C, so that it ends a run between batches, not in Optuna or compiled code."""

    def __init__(self, stop: Callable[[], Exception]) -> None:
        self._stop = stop
        self._presses = 0

    @contextmanager
    def deferred(self) -> Iterator[None]:
        def press(*_: object) -> None:
            self._presses += 1

        before = signal.signal(signal.SIGINT, press)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def check(self) -> None:
        if self._presses:
            self._presses -= 1
            raise self._stop()
