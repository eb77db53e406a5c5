"""The rows that benchmarks give to every contender, in each contender's own form."""

import gzip
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.io.arff import loadarff

from tests.support.data import data_folder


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
    """Read a gzipped ARFF file of the data folder. Its last column is the class."""
    try:
        with gzip.open(data_folder() / name, "rt") as file:
            data, header = loadarff(file)
    except FileNotFoundError as error:
        sys.exit(str(error))
    columns, categories = [], {}
    for index, attribute in enumerate(header.names()):
        kind, values = header[attribute]
        if kind == "nominal":
            codes = {value.encode(): code for code, value in enumerate(values)}
            columns.append(np.array([codes[value] for value in data[attribute]]))
            categories[index] = len(values)
        else:
            columns.append(data[attribute])
    labels = columns.pop()
    del categories[len(columns)]
    rows = np.column_stack(columns).astype(np.float64)
    return Stream(header.names()[:-1], categories, rows, labels)


STREAMS: dict[str, Callable[[], Stream]] = {
    "electricity": lambda: read_arff("electricity.arff.gz"),
}
