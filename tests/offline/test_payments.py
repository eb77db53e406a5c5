"""The payments generator as a source, and in files."""

import csv
import json

import pytest

from levbag.errors import BadUsage
from levbag.offline.source import open_source
from levbag.offline.writing import write_stream
from levbag_core.generators import Payments


def test_a_written_history_ends_with_payments_that_have_no_label_yet(tmp_path):
    for name in ("rows.csv", "rows.jsonl"):
        write_stream(Payments(3, seed=1), None, tmp_path / name)
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == [str(n + 1) for n in range(len(rows))]
    assert {row["label"] for row in rows} == {"ok", "fraud", ""}
    assert all(bool(row["label"]) == (row["label_time"] > row["time"]) for row in rows)
    assert max(row["label_time"] for row in rows) < "2020-01-04"
    assert rows[-1]["label"] == ""

    numbers = {"id": int, "amount": float}
    assert list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())) == [
        {name: numbers.get(name, str)(cell) for name, cell in row.items() if cell} for row in rows
    ]


def test_an_arff_file_has_every_row(tmp_path):
    write_stream(Payments(1, seed=1), 500, tmp_path / "rows.arff")
    with open_source(str(tmp_path / "rows.arff")) as source:
        assert len(list(source.records())) == 500


def test_the_time_of_a_label_is_no_feature():
    with open_source("PAYMENTS(1)") as source:
        assert {"customer", "amount"} <= set(source.input.declared)
        assert "label_time" not in source.input.declared


@pytest.mark.parametrize("other", ["SEA(50)", "rows.csv"])
def test_a_join_is_refused(other):
    name = f"JOIN(PAYMENTS,{other},10,10)"
    with pytest.raises(BadUsage, match="PAYMENTS can't be part of a JOIN"), open_source(name):
        pass
