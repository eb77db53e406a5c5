"""levbag with no config beside Vowpal Wabbit, on two files of short texts.

Each row is predicted and then learned, and accuracy is that of the file's second half.

levbag is the whole `levbag evaluate` command, as a new process, start-up included.

Vowpal Wabbit is one-against-all over words and word pairs, through its Python package. It gets the
words as levbag splits them, and its time leaves that out. It runs with each of two losses at
each of several rates, and the run that is best on the second half counts, which flatters it.
"""

import argparse
import csv
import gzip
import json
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

from vowpalwabbit import Workspace

from benchmarks.report import print_machine, print_table, progress
from levbag_core.encoding.text import words_of
from tests.support.data import data_folder

_NAMES = ("sms-spam", "banking77")
_LOSSES, _RATES = ("squared", "logistic"), (0.25, 0.5, 1, 2, 4, 8, 16)
_BITS = 24  # of its table of weights, which all classes share
_RESERVED = str.maketrans("|:", "¦¨")  # by its input format


class Run(NamedTuple):
    """One pass over a file."""

    accuracy: float
    seconds: float
    settings: str = ""


def run_levbag(path: Path, *flags: str) -> Run:
    command = [sys.executable, "-m", "levbag", "evaluate", str(path), "--score-from=50%", "--json"]
    started = time.perf_counter()
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Run(json.loads(done.stdout)["accuracy"], time.perf_counter() - started)


def run_vowpal_wabbit(texts: list[str], labels: list[int], settings: str) -> Run:
    started, correct = time.perf_counter(), []
    model = Workspace(f"--oaa {max(labels)} --ngram 2 -b {_BITS} --quiet {settings}")
    for text, label in zip(texts, labels, strict=True):
        correct.append(model.predict(f"| {text}") == label)
        model.learn(f"{label} | {text}")
    model.finish()
    scored = correct[len(correct) // 2 :]
    return Run(sum(scored) / len(scored), time.perf_counter() - started, settings)


def best_of_vowpal_wabbit(path: Path) -> Run:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = [" ".join(words_of(row["text"])).translate(_RESERVED) for row in rows]
    classes: dict[str, int] = {}
    labels = [classes.setdefault(row["label"], len(classes) + 1) for row in rows]
    tried = (f"--loss_function {loss} -l {rate}" for loss, rate in product(_LOSSES, _RATES))
    runs = (run_vowpal_wabbit(texts, labels, settings) for settings in tried)
    return max(runs, key=lambda run: run.accuracy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", metavar="KEY=VALUE", help="a setting for levbag (default: none)")
    options = parser.parse_args()
    flags = ["--set", options.set] if options.set else []
    table = []
    for name in _NAMES:
        path = data_folder() / "text" / f"{name}.csv.gz"
        progress(name)
        run_levbag(path, *flags, "--limit", "200")  # The first start may have to compile.
        ours, theirs = run_levbag(path, *flags), best_of_vowpal_wabbit(path)
        for learner, run in (("levbag", ours), ("Vowpal Wabbit", theirs)):
            figures = f"{run.accuracy:.2%}", f"{run.seconds:.1f}", run.settings
            table.append([f"{name}, {learner}", *figures])
    print_table("Accuracy on the second half", ["", "Accuracy", "Seconds", "Settings"], table)
    print_machine("levbag", "vowpalwabbit")


if __name__ == "__main__":
    main()
