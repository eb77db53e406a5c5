"""A generator's rows as CSV, ARFF or JSON Lines. Numbers survive exactly."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from levbag.errors import BadUsage, Failure
from levbag.offline.readers.cells import as_texts
from levbag.offline.readers.generated import GeneratedTable
from levbag_core.generators import Stream

_Cells = Iterable[tuple[str, ...]]


def write_stream(stream: Stream, limit: int | None, path: Path) -> None:
    """The name's ending chooses the format."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise BadUsage(f"--out must end in {', '.join(_FORMATS)}, with or without .gz after it.")
    chunks = GeneratedTable(stream).table().chunks
    rows = (row for chunk in chunks for row in zip(*map(as_texts, chunk.columns), strict=True))
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "wt", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _FORMATS[suffix](stream, islice(rows, limit)))
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from error


def _csv(stream: Stream, rows: _Cells) -> Iterator[str]:
    yield ",".join([*stream.features, "label"])
    yield from map(",".join, rows)


def _arff(stream: Stream, rows: _Cells) -> Iterator[str]:
    yield "@relation stream"
    for name, categorical in stream.features.items():
        yield f"@attribute {name} {'{0,1}' if categorical else 'numeric'}"
    yield f"@attribute label {{{','.join(stream.classes)}}}"
    yield "@data"
    for cells in rows:
        yield ",".join(cell or "?" for cell in cells)


def _json_lines(stream: Stream, rows: _Cells) -> Iterator[str]:
    for *cells, label in rows:
        features = {
            name: cell == "1" if categorical else float(cell)
            for (name, categorical), cell in zip(stream.features.items(), cells, strict=True)
            if cell
        }
        yield json.dumps({"features": features, "label": label})


_FORMATS: dict[str, Callable[[Stream, _Cells], Iterator[str]]] = {
    ".csv": _csv,
    ".arff": _arff,
    ".jsonl": _json_lines,
}
