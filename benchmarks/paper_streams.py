"""The 14 streams of the leveraging bagging paper. Files are parsed once, and kept as arrays."""

from pathlib import Path

import numpy as np

from benchmarks.report import progress
from benchmarks.shared_folder import claimed, written_whole
from benchmarks.streams import Stream, read_arff
from levbag_core import generators
from levbag_core.generators.join import CyclingReader
from levbag_core.generators.stream import has_drifted

GENERATED = (
    "RBF(0,0)",
    "RBF(50,0.001)",
    "RBF(10,0.001)",
    "RBF(50,0.0001)",
    "RBF(10,0.0001)",
    "LED(50000)",
    "SEA(50)",
    "SEA(50000)",
    "HYP(10,0.001)",
    "HYP(10,0.0001)",
)
REAL = ("covertype", "electricity", "poker", "covpokelec")
PAPER_STREAMS = GENERATED + REAL


def open_batches(name: str, folder: Path) -> generators.Stream:
    """Any of the streams, in batches. A generator's rows are never all in memory."""
    return in_batches(_real(name, folder)) if name in REAL else generators.open_stream(name)


def in_batches(held: Stream) -> generators.Stream:
    return generators.Stream(
        features={name: column in held.categories for column, name in enumerate(held.features)},
        classes=[str(label) for label in range(held.labels.max() + 1)],
        length=len(held.labels),
        seed=0,
        start=lambda _: lambda at: (held.rows[at], held.labels[at].astype(np.int32)),
    )


def first_rows(name: str, folder: Path, count: int) -> Stream:
    """The start of any of the streams, in memory."""
    if name in REAL:
        real = _real(name, folder)
        return Stream(real.features, real.categories, real.rows[:count], real.labels[:count])
    stream = generators.open_stream(name)
    rows, labels = CyclingReader(stream).take(min(count, stream.length))
    categories = {column: 2 for column, is_one in enumerate(stream.features.values()) if is_one}
    return Stream(list(stream.features), categories, rows, labels.astype(np.int64))


def _real(name: str, folder: Path) -> Stream:
    path = folder / f"{name}.npz"
    with claimed(path, wait=True) as is_ours:
        if is_ours:
            progress(f"Making {path}")
            made = _covpokelec(folder) if name == "covpokelec" else read_arff(f"{name}.arff.gz")
            values = [made.categories.get(column, 0) for column in range(len(made.features))]
            with written_whole(path) as file:
                np.savez_compressed(
                    file, features=made.features, values=values, rows=made.rows, labels=made.labels
                )
            return made
    with np.load(path) as saved:
        categories = {column: int(count) for column, count in enumerate(saved["values"]) if count}
        return Stream(saved["features"].tolist(), categories, saved["rows"], saved["labels"])


def _covpokelec(folder: Path) -> Stream:
    """Seeded as JOIN(JOIN(covertype,poker,581012,5000),electricity,1000000,5000) is."""
    inner = _joined(_real("covertype", folder), _real("poker", folder), 581_012, 5000, seed=4)
    return _joined(inner, _real("electricity", folder), 1_000_000, 5000, seed=1)


def _joined(before: Stream, after: Stream, position: int, width: int, seed: int) -> Stream:
    """Every row of both, with features side by side and, as in the paper, classes by number."""
    total, edge = len(before.labels) + len(after.labels), len(before.features)
    is_after = has_drifted(np.random.default_rng(seed), np.arange(total), position, width)
    # A stream that has run out gives its turns to the other.
    is_after |= np.cumsum(~is_after) > len(before.labels)
    is_after &= np.cumsum(is_after) <= len(after.labels)
    rows = np.full((total, edge + len(after.features)), np.nan)
    labels = np.empty(total, np.int64)
    rows[~is_after, :edge], labels[~is_after] = before.rows, before.labels
    rows[is_after, edge:], labels[is_after] = after.rows, after.labels
    shifted = {edge + column: count for column, count in after.categories.items()}
    return Stream(before.features + after.features, before.categories | shifted, rows, labels)
