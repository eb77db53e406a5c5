"""`levbag report`: one HTML file on a source, on a stored model, or on that model for a source."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli.extras import require_analysis
from levbag.cli.options import (
    BacktestOptions,
    ModelOptions,
)
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.offline.report.findings import Findings


def report(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]",
            help="A file, a generator or a join, as for evaluate. To report on a saved model "
            "alone, give a .levbag file or a snapshot's id.",
            show_default=False,
        ),
    ] = None,
    *,
    snapshot: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|ID",
            help="A saved model to report on. It predicts SOURCE without learning from it. "
            "Give a file, or give --config and an id from `levbag snapshot list`.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")] = Path(
        "report.html"
    ),
    model: ModelOptions,
    options: BacktestOptions,
) -> None:
    """Write an HTML report, with plots, on a source, a saved model or both."""
    from levbag.cli import progress, report_snapshots
    from levbag.config.loading import load_sections
    from levbag.offline.analysis.recording import recorded
    from levbag.offline.analysis.trials import Backtest

    if snapshot is None and source is not None and report_snapshots.is_snapshot(source):
        source, snapshot = None, source
    if snapshot is None and source is None:
        raise BadUsage("Give a SOURCE, a --snapshot, or both. See `levbag report --help`.")
    if snapshot is not None:
        given = {
            "--learner": model.learner,
            "--members": model.members,
            "--set": model.settings,
            "--delay": options.delay,
        }
        if flag := next((flag for flag, value in given.items() if value is not None), None):
            raise BadUsage(f"A snapshot is reported on as it is, and learns nothing: drop {flag}.")
    config = options.config
    sections = load_sections(config, model.overrides())
    _check_writable(out, [*options.inputs(source), snapshot])
    require_analysis("levbag report", "jinja2", "matplotlib", "scipy")

    from levbag.offline.report import findings

    stored = None if snapshot is None else report_snapshots.open_snapshot(snapshot, config)
    if source is None:
        assert stored is not None
        _write(findings.of_snapshot(stored), out)
        return
    reading = options.reading(sections)
    if stored is not None:
        own = sections.model_copy(update={"input": stored.input, "aggregates": {}})
        reading = replace(reading, sections=own, stored=stored.definitions)
    with (
        reading.open(source, sections.model.seed, progress.with_progress) as rows,
        recorded(rows, progress.with_notes) as recording,
    ):
        progress.compile_learners((stored.learner.model if stored else sections.model).recipe)
        backtest = Backtest(progress.with_progress, sections.late_labels, options.delay)
        if stored is None:
            found = findings.of_source(recording, sections.model, backtest)
        else:
            found = findings.of_snapshot_on(recording, stored, backtest)
    _write(found, out)


def _check_writable(out: Path, inputs: Iterable[str | Path | None]) -> None:
    try:
        if out.is_dir():
            raise BadUsage(f"--out takes a file's name, and {out} is a folder.")
        if not out.exists():
            tempfile.TemporaryFile(dir=out.parent).close()
        elif any(name and Path(name).exists() and out.samefile(name) for name in inputs):
            raise BadUsage(f"--out would overwrite the input {out}: name another file.")
    except OSError as error:
        raise BadUsage(f"Cannot write {out}: {error.strerror}. Give another --out.") from error


def _write(findings: "Findings", out: Path) -> None:
    from levbag.cli import progress
    from levbag.offline.report.page import render

    for warning in findings.warnings:
        progress.say(f"Warning: {warning}.")
    if findings.source is not None:
        progress.say_rejections(findings.source)
    page = render(findings)
    try:
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise Failure(f"Cannot write {out}: {error.strerror}.") from error
    progress.say(f"Wrote {out}")
