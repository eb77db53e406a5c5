"""A generator's rows as CSV, ARFF or JSON Lines. Numbers survive exactly."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from levbag.errors import BadUsage, Failure
from levbag.offline.readers.cells import as_texts
from levbag.offline.readers.generated import GeneratedTable
from levbag.offline.readers.payments import COLUMNS, PaymentsTable, as_object
from levbag_core.generators import Payments, Stream
from levbag_core.generators.payments import CLASSES

_Cells = Iterable[tuple[str, ...]]
_ARFF_TYPES = {
    "number": "numeric",
    "category": "string",
    "time": "date \"yyyy-MM-dd'T'HH:mm:ss'Z'\"",
}


def write_stream(stream: Stream | Payments, limit: int | None, path: Path) -> None:
    """The name's ending chooses the format."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise BadUsage(f"--out must end in {', '.join(_FORMATS)}, with or without .gz after it.")
    generated = PaymentsTable(stream) if isinstance(stream, Payments) else GeneratedTable(stream)
    chunks = generated.table().chunks
    rows = (row for chunk in chunks for row in zip(*map(as_texts, chunk.columns), strict=True))
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "wt", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _FORMATS[suffix](stream, islice(rows, limit)))
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from error


def _csv(stream: Stream | Payments, rows: _Cells) -> Iterator[str]:
    yield ",".join(_attributes(stream))
    yield from map(",".join, rows)


def _arff(stream: Stream | Payments, rows: _Cells) -> Iterator[str]:
    yield "@relation stream"
    for name, kind in _attributes(stream).items():
        yield f"@attribute {name} {kind}"
    yield "@data"
    for cells in rows:
        yield ",".join(cell or "?" for cell in cells)


def _attributes(stream: Stream | Payments) -> dict[str, str]:
    """Each column's name, and its type in ARFF."""
    if isinstance(stream, Payments):
        types = {column.name: _ARFF_TYPES[column.kind or "category"] for column in COLUMNS}
        classes = CLASSES
    else:
        types = {name: "{0,1}" if is_bit else "numeric" for name, is_bit in stream.features.items()}
        classes = stream.classes
    return types | {"label": f"{{{','.join(classes)}}}"}


def _json_lines(stream: Stream | Payments, rows: _Cells) -> Iterator[str]:
    for cells in rows:
        yield json.dumps(
            as_object(cells) if isinstance(stream, Payments) else _event(stream, cells)
        )


def _event(stream: Stream, cells: tuple[str, ...]) -> dict[str, object]:
    features = {
        name: cell == "1" if categorical else float(cell)
        for (name, categorical), cell in zip(stream.features.items(), cells[:-1], strict=True)
        if cell
    }
    return {"features": features, "label": cells[-1]}


_FORMATS: dict[str, Callable[[Stream | Payments, _Cells], Iterator[str]]] = {
    ".csv": _csv,
    ".arff": _arff,
    ".jsonl": _json_lines,
}
