"""Test-then-train speed of levbag's learners beside MOA's, on one core.

Both get the same rows, already parsed and in memory, and 25 members with default settings. This
process and the JVM are pinned to the same core, where the system allows it. The two take turns at
passes over the stream, each with a new model, so that a change in the machine's speed meets both.
The first passes, in which Numba and the JVM compile, are dropped. A pass is timed by its process's
CPU time, and the table gives the median pass and the range. The JVM has a fixed 2 GiB heap.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.report import print_machine, print_table, progress
from benchmarks.streams import STREAMS, Stream
from levbag_core import Classifier
from tests.support.jars import classpath

HERE = Path(__file__).parent
MEMBERS = 25
WARM_UP_PASSES = 2
HEAP = ("-Xms2g", "-Xmx2g")

MOA_LEARNERS = {
    "hoeffding-tree": "trees.HoeffdingTree",
    "leveraging-bagging": f"meta.LeveragingBag -s {MEMBERS}",
}


class Pass(NamedTuple):
    accuracy: float
    events_per_second: float


@contextmanager
def moa(stream: Stream, learner: str) -> Iterator[Callable[[], Pass]]:
    """Keep one JVM for all passes, so that the later ones run compiled code."""
    jars = classpath(HERE / "moa.pom.xml")
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.arff"
        stream.write_arff(rows)
        subprocess.run(["javac", "-cp", jars, "-d", folder, HERE / "MoaDriver.java"], check=True)
        java = ["java", *HEAP, "-cp", f"{jars}{os.pathsep}{folder}", "MoaDriver", str(rows)]
        with subprocess.Popen(
            java, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as jvm:

            def one_pass() -> Pass:
                assert jvm.stdin is not None
                assert jvm.stdout is not None
                print(MOA_LEARNERS[learner], file=jvm.stdin, flush=True)
                if not (answer := jvm.stdout.readline()):
                    raise RuntimeError(f"MOA exited with status {jvm.wait()}")
                correct, nanoseconds = map(int, answer.split())
                return Pass(correct / len(stream.rows), len(stream.rows) / nanoseconds * 1e9)

            yield one_pass


@contextmanager
def levbag(stream: Stream, learner: str) -> Iterator[Callable[[], Pass]]:
    def one_pass() -> Pass:
        model = Classifier(learner=learner, members=MEMBERS, categorical=list(stream.categories))
        start = time.process_time()
        probabilities = model.test_then_train(stream.rows, stream.labels)
        seconds = time.process_time() - start
        predictions = model.classes_[probabilities.argmax(axis=1)]
        return Pass(float(np.mean(predictions == stream.labels)), len(stream.rows) / seconds)

    yield one_pass


CONTENDERS = {"MOA": moa, "levbag": levbag}


def measure(stream: Stream, learner: str, passes: int) -> dict[str, list[Pass]]:
    results: dict[str, list[Pass]] = {name: [] for name in CONTENDERS}
    with ExitStack() as stack:
        ready = {
            name: stack.enter_context(contender(stream, learner))
            for name, contender in CONTENDERS.items()
        }
        for _ in range(WARM_UP_PASSES + passes):
            for name, one_pass in ready.items():
                results[name].append(one_pass())
                progress(f"{name}: {results[name][-1].events_per_second:,.0f} events/s")
    return {name: measured[WARM_UP_PASSES:] for name, measured in results.items()}


def report(title: str, results: dict[str, list[Pass]]) -> None:
    peer = statistics.median(each.events_per_second for each in results["MOA"])
    rows = []
    for name, passes in results.items():
        rates = [each.events_per_second for each in passes]
        median = statistics.median(rates)
        accuracy, spread = f"{passes[0].accuracy:.2%}", f"{min(rates):,.0f} to {max(rates):,.0f}"
        rows.append([name, accuracy, f"{median:,.0f}", spread, f"{median / peer:.1f}"])
    print_table(title, ["", "Accuracy", "Events/s", "Range", "Times MOA"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", nargs="+", choices=STREAMS, default=list(STREAMS))
    parser.add_argument(
        "--learners", nargs="+", choices=MOA_LEARNERS, default=["leveraging-bagging"]
    )
    parser.add_argument("--passes", type=int, default=5, help="timed passes for each contender")
    options = parser.parse_args()

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # The JVM inherits it.
    else:
        progress("This system can't pin a process to a core: the JVM may use several.")
    for name in options.streams:
        stream = STREAMS[name]()
        for learner in options.learners:
            title = f"{learner} on {name}, {len(stream.rows):,} rows"
            report(title, measure(stream, learner, options.passes))
    print_machine("levbag", "numba")
    print(subprocess.check_output(["java", "--version"], text=True).splitlines()[0])


if __name__ == "__main__":
    main()
