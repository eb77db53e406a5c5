"""Ten million examples of a drifting stream, under a `max_memory` that the model would outgrow.

The model is weighed every 4,000 examples. The service keeps a sixteenth of `max_memory` for its
vocabulary, and so does this. Resident memory is the whole process's, with Python and Numba.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.levbag_passes import levbag_pass
from benchmarks.report import peak_resident_bytes, print_machine, print_table, progress
from benchmarks.segments import Segment, total
from levbag_core.generators import Stream, open_stream
from levbag_core.model import warm_up
from levbag_core.presets import EXPERT_SHARES
from levbag_core.settings import Settings

# No drift resets the trees in its first half, so they reach the bound. Then the concept changes at
# once, and keeps moving.
_STREAM = "JOIN(HYP(0,0),HYP(10,0.001),5000000,1000)"
_STRETCHES = 10
_AMPLE = "16GiB"
_NEARLY_FULL = 0.65  # Full trees shrink by turns, and their shares are not the whole bound.


def stretches(stream: Stream, settings: Settings) -> list[Segment]:
    """Tenths of the pass, each with the highest size in it."""
    done: list[Segment] = []
    current, rows = [], 0
    for segment in levbag_pass(stream, settings):
        current.append(segment)
        rows += segment.rows
        if rows * _STRETCHES >= stream.length * (len(done) + 1):
            done.append(total(current)._replace(model_bytes=_highest(current)))
            current = []
            progress(f"{settings.max_memory}: {rows:,} rows, {_mib(done[-1].model_bytes)} MiB")
    return done


def print_runs(title: str, runs: dict[str, list[Segment]]) -> None:
    header, names, rows = ["Up to example"], [], 0
    for stretch in next(iter(runs.values())):
        names.append(f"{(rows := rows + stretch.rows):,}")
    columns = [[*names, "All"]]
    for name, run in runs.items():
        shown = [*run, total(run)._replace(model_bytes=_highest(run))]
        header += [f"{name}: accuracy, %", "Highest MiB"]
        columns.append([f"{100 * stretch.accuracy:.2f}" for stretch in shown])
        columns.append([_mib(stretch.model_bytes) for stretch in shown])
    print_table(title, header, list(zip(*columns, strict=True)))


def _highest(segments: Sequence[Segment]) -> int:
    return max(segment.model_bytes for segment in segments)


def _mib(size: int) -> str:
    return f"{size / 2**20:,.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--stream", default=_STREAM, help="a generator (default: %(default)s)")
    add("--rows", type=int, default=10_000_000)
    add("--learner", default="levbag")
    add("--max-memory", default="64MiB")
    add("--unbounded", action="store_true", help=f"also run with {_AMPLE}, to compare")
    options = parser.parse_args()
    try:
        settings = Settings(learner=options.learner, max_memory=options.max_memory)
        stream = open_stream(options.stream)
    except ValueError as error:
        parser.error(str(error))
    stream = replace(stream, length=max(min(options.rows, stream.length), 1))

    warm_up()
    idle = peak_resident_bytes()
    bounded = stretches(stream, settings)
    peak, highest = peak_resident_bytes(), _highest(bounded)
    runs = {options.max_memory: bounded}
    if options.unbounded:
        runs["Unbounded"] = stretches(stream, replace(settings, max_memory=_AMPLE))
    print_runs(f"`{settings.learner}` on {options.stream}", runs)
    print(
        f"\nThe model's highest size was {highest:,} bytes, of {settings.memory_bytes:,} allowed.\n"
        f"Peak resident memory was {_mib(peak)} MiB, and {_mib(idle)} MiB before the first example."
        f"\n{total(bounded).events_per_second:,.0f} events a second of CPU time."
    )
    set_aside = sum(EXPERT_SHARES.get(name, 0) for name in settings.recipe.experts or ())
    if highest < _NEARLY_FULL * (1 - set_aside) * settings.memory_bytes:
        print("The model stayed well under its bound, so this run does not show the bound at work.")
    print_machine("levbag", "numba")
    if highest > settings.memory_bytes:
        sys.exit("The bound was broken.")


if __name__ == "__main__":
    main()
