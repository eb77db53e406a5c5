"""MOA, the paper's own program, in a JVM that makes test-then-train passes over given rows."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.segments import Segment
from benchmarks.streams import Stream
from tests.support.jars import JavaUnavailable, classpath

_HERE = Path(__file__).parent
# The collector that a JVM chooses on one core. Its full collections are to leave no dead object.
_JVM = ("-Xms3g", "-Xmx3g", "-XX:+UseSerialGC", "-XX:MarkSweepDeadRatio=0")
_LEVERAGING, _FOREST = "meta.LeveragingBag -s 25", "-l trees.RandomHoeffdingTree"

# The twelve methods of the paper's Tables 2 to 5.
MOA_LEARNERS = {
    "hoeffding-tree": "trees.HoeffdingTree",
    "online-bagging": "meta.OzaBag -s 25",
    "adwin-bagging": "meta.OzaBagAdwin -s 25",
    "half-subagging": f"{_LEVERAGING} -m LeveragingBagHalf",
    "subagging": f"{_LEVERAGING} -m LeveragingSubag",
    "bagging-wt": f"{_LEVERAGING} -m LeveragingBagWT",
    "leveraging-bagging": _LEVERAGING,
    "leveraging-bagging-mc": f"{_LEVERAGING} -o",
    "leveraging-bagging-me": f"{_LEVERAGING} -m LeveragingBagME",
    "rf-leveraging-bagging": f"{_LEVERAGING} {_FOREST}",
    "rf-online-bagging": f"meta.OzaBag -s 25 {_FOREST}",
    "rf-adwin-bagging": f"meta.OzaBagAdwin -s 25 {_FOREST}",
}


class Moa:
    """One JVM makes all passes, so that the later ones run compiled code."""

    def __init__(self, jvm: "subprocess.Popen[str]") -> None:
        self._jvm = jvm

    def one_pass(self, learner: str, most_rows: int, segments: int = 1) -> list[Segment]:
        """Seconds are the JVM's CPU time. Bytes are the growth of its heap, fully collected."""
        print(most_rows, segments, MOA_LEARNERS[learner], file=self._jvm.stdin, flush=True)
        return [self._segment() for _ in range(segments)]

    def _segment(self) -> Segment:
        assert self._jvm.stdout is not None
        if not (answer := self._jvm.stdout.readline()):
            sys.exit(f"MOA exited with status {self._jvm.wait()}")
        rows, correct, nanoseconds, size = map(int, answer.split())
        return Segment(rows, correct, nanoseconds / 1e9, size)


@contextmanager
def open_moa(stream: Stream) -> Iterator[Moa]:
    try:
        jars = classpath(_HERE / "moa.pom.xml")
    except JavaUnavailable as error:
        sys.exit(f"MOA cannot run: {error}")
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.arff"
        stream.write_arff(rows)
        subprocess.run(["javac", "-cp", jars, "-d", folder, _HERE / "MoaDriver.java"], check=True)
        java = ["java", *_JVM, "-cp", f"{jars}{os.pathsep}{folder}", "MoaDriver", str(rows)]
        with subprocess.Popen(
            java, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as jvm:
            try:
                yield Moa(jvm)
            finally:
                jvm.kill()
