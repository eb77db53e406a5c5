"""The rows that benchmarks give to every contender, in each contender's own form."""

import gzip
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice, takewhile
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from tests.support.data import data_folder

_ATTRIBUTE = re.compile(r"@attribute\s+(?P<name>\S+)\s+(\{(?P<values>.*)\})?", re.IGNORECASE)


@dataclass(frozen=True)
class Stream:
    """Labeled rows in memory. Categories and classes are numbered from 0."""

    features: list[str]
    categories: dict[int, int]  # The number of values in each categorical column.
    rows: NDArray[np.float64]
    labels: NDArray[np.int64]

    def write_arff(self, path: Path) -> None:
        def nominal(count: int) -> str:
            return f"{{{','.join(map(str, range(count)))}}}"

        header = ["@relation stream"]
        for column, feature in enumerate(self.features):
            kind = nominal(self.categories[column]) if column in self.categories else "numeric"
            header.append(f"@attribute {feature} {kind}")
        header += [f"@attribute class {nominal(self.labels.max() + 1)}", "@data"]
        table = np.column_stack([self.rows, self.labels])
        np.savetxt(path, table, fmt="%.17g", delimiter=",", header="\n".join(header), comments="")

    def json_events(self, count: int) -> Iterator[bytes]:
        """Events with ids from "0" up and only numeric features, repeating the rows as needed."""
        features = [dict(zip(self.features, row, strict=True)) for row in self.rows.tolist()]
        examples = cycle(zip(features, map(str, self.labels.tolist()), strict=True))
        return (
            msgspec.json.encode({"id": str(index), "features": values, "label": label})
            for index, (values, label) in enumerate(islice(examples, count))
        )


def read_arff(name: str) -> Stream:
    """Read a gzipped, dense ARFF file of the data folder. Its last column is the class."""
    names: list[str] = []
    codes: dict[int, dict[str, int]] = {}
    try:
        with gzip.open(data_folder() / name, "rt") as file:
            for line in takewhile(lambda line: not line.lower().startswith("@data"), file):
                if attribute := _ATTRIBUTE.match(line):
                    if attribute["values"]:
                        values = map(str.strip, attribute["values"].split(","))
                        codes[len(names)] = {value: code for code, value in enumerate(values)}
                    names.append(attribute["name"])
            converters: dict[int | str, Callable[[str], int]] = {
                column: known.__getitem__ for column, known in codes.items()
            }
            table = np.loadtxt(file, delimiter=",", comments="%", converters=converters)
    except FileNotFoundError as error:
        sys.exit(str(error))
    del codes[len(names) - 1]
    categories = {column: len(known) for column, known in codes.items()}
    return Stream(names[:-1], categories, table[:, :-1].copy(), table[:, -1].astype(np.int64))


STREAMS: dict[str, Callable[[], Stream]] = {
    "electricity": lambda: read_arff("electricity.arff.gz"),
}
