"""`levbag init`: a commented config from a history of events."""

import os
import shlex
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from levbag.cli import source_options
from levbag.cli.options import FileOptions
from levbag.errors import BadUsage, Failure


def init(
    source: source_options.SourceArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write the config to.")],
    options: FileOptions,
    time: source_options.Time = None,
    label_time: source_options.LabelTime = None,
    labels: source_options.Labels = None,
    limit: source_options.Limit = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the --out file if it exists.")
    ] = False,
) -> None:
    """Write a config for a file of past events, with a comment that explains each setting."""
    from levbag.offline.opening import files_in

    _check_output(out, [*files_in(source), *files_in(labels or "")], force)

    from levbag.cli import progress
    from levbag.offline.init.document import as_yaml
    from levbag.offline.init.proposal import Proposal
    from levbag.offline.init.reading import read_history

    flags = replace(options.flags(), time=time, label_time=label_time)
    with ExitStack() as stack:
        rows, survey, given = read_history(
            source, labels, flags, options.hints(), limit, progress.with_progress, stack
        )
        proposal = Proposal(survey, given)
        rows.notes = [note for note in rows.notes if not proposal.overrules(note)]
        progress.say_notes(rows)
        progress.say_rejections(rows)
    name = Path(source if files_in(source) == [source] != ["-"] else out).name.partition(".")[0]
    try:
        out.write_text(as_yaml(proposal.document(name)), encoding="utf-8")
    except OSError as error:
        raise Failure(f"Cannot write the config to {out}: {error.strerror}.") from error

    for note in proposal.notes:
        progress.say(f"Note: {note}.")
    for warning in proposal.warnings:
        progress.say(f"Warning: {warning}.")
    command = [
        "levbag",
        "evaluate",
        source,
        *_flags_to_repeat(options, labels),
        "--config",
        str(out),
    ]
    progress.say(f"Wrote {out}. Read its comments, and then try it: {shlex.join(command)}")


def _flags_to_repeat(options: FileOptions, labels: str | None) -> list[str]:
    """What concerns only the files has no place in the config."""
    values = {
        "--labels": labels,
        "--separator": options.separator,
        "--decimal": options.decimal,
        "--encoding": options.encoding,
    }
    header = [] if options.header is None else ["--header" if options.header else "--no-header"]
    return header + [word for flag, value in values.items() if value for word in (flag, value)]


def _check_output(out: Path, inputs: list[str], force: bool) -> None:
    """Before the reading, which may be long."""
    if out.is_dir():
        raise BadUsage(f"--out needs a file's name, and {out} is a folder.")
    if out.is_file():
        if any(Path(name).exists() and out.samefile(name) for name in inputs):
            raise BadUsage(f"--out would overwrite the input {out}: name another file.")
        if out.stat().st_size and not force:
            raise BadUsage(f"{out} exists already: name another file, or replace it with --force.")
    elif not (out.exists() or (out.parent.is_dir() and os.access(out.parent, os.W_OK))):
        raise BadUsage(f"--out needs a folder that it can write to, and {out.parent} is not one.")
