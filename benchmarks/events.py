"""levbag beside LightGBM that is refitted, on four streams of raw events with late labels.

Both answer each event with only the labels that were known by then, and are scored on each
stream's second half, by scikit-learn. Log loss takes no probability to be below 0.0001.

levbag is `levbag init` and then `levbag evaluate`, with nothing edited.

LightGBM has 100 trees of 31 leaves, at a rate of 0.07. It is refitted ten times over the second
half, on the last 120,000 known labels. On card-fraud it is refitted five times, on the last
600,000, of whose negatives it takes a tenth, and its odds are corrected for that. It runs twice: on
the raw fields with the hour and the weekday, and on those with every feature that levbag computed.
An id with over 400 values enters only by those features. For each figure, the better run counts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pyarrow.parquet
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from benchmarks.event_streams import NAMES, EventStream, read_stream
from benchmarks.report import print_machine, print_table, progress

_LEVBAG = Path(sys.executable).with_name("levbag")
_TREES, _PARAMETERS = 100, {"objective": "binary", "num_leaves": 31, "learning_rate": 0.07}
_MOST_CATEGORIES = 400
_NUMBERED_IDS = ("customer", "terminal")  # The other streams' ids are text.
_FLOOR = 1e-4
_HOUR, _DAY = 3_600_000, 86_400_000

Columns = Mapping[str, NDArray[Any]]


class Refitting(NamedTuple):
    """How often LightGBM is refitted, and on what."""

    times: int = 10
    labels: int = 120_000
    share_of_negatives: float = 1.0


_REFITTING = {"card-fraud": Refitting(5, 600_000, 0.1)}


class Scores(NamedTuple):
    """Of the second half."""

    roc_auc: float
    average_precision: float
    log_loss: float

    @classmethod
    def of(cls, stream: EventStream, probabilities: NDArray[np.float64]) -> "Scores":
        truths, scores = (each[len(stream) // 2 :] for each in (stream.labels, probabilities))
        loss = log_loss(truths, scores.clip(_FLOOR, 1 - _FLOOR))
        return cls(roc_auc_score(truths, scores), average_precision_score(truths, scores), loss)

    def or_better(self, other: "Scores") -> "Scores":
        return Scores(
            max(self.roc_auc, other.roc_auc),
            max(self.average_precision, other.average_precision),
            min(self.log_loss, other.log_loss),
        )

    def shown(self) -> list[str]:
        return [f"{self.roc_auc:.3f}", f"{self.average_precision:.3f}", f"{self.log_loss:.4f}"]


def run_levbag(stream: EventStream, folder: Path) -> tuple[NDArray[np.float64], Columns]:
    """Each event's probability of the class 1, and the features that were computed for it."""
    config, answers, features = (str(folder / name) for name in ("c.yaml", "p.jsonl", "f.parquet"))
    outputs = ["--predictions", answers, "--features-out", features]
    for command in (["init", "--out", config], ["evaluate", "--config", config, *outputs]):
        done = subprocess.run([_LEVBAG, *command, stream.path], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
    with Path(answers).open() as lines:
        rows = map(json.loads, lines)
        by_id = {int(row["id"]): row["probabilities"].get("1", 0.0) for row in rows}
    table = pyarrow.parquet.read_table(features)
    if not np.array_equal(table["id"].to_numpy().astype(np.int64), stream.ids):
        raise SystemExit(f"levbag did not answer each event of {stream.path.name} in its order.")
    computed = [name for name in table.column_names if name not in ("id", "time", *stream.columns)]
    probabilities = np.array([by_id[each] for each in stream.ids.tolist()])
    return probabilities, {name: table[name].to_numpy() for name in computed}


def run_lightgbm(stream: EventStream, computed: Columns, plan: Refitting) -> NDArray[np.float64]:
    """The probabilities of the second half. Those of the first are left at 0."""
    numbers, categories = _raw_columns(stream)
    rows = np.column_stack([*categories.values(), *(numbers | dict(computed)).values()])
    by_label_time = np.argsort(stream.label_times, kind="stable")
    probabilities, chance = np.zeros(len(stream)), np.random.default_rng(1)
    starts = np.linspace(len(stream) // 2, len(stream), plan.times + 1).astype(int)
    for start, end in pairwise(starts):
        is_known = stream.label_times[by_label_time] < stream.times[start]
        known = by_label_time[is_known][-plan.labels :]
        is_drawn = chance.random(len(known)) < plan.share_of_negatives
        known = known[is_drawn | (stream.labels[known] == 1)]
        categorical = list(range(len(categories)))
        data = lightgbm.Dataset(rows[known], stream.labels[known], categorical_feature=categorical)
        quiet = {"verbosity": -1, "seed": 1, "num_threads": 1}
        model = lightgbm.train(_PARAMETERS | quiet, data, _TREES)
        # Weighting the negatives up in place of this correction ranks much worse.
        drawn = np.asarray(model.predict(rows[start:end]))
        positive = drawn * plan.share_of_negatives
        probabilities[start:end] = positive / (positive + 1 - drawn)
    return probabilities


def _raw_columns(stream: EventStream) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """The numbers, and the categories as codes."""
    numbers = {"time.hour": stream.times % _DAY // _HOUR}
    numbers["time.weekday"] = (stream.times // _DAY + 3) % 7
    categories = {}
    for name, column in stream.columns.items():
        if column.dtype != object and name not in _NUMBERED_IDS:
            numbers[name] = column
        elif len((found := np.unique_inverse(column.astype(str))).values) <= _MOST_CATEGORIES:
            categories[name] = found.inverse_indices
    return numbers, categories


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--streams", nargs="+", choices=NAMES, default=NAMES)
    rows = []
    for name in parser.parse_args().streams:
        stream, started = read_stream(name), time.monotonic()
        with tempfile.TemporaryDirectory(prefix="levbag-") as folder:
            probabilities, computed = run_levbag(stream, Path(folder))
        progress(f"{name}: levbag took {time.monotonic() - started:.0f} s")
        plan = _REFITTING.get(name, Refitting())
        raw, aided = (Scores.of(stream, run_lightgbm(stream, c, plan)) for c in ({}, computed))
        scores = {
            "levbag": Scores.of(stream, probabilities),
            "LightGBM, its better run": raw.or_better(aided),
            "LightGBM on raw fields": raw,
            "LightGBM with levbag's features": aided,
        }
        rows += [[name, learner, *each.shown()] for learner, each in scores.items()]
    header = ["Stream", "Learner", "ROC AUC", "Average precision", "Log loss"]
    print_table("The second half of each stream", header, rows)
    print_machine("levbag", "lightgbm")


if __name__ == "__main__":
    main()
