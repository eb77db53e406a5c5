"""`levbag demo`: watch the service learn, with nothing to set up."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli.options import FileOptions
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.cli.demo_display import Reading
    from levbag.cli.demo_service import Scenario
    from levbag.offline.source import Source

_DEFAULT_SECONDS = 60.0
_ROWS_BETWEEN_DRIFTS = 16_000


def demo(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]",
            help="A CSV, ARFF, JSON or Parquet file, or PAYMENTS for card fraud with late labels. "
            "By default a stream that keeps drifting.",
            show_default=False,
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="Stop after N seconds. By default the demo runs to the end of FILE, or for "
            "60 seconds without one.",
        ),
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Watch the real service learn a stream, on a built-in broker."""
    from levbag.cli import progress
    from levbag.cli.demo_payments import payments_scenario
    from levbag.cli.demo_service import source_scenario
    from levbag.offline.opening import payments_named

    if seconds is None:
        seconds = _DEFAULT_SECONDS if file is None else math.inf
    if not seconds > 0:
        raise BadUsage("--seconds must be above 0.")

    if file is not None and (payments := payments_named(file)):
        if options != FileOptions():
            raise BadUsage("The demo of PAYMENTS has its own config, and takes only --seconds.")
        scenario = payments_scenario(file, payments)
        _conclude(scenario, _watch(scenario, seconds), from_file=False)
        return
    with _open(file, options) as source:
        progress.say_notes(source)
        scenario = source_scenario(source)
        last = _watch(scenario, seconds)
    progress.say_notes(source)
    progress.say_rejections(source)
    _conclude(scenario, last, from_file=file is not None)


def _open(file: str | None, options: FileOptions) -> AbstractContextManager["Source"]:
    from levbag.config.input import InputConfig
    from levbag.offline.source import open_source, stream_source
    from levbag_core.generators import sea_cycle

    flags = options.flags()
    if file is not None:
        return open_source(file, flags=flags, hints=options.hints())
    name = f"SEA with 10% noise and a drift every {_ROWS_BETWEEN_DRIFTS:,} events"
    return nullcontext(stream_source(name, sea_cycle(_ROWS_BETWEEN_DRIFTS), InputConfig(), flags))


def _watch(scenario: "Scenario", seconds: float) -> "Reading":
    """Return the last reading. Once something is learned, Ctrl-C is an ordinary way to end."""
    from levbag.cli import progress
    from levbag.cli.demo_service import start_demo
    from levbag.cli.live_view import open_view
    from levbag_core.settings import Settings

    print(
        "This is the real service on librdkafka's built-in mock broker, which gives no\n"
        "guarantees: it keeps nothing, and its transactions are not real.",
        flush=True,
    )
    progress.compile_learners(Settings().recipe)
    last = None
    with start_demo(scenario) as feeder, open_view(scenario.name, scenario.display) as show:
        try:
            for last in feeder.readings(seconds):
                show(last)
        except KeyboardInterrupt:
            if last is None or not last.learned:
                raise
    assert last is not None
    return last


def _conclude(scenario: "Scenario", last: "Reading", from_file: bool) -> None:
    why = "`levbag evaluate` on the file says why."
    if not last.learned:
        cure = why if from_file else "Give it more --seconds."
        raise Failure(f"The service learned nothing in {last.seconds:.1f} s. {cure}")
    print(scenario.display.summary(last))
    if last.dead_letters:
        print(f"Dead letters: {last.dead_letters:,}. {why}")
    print("On your own broker: levbag run --config FILE")
