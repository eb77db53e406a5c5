"""A source's batches mean what the service's decoder makes of its records."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.offline.roles import ColumnFlags
from levbag.offline.source import open_source
from levbag_core.encoding.table import MOST_CELLS, Table
from levbag_core.encoding.values import as_text

NUMBERS = ["1", "-2.5", "0", "1e3", "-999", "0.1"]
ODD = ["", "?", "NA", "n/a", "nan", "inf", "1e999", "oops", "1_0", "50%", "-999.0", "unknown"]
USUAL = {
    "id": [f"r{n}" for n in range(50)],
    "x": NUMBERS,
    "a.b": NUMBERS,
    "w": ["1", "0.5", "3"],
    "city": ["Oslo", "Zürich", "7", "True"],
    "label": ["yes", "no", "1.0"],
}
RARE = {"id": ["i" * 1025], "w": ["1e13", "-1"]}
CONFIGS = [
    {},
    {"missing": ["-999", "unknown", "no"]},
    {"id": "$key", "weight": "w"},
    {"id": "$key", "envelope": "connect"},
    {"id": "$key.id", "envelope": "debezium", "weight": "w", "missing": ["3"]},
    {"id": None, "types": {"x": "category", "city": "number"}},
    {"features": {"x": "number", "city": "category"}, "weight": "w"},
    {"ignore": ["a"], "label": "city"},
]


def spelled(table):
    """A table may hold a number as its exact text, which means the same to every model."""
    return [
        {name: value if type(value) is str else as_text(value) for name, value in row.items()}
        for row in table.rows()
    ]


def by_records(source):
    decode, events, refused = Decoder(source.input).decode, [], []
    for record in source.records():
        try:
            event = decode(record.value, record.key)
        except BadEvent as error:
            refused.append((record.line, type(error), error.detail))
        else:
            features = spelled(Table.from_rows([event.features]))[0]
            events.append((record.line, event.id, event.label, event.weight, features))
    return events, refused


def by_batches(source):
    events, refused = [], []
    for batch in source.batches():
        table = batch.features
        assert table.numbers.size + table.codes.size <= MOST_CELLS
        columns = (batch.sources, batch.ids, batch.labels, batch.weights)
        features = spelled(table)
        events += zip(*(column.tolist() for column in columns), features, strict=True)
        refused += [(line, type(error), error.detail) for line, error in batch.refusals]
    return events, refused


def same_both_ways(name, config=None, flags=None, limit=None):
    results = []
    for read in (by_records, by_batches):
        with open_source(str(name), InputConfig(**config or {}), flags, limit=limit) as source:
            results.append((*read(source), list(source.rejections.describe()), source.rows_read))
    assert results[0] == results[1]
    return results[1][:2]


def save(path, form, draw, config):
    share = draw.choice([0, 0.002, 0.1])

    def cell(name):
        is_odd = draw.random() < share
        return draw.choice(ODD + RARE.get(name, []) * 4 if is_odd else USUAL[name])

    rows = [{name: cell(name) for name in USUAL} for _ in range(draw.choice([30, 700]))]
    body = "".join(",".join(row.values()) + draw.choice(["\n"] * 99 + [",1\n"]) for row in rows)
    if form == "csv":
        path.write_text(",".join(USUAL) + "\n" + body)
    elif form == "arff":
        kinds = ["string", "real", "real", "real", "{Oslo,Zürich,7,True}", "string"]
        header = "".join(f"@attribute {n} {kind}\n" for n, kind in zip(USUAL, kinds, strict=True))
        path.write_text(f"@relation r\n{header}@data\n{body}")
    elif form == "json":
        is_change = config.get("envelope") == "debezium"
        documents = [{"op": "c", "after": row} if is_change else row for row in rows]
        path.write_text("\n".join(map(json.dumps, documents)))
    else:
        table = pa.Table.from_pylist(rows)
        numbers = [draw.choice([0.1, -999, None, float("inf")]) for _ in rows]
        table = table.set_column(1, "x", pa.array(numbers, draw.choice(["float32", "float64"])))
        if draw.random() < 0.3:
            table = table.append_column("list", pa.array([[n, 1] for n in numbers]))
        pq.write_table(table, path)


@pytest.mark.parametrize("form", ["csv", "arff", "json", "parquet"])
@pytest.mark.parametrize("seed", range(32))
def test_a_files_batches_equal_its_decoded_records(tmp_path, form, seed):
    draw = random.Random(seed)
    config = CONFIGS[seed % len(CONFIGS)]
    save(tmp_path / "rows", form, draw, config)
    events, _ = same_both_ways(tmp_path / "rows", config, limit=draw.choice([None, 25]))
    assert events


@pytest.mark.parametrize("seed", range(16))
def test_a_joins_batches_equal_its_decoded_records(tmp_path, seed):
    draw = random.Random(seed)
    config = CONFIGS[seed % len(CONFIGS)]
    for name in "ab":
        save(tmp_path / name, draw.choice(["csv", "arff", "json", "parquet"]), draw, config)
    name = f"JOIN(JOIN({tmp_path / 'a'},{tmp_path / 'b'},20,30),LED(50),600,400)"
    events, _ = same_both_ways(name, config, limit=1000)
    assert events


@pytest.mark.parametrize("name", ["SEA(50)", "JOIN(SEA(50),LED(50),300,200)"])
@pytest.mark.parametrize("flags", [{}, {"label": "f1", "id": "f2", "weight": "f3"}])
def test_a_generators_batches_equal_its_decoded_records(name, flags):
    events, _ = same_both_ways(name, flags=ColumnFlags(**flags), limit=4200)
    assert len(events) == 4200


def test_a_deletion_is_a_refusal_of_its_own_kind(tmp_path):
    changes = [{"op": "c", "after": {"x": 1, "label": "a"}}, {"op": "d", "after": None}]
    (tmp_path / "dump").write_text("\n".join(map(json.dumps, changes)))
    _, [(line, kind, _)] = same_both_ways(tmp_path / "dump", {"envelope": "debezium"})
    assert (line, kind) == (2, Tombstone)


def test_a_wide_file_comes_in_several_batches(tmp_path):
    header = "".join(f"x{n}," for n in range(2000)) + "label\n"
    (tmp_path / "rows").write_text(header + ("1," * 2000 + "a\n") * 300)
    assert len(same_both_ways(tmp_path / "rows")[0]) == 300
