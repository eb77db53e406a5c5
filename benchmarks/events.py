"""levbag beside LightGBM that is refitted, on four streams of raw events with late labels.

Both answer each event with only the labels that were known by then, and are scored on each
stream's second half, by scikit-learn. Log loss takes no probability to be below 0.0001.

levbag is `levbag init` and then `levbag evaluate`, once with the default experts and once with
all, and nothing else edited. A label's cost is the time in the model, which includes answering its
event. The longest pause is the CPU time of the slowest call to a model with all experts, when it
is given the same features ten events or labels at a time. LightGBM's is its slowest refit.
"Running shares" answers with the classes' shares of the labels so far.

LightGBM has 100 trees of 31 leaves, at a rate of 0.07. It is refitted ten times over the second
half, on the last 120,000 known labels. On card-fraud it is refitted five times, on the last
600,000, of whose negatives it takes a tenth, and its odds are corrected for that. It runs twice: on
the raw fields with the hour and the weekday, and on those with every feature that levbag computed.
An id with over 400 values enters only by those features. For each figure, the better run counts.

On card-fraud both runs are repeated with a refit at every midnight, UTC, and otherwise the same
settings. These two and levbag with all experts are drawn, week by week, to `--picture`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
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
from benchmarks.fraud_picture import draw_picture
from benchmarks.report import print_machine, print_table, progress
from levbag_core.experts.served import Served
from levbag_core.model import Model
from levbag_core.settings import Settings

_LEVBAG = Path(sys.executable).with_name("levbag")
_TREES, _PARAMETERS = 100, {"objective": "binary", "num_leaves": 31, "learning_rate": 0.07}
_MOST_CATEGORIES = 400
_NUMBERED_IDS = ("customer", "terminal")  # The other streams' ids are text.
_EXPERTS = {"levbag": "null", "levbag, all experts": "all"}
_PICTURE = Path(__file__).parents[1] / "docs/images/card-fraud.svg"
_STEPS_A_CALL = 10
_FLOOR = 1e-4
_HOUR, _DAY = 3_600_000, 86_400_000

Columns = Mapping[str, NDArray[Any]]


class Refitting(NamedTuple):
    """How often LightGBM is refitted, and on what."""

    times: int | None = 10  # None is every night.
    labels: int = 120_000
    share_of_negatives: float = 1.0

    def bounds(self, stream: EventStream) -> list[int]:
        """The first event that each fit answers, and then the stream's end."""
        half, end = len(stream) // 2, len(stream)
        if self.times is not None:
            return [int(each) for each in np.linspace(half, end, self.times + 1)]
        firsts_of_days = half + 1 + np.flatnonzero(np.diff(stream.times[half:] // _DAY))
        return [half, *firsts_of_days.tolist(), end]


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
        return [f"{self.roc_auc:.4f}", f"{self.average_precision:.4f}", f"{self.log_loss:.4g}"]


class Run(NamedTuple):
    """What one learner made of a stream."""

    probabilities: NDArray[np.float64]  # of the class 1, by event
    seconds: float  # levbag's in its model, or LightGBM's slowest refit


def _levbag(*arguments: str | Path) -> str:
    done = subprocess.run([_LEVBAG, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def run_levbag(stream: EventStream, folder: Path) -> tuple[dict[str, Run], Columns]:
    """The runs by their experts, and the features that were computed for each event."""
    config, answers, features = (folder / name for name in ("c.yaml", "p.jsonl", "f.parquet"))
    _levbag("init", "--out", config, stream.path)
    runs = {}
    for name, experts in _EXPERTS.items():
        outputs = "--json", "--predictions", answers, "--features-out", features
        setting = "--set", f"model.experts={experts}"
        summary = json.loads(
            _levbag("evaluate", stream.path, "--config", config, *setting, *outputs)
        )
        with answers.open() as lines:
            rows = map(json.loads, lines)
            by_id = {int(row["id"]): row["probabilities"].get("1", 0.0) for row in rows}
        probabilities = np.array([by_id[each] for each in stream.ids.tolist()])
        runs[name] = Run(probabilities, summary["seconds"])
    table = pyarrow.parquet.read_table(features)
    if not np.array_equal(table["id"].to_numpy().astype(np.int64), stream.ids):
        raise SystemExit(f"levbag did not answer each event of {stream.path.name} in its order.")
    computed = [name for name in table.column_names if name not in ("id", "time", *stream.columns)]
    return runs, {name: table[name].to_numpy() for name in computed}


def longest_pause(stream: EventStream, computed: Columns) -> float:
    """In seconds, once the model is compiled."""
    rows, categories = _matrix(stream, computed)
    model = Model(Settings(experts="all"))
    for column in range(rows.shape[1]):
        model.add_feature(column < categories)
    for _ in range(2):
        model.add_class()
    model.predict(rows[:1])
    events, is_label = stream.order()
    learned: NDArray[np.int64] = np.cumsum(is_label) - is_label
    ages = np.where(is_label, learned - learned[~is_label][events], 0)
    labels, longest = np.where(is_label, stream.labels[events], -1), 0.0
    served = Served(np.empty((len(stream), len(model.experts), 2), np.float32), events, is_label)
    for start in range(0, len(events), _STEPS_A_CALL):
        steps = slice(start, start + _STEPS_A_CALL)
        batch = rows[events[steps]], labels[steps], np.ones(len(labels[steps])), ages[steps]
        started = time.thread_time()
        model.answer(*batch, served=served.take(steps))
        longest = max(longest, time.thread_time() - started)
    return longest


def running_shares(stream: EventStream) -> NDArray[np.float64]:
    events, is_label = stream.order()
    positives = np.cumsum(is_label * stream.labels[events])
    return np.asarray((positives + 1) / (np.cumsum(is_label) + 2))[~is_label]


def run_lightgbm(stream: EventStream, computed: Columns, plan: Refitting) -> Run:
    """The probabilities of the first half are left at 0."""
    rows, categories = _matrix(stream, computed)
    by_label_time = np.argsort(stream.label_times, kind="stable")
    probabilities, chance, slowest = np.zeros(len(stream)), np.random.default_rng(1), 0.0
    for start, end in pairwise(plan.bounds(stream)):
        is_known = stream.label_times[by_label_time] < stream.times[start]
        known = by_label_time[is_known][-plan.labels :]
        is_drawn = chance.random(len(known)) < plan.share_of_negatives
        known = known[is_drawn | (stream.labels[known] == 1)]
        categorical, started = list(range(categories)), time.thread_time()
        data = lightgbm.Dataset(rows[known], stream.labels[known], categorical_feature=categorical)
        quiet = {"verbosity": -1, "seed": 1, "num_threads": 1}
        model = lightgbm.train(_PARAMETERS | quiet, data, _TREES)
        slowest = max(slowest, time.thread_time() - started)
        # Weighting the negatives up in place of this correction ranks much worse.
        drawn = np.asarray(model.predict(rows[start:end]))
        positive = drawn * plan.share_of_negatives
        probabilities[start:end] = positive / (positive + 1 - drawn)
    return Run(probabilities, slowest)


def compare_nightly(
    stream: EventStream, computed: Columns, levbag: Run, picture: Path
) -> dict[str, Scores]:
    """Refit LightGBM every night on card-fraud, draw it beside levbag, and score it."""
    plan = _REFITTING["card-fraud"]._replace(times=None)
    raw, aided = (run_lightgbm(stream, columns, plan).probabilities for columns in ({}, computed))
    draw_picture(picture, stream, levbag=levbag.probabilities, aided=aided, raw=raw)
    return {
        "LightGBM on raw fields, nightly": Scores.of(stream, raw),
        "LightGBM with levbag's features, nightly": Scores.of(stream, aided),
    }


def _matrix(stream: EventStream, computed: Columns) -> tuple[NDArray[np.float64], int]:
    """Every feature, and how many of them are categories. Those come first."""
    numbers, categories = _raw_columns(stream)
    columns = [*categories.values(), *(numbers | dict(computed)).values()]
    return np.column_stack(columns).astype(np.float64), len(categories)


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
    parser.add_argument("--picture", type=Path, default=_PICTURE, help="an SVG file to replace")
    arguments = parser.parse_args()
    rows, costs, areas = [], [], defaultdict(list)
    for name in arguments.streams:
        stream, plan = read_stream(name), _REFITTING.get(name, Refitting())
        progress(name)
        with tempfile.TemporaryDirectory(prefix="levbag-") as folder:
            runs, computed = run_levbag(stream, Path(folder))
        fits = [run_lightgbm(stream, columns, plan) for columns in ({}, computed)]
        raw, aided = (Scores.of(stream, fit.probabilities) for fit in fits)
        scores = {label: Scores.of(stream, run.probabilities) for label, run in runs.items()}
        scores["LightGBM, its better run"] = raw.or_better(aided)
        scores["LightGBM on raw fields"], scores["LightGBM with levbag's features"] = raw, aided
        scores["Running shares"] = Scores.of(stream, running_shares(stream))
        for learner, each in scores.items():
            rows.append([name, learner, *each.shown()])
            areas[learner].append(each.roc_auc)
        if name == "card-fraud":
            nightly = compare_nightly(
                stream, computed, runs["levbag, all experts"], arguments.picture
            )
            rows += [[name, learner, *each.shown()] for learner, each in nightly.items()]
        per_label = [f"{run.seconds / len(stream) * 1e6:.0f}" for run in runs.values()]
        pause, refit = longest_pause(stream, computed), fits[1].seconds
        costs.append([name, *per_label, f"{pause * 1e3:.1f}", f"{refit * 1e3:,.0f}"])
    rows += [["Mean", learner, f"{np.mean(each):.4f}", "", ""] for learner, each in areas.items()]
    header = ["Stream", "Learner", "ROC AUC", "Average precision", "Log loss"]
    print_table("The second half of each stream", header, rows)
    header = ["Stream", "µs a label", "With all experts", "Longest pause, ms", "LightGBM's refit"]
    print_table("Costs", header, costs)
    print_machine("levbag", "lightgbm")


if __name__ == "__main__":
    main()
