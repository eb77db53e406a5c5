"""The whole `levbag evaluate` command beside its learner, on Covertype as ARFF, CSV and Parquet.

The learner is `leveraging-bagging` with 25 members, and its time is the `seconds` that the command
prints. The command is timed as a new process, in wall time. Start-up, which is the same command on
100 rows, is taken off. The formats take turns, and the round with the median ratio counts. Only
Parquet is compressed, and only ARFF declares the flags to be categories.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import print_machine, print_table, progress
from tests.support.data import data_folder

_LEVBAG = Path(sys.executable).with_name("levbag")
_START_UP_ROWS = 100
_FEWEST_ROWS = 10_000  # Less is lost in the noise of start-up.


class Timing(NamedTuple):
    """One run of the command, beyond its first rows."""

    rows: int
    seconds: float
    learner_seconds: float

    @property
    def ratio(self) -> float:
        return self.seconds / self.learner_seconds


def children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(path: Path, clock: Callable[[], float] = time.perf_counter) -> Timing:
    def run(*flags: str) -> Timing:
        model = ["--learner", "leveraging-bagging", "--members", "25"]
        start = clock()
        done = subprocess.run(
            [_LEVBAG, "evaluate", path, *model, "--json", *flags], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        summary = json.loads(done.stdout)
        return Timing(summary["events"], clock() - start, summary["seconds"])

    # The first start may have to compile.
    start_up = min((run("--limit", str(_START_UP_ROWS)) for _ in range(2)), key=lambda t: t.seconds)
    whole = run()
    return Timing(
        whole.rows - start_up.rows,
        whole.seconds - start_up.seconds,
        whole.learner_seconds - start_up.learner_seconds,
    )


def write_files(folder: Path, rows: int | None) -> dict[str, Path]:
    import pyarrow.csv
    import pyarrow.parquet

    try:
        with gzip.open(data_folder() / "covertype.arff.gz", "rt") as file:
            header = list(takewhile(lambda line: not line.lower().startswith("@data"), file))
            body = "".join(islice(filter(str.strip, file), rows))
    except FileNotFoundError as error:
        sys.exit(str(error))
    names = [line.split()[1] for line in header if line.lower().startswith("@attribute")]
    paths = {name: folder / f"covertype.{name.lower()}" for name in ("ARFF", "CSV", "Parquet")}
    paths["ARFF"].write_text("".join([*header, "@data\n", body]))
    paths["CSV"].write_text(f"{','.join(names)}\n{body}")
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(paths["CSV"]), paths["Parquet"])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="(default: all 581,012)")
    parser.add_argument("--rounds", type=int, default=3, help="(default: %(default)s)")
    options = parser.parse_args()
    if options.rounds < 1 or (options.rows is not None and options.rows < _FEWEST_ROWS):
        parser.error(f"--rounds must be 1 or more, and --rows {_FEWEST_ROWS} or more")

    with tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder:
        paths = write_files(Path(folder), options.rows)
        timings: dict[str, list[Timing]] = {name: [] for name in paths}
        for index in range(options.rounds):
            for name, path in paths.items():
                progress(f"{name}, round {index + 1} of {options.rounds}")
                timings[name].append(time_command(path))
    table = []
    for name, rounds in timings.items():
        median = sorted(rounds, key=lambda timing: timing.ratio)[len(rounds) // 2]
        figures = (f"{x:.2f}" for x in (median.seconds, median.learner_seconds, median.ratio))
        table.append([name, f"{median.rows / median.seconds:,.0f}", *figures])
    header = ["", "Events a second", "Command, seconds", "Learner, seconds", "Times"]
    print_table("The whole `evaluate` command, less start-up", header, table)
    print_machine("levbag", "numba", "numpy", "pyarrow")


if __name__ == "__main__":
    main()
