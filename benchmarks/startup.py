"""How soon levbag answers, beside a bare interpreter and a bare import of Numba.

Each figure is the median wall time of a new process. The commands take turns, and a first round,
which fills the caches of compiled code and of files, is dropped. `levbag run` is timed until
/readyz answers 200, as a new model on a real broker that is already running on the same machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.report import print_machine, print_table, progress
from tests.support.broker import LocalBroker
from tests.support.service import Service
from tests.support.topics import create_topic, unique_name

LEVBAG = Path(sys.executable).with_name("levbag")
INTERPRETER = "python -c pass"
NUMBA = "python -c 'import numba'"


def seconds_to_exit(*command: str | Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} exited with status {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start


def seconds_to_ready(broker: LocalBroker) -> float:
    name = unique_name("startup")
    config = {
        "name": name,
        "kafka": {"bootstrap.servers": broker.bootstrap},
        "topics": {"events": [create_topic(broker.bootstrap, f"{name}-events")]},
    }
    start = time.perf_counter()
    with Service(config, broker.folder / name) as service:
        service.wait_until(lambda: service.get("/readyz") is not None, timeout=300)
        return time.perf_counter() - start


def measure(broker: LocalBroker, rounds: int) -> dict[str, float]:
    evaluate = ["evaluate", "SEA(50)", "--limit", "100"]
    starts: dict[str, Callable[[], float]] = {
        INTERPRETER: partial(seconds_to_exit, sys.executable, "-c", "pass"),
        NUMBA: partial(seconds_to_exit, sys.executable, "-c", "import numba"),
        "levbag --help": partial(seconds_to_exit, LEVBAG, "--help"),
        "levbag evaluate 'SEA(50)' --limit 100": partial(seconds_to_exit, LEVBAG, *evaluate),
        "levbag run, until ready": partial(seconds_to_ready, broker),
    }
    seconds: dict[str, list[float]] = {name: [] for name in starts}
    for index in range(1 + rounds):
        progress(f"round {index} of {rounds}" if index else "warming up")
        for name, start in starts.items():
            seconds[name].append(start())
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    # Or every start would compile the Python sources again, which no installed package does.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    with (
        tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder,
        LocalBroker(Path(folder)) as broker,
    ):
        medians = measure(broker, rounds)
    rows = [
        [name, f"{took:.2f}", f"{took / medians[INTERPRETER]:.1f}", f"{took / medians[NUMBA]:.1f}"]
        for name, took in medians.items()
    ]
    print_table("Start-up", ["", "Seconds", "Times Python", "Times Numba's import"], rows)
    print_machine("levbag", "numba")


if __name__ == "__main__":
    main()
