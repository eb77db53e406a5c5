"""Test-then-train speed, accuracy and memory of levbag's learners beside MOA's and River's.

All get the same rows, already parsed, and 25 members with default settings. River, being slow,
gets only the first of them. This process and the JVM are pinned to one core where the system
allows it, and a pass is timed by its process's CPU time. MOA first makes short passes for ten
seconds, in which the JVM compiles. Each of our learners makes a pass before MOA's timed one and
another after it, so that a change in the machine's speed meets both, and the mean of their times
counts. MOA's memory is the growth of the JVM's heap in use after a full collection. Ours is the
model's bytes in use.

The column for the whole command is `levbag evaluate` with `leveraging-bagging` on the same rows as
an ARFF file, less start-up. It alone includes reading and scoring.

The part `threads` sets two threads against one, unpinned and in wall time. The two take turns, and
the median pass counts.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

from benchmarks.evaluate import children_cpu_time, time_command
from benchmarks.levbag_passes import levbag_pass
from benchmarks.moa_passes import open_moa
from benchmarks.paper_streams import PAPER_STREAMS, first_rows, in_batches
from benchmarks.report import print_machine, print_table, progress
from benchmarks.river_passes import river_pass
from benchmarks.segments import Segment, total
from benchmarks.shared_folder import DEFAULT_FOLDER
from benchmarks.streams import Stream
from levbag_core.settings import Settings

STREAMS = (
    "electricity",
    "covertype",
    "poker",
    "SEA(50)",
    "RBF(50,0.0001)",
    "HYP(10,0.001)",
    "LED(50000)",
)
PARTS = ("peers", "threads")
_PEER = "leveraging-bagging"
_OURS = (_PEER, "levbag")
_OURS_ON_RIVER_ROWS = "ours on River's rows"
_COMMAND = "Whole command"
_WARM_UP_ROWS, _WARM_UP_SECONDS = 10_000, 10.0
_THREAD_PASSES = 3
_FEWEST_ROWS = 300  # The JVM counts its CPU time in hundredths of a second.

_Results = Mapping[str, Mapping[str, Segment]]  # by stream and contender


def ours(
    stream: Stream, clock: Callable[[], float] = time.process_time, **settings: Any
) -> Segment:
    return total(list(levbag_pass(in_batches(stream), Settings(**settings), clock=clock)))


def whole_command(stream: Stream) -> Segment:
    """Only its speed is set."""
    with tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder:
        stream.write_arff(path := Path(folder) / "rows.arff")
        timing = time_command(path, children_cpu_time)
    # On a few rows, start-up varies by more than the rest takes.
    return Segment(timing.rows, 0, max(timing.seconds, timing.learner_seconds), 0)


def beside_peers(stream: Stream, start: Stream) -> dict[str, Segment]:
    """`start` is as much of the stream as River gets."""
    with open_moa(stream) as moa:
        warmed = 0.0
        while warmed < _WARM_UP_SECONDS:
            warmed += total(moa.one_pass(_PEER, _WARM_UP_ROWS)).seconds
        before = {learner: ours(stream, learner=learner) for learner in _OURS}
        results = {"MOA": total(moa.one_pass(_PEER, len(stream.labels)))}
    for learner, first in before.items():
        seconds = fmean([first.seconds, ours(stream, learner=learner).seconds])
        results[learner] = first._replace(seconds=seconds)
    results[_COMMAND] = whole_command(stream)
    return results | {"River": river_pass(start), _OURS_ON_RIVER_ROWS: ours(start, learner=_PEER)}


def by_threads(stream: Stream) -> dict[str, Segment]:
    results = {}
    for learner in _OURS:
        passes: dict[int, list[Segment]] = {1: [], 2: []}
        for threads in (1, 2) * _THREAD_PASSES:
            passes[threads].append(
                ours(stream, time.perf_counter, learner=learner, threads=threads)
            )
        if len({(each.correct, each.model_bytes) for each in passes[1] + passes[2]}) > 1:
            raise SystemExit(f"Two threads changed what {learner} learned.")
        for threads, made in passes.items():
            seconds = median(each.seconds for each in made)
            results[f"{learner} {threads}"] = made[0]._replace(seconds=seconds)
    return results


def print_speeds(title: str, results: _Results, pairs: Sequence[tuple[str, str, str]]) -> None:
    """Each of `pairs` is a heading, a contender, and the one that it is set against, if any."""
    header, columns = [""], [[*results, "Geometric mean", "Least"]]
    for heading, name, peer in pairs:
        rates = [of[name].events_per_second for of in results.values()]
        header.append(heading)
        columns.append([*(f"{rate:,.0f}" for rate in rates), "", ""])
        if peer:
            ratios = [
                of[name].events_per_second / of[peer].events_per_second for of in results.values()
            ]
            header.append("Times")
            columns.append([f"{r:.2f}" for r in (*ratios, geometric_mean(ratios), min(ratios))])
    print_table(title, header, list(zip(*columns, strict=True)))


def print_peers(results: _Results, rows: int, river_rows: int) -> None:
    extent = f"the first {rows:,} rows at most, and River's on the first {river_rows:,}"
    rivals = [*((f"`{name}`", name, "MOA") for name in _OURS), ("River", "River", "MOA")]
    rivals.insert(1, (_COMMAND, _COMMAND, "MOA"))
    title = f"Events a second on one core, and times MOA's, on {extent}"
    print_speeds(title, results, [("MOA", "MOA", ""), *rivals])

    names = ["MOA", *_OURS, "River", _OURS_ON_RIVER_ROWS]
    header = ["", "MOA", *(f"`{name}`" for name in _OURS), "River", f"`{_PEER}`, River's rows"]
    table = [
        [name, *(f"{100 * of[n].accuracy:.2f}" for n in names)] for name, of in results.items()
    ]
    print_table(f"Accuracy in %, on {extent}", header, table)

    def size(of: Mapping[str, Segment], name: str) -> str:
        share = f" ({of[name].model_bytes / of['MOA'].model_bytes:.2f})" if name in _OURS else ""
        return f"{of[name].model_bytes / 2**20:.2f}{share}"

    table = [[name, *(size(of, n) for n in names)] for name, of in results.items()]
    print_table(
        "The final model in MiB (and as a share of MOA's). River's is pickled", header, table
    )


def print_threads(results: _Results) -> None:
    pairs = []
    for name in _OURS:
        pairs += [(f"`{name}`", f"{name} 1", ""), ("Two threads", f"{name} 2", f"{name} 1")]
    print_speeds("Events a second of wall time, on one thread and on two", results, pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--streams", nargs="+", choices=PAPER_STREAMS, default=STREAMS)
    add("--rows", type=int, default=100_000, help="of each stream (default: %(default)s)")
    add("--river-rows", type=int, default=3000, help="(default: %(default)s)")
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the parsed data sets")
    options = parser.parse_args()
    river_rows = min(options.river_rows, options.rows)
    if river_rows < _FEWEST_ROWS:
        parser.error(f"--rows and --river-rows must be {_FEWEST_ROWS} or more")

    def start_of(name: str, rows: int) -> Stream:
        progress(f"{name}, {rows:,} rows")
        return first_rows(name, options.folder, rows)

    # Threads go first, as those that are started after the pinning would share its core.
    if "threads" in options.parts:
        print_threads({name: by_threads(start_of(name, options.rows)) for name in options.streams})
    if "peers" in options.parts:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # The JVM inherits it.
        else:
            progress("This system can't pin a process to a core: the JVM may use several.")
        results = {
            name: beside_peers(start_of(name, options.rows), start_of(name, river_rows))
            for name in options.streams
        }
        print_peers(results, options.rows, river_rows)
        print("\n" + subprocess.check_output(["java", "--version"], text=True).splitlines()[0])
    print_machine("levbag", "numba", "river")


if __name__ == "__main__":
    main()
