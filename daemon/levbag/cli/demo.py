"""`levbag demo`: watch the service learn, with nothing to set up."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli import figures
from levbag.cli.options import FileOptions
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.cli.live_view import Reading
    from levbag.offline.source import Source

_DEFAULT_SECONDS = 60.0
_ROWS_BETWEEN_DRIFTS = 16_000


def demo(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]",
            help="A CSV, ARFF, JSON or Parquet file. By default a stream that keeps drifting.",
            show_default=False,
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(metavar="N", help="When to stop. By default at the file's end, or after 60."),
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Watch the real service learn a stream, on a built-in broker."""
    from levbag.cli import progress

    if seconds is None:
        seconds = _DEFAULT_SECONDS if file is None else math.inf
    if not seconds > 0:
        raise BadUsage("--seconds must be above 0.")

    with _open(file, options) as source:
        print(
            "This is the real service on librdkafka's built-in mock broker, which gives no\n"
            "guarantees: it keeps nothing, and its transactions are not real.",
            flush=True,
        )
        progress.say_notes(source)
        progress.compile_learners("levbag")
        last = _watch(source, seconds)
    progress.say_notes(source)
    progress.say_rejections(source)
    _conclude(last, from_file=file is not None)


def _open(file: str | None, options: FileOptions) -> AbstractContextManager["Source"]:
    from levbag.config.schema import InputConfig
    from levbag.offline.source import open_source, stream_source
    from levbag_core.generators import sea_cycle

    flags = options.flags()
    if file is not None:
        return open_source(file, flags=flags, hints=options.hints())
    name = f"SEA with 10% noise and a drift every {_ROWS_BETWEEN_DRIFTS:,} events"
    return nullcontext(stream_source(name, sea_cycle(_ROWS_BETWEEN_DRIFTS), InputConfig(), flags))


def _watch(source: "Source", seconds: float) -> "Reading":
    """Return the last reading. Once something is learned, Ctrl-C is an ordinary way to end."""
    from levbag.cli.demo_service import ACCURACY_WINDOW, start_demo
    from levbag.cli.live_view import open_view

    last = None
    with start_demo(source) as feeder, open_view(source.name, ACCURACY_WINDOW) as show:
        try:
            for last in feeder.readings(seconds):
                show(last)
        except KeyboardInterrupt:
            if last is None or not last.learned:
                raise
    assert last is not None
    return last


def _conclude(last: "Reading", from_file: bool) -> None:
    from levbag.cli.demo_service import ACCURACY_WINDOW

    why = "`levbag evaluate` on the file says why."
    if not last.learned:
        cure = why if from_file else "Give it more --seconds."
        raise Failure(f"The service learned nothing in {last.seconds:.1f} s. {cure}")
    print(
        f"Learned {figures.events(last.learned)} in {last.seconds:.1f} s, with an accuracy of "
        f"{figures.percent(last.accuracy)} over the last {min(last.learned, ACCURACY_WINDOW):,}.\n"
        f"Trees reset after a drift: {last.drifts:,}. Model size: {figures.size(last.model_bytes)}."
    )
    if last.dead_letters:
        print(f"Dead letters: {last.dead_letters:,}. {why}")
    print("On your own broker: levbag run --config FILE")
