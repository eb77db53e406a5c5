import gzip
import io
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from levbag.errors import BadUsage
from levbag.offline.source import open_source

DAY = 86_400
NESTED = {
    "card": [{"country": "NZ", "limit": {"daily": 5}}, None],
    "readings": [[Decimal("1.5"), None], None],
    "tags": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    "label": ["a", "b"],
}


def parquet(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pa.array([7, None], pa.uint8()), "number", 7),
        (pa.array([0.1, float("nan")], pa.float32()), "number", 0.1),
        ([Decimal("-12.50"), None], "number", -12.5),
        ([date(1970, 1, 3), None], "number", 2 * DAY),
        ([datetime(1970, 1, 2, 0, 0, 1, 500_000, UTC), None], "number", DAY + 1.5),
        (pa.array([1_500_000_000, None], pa.timestamp("ns")), "number", 1.5),
        ([time(0, 1), None], "number", 60),
        (["007", None], "category", "007"),
        ([True, None], "category", "true"),
        ([b"ab\xff", None], "category", "ab\\xff"),
        (pa.array(["red", None]).dictionary_encode(), "category", "red"),
    ],
)
def test_types_are_the_files_own(read, values, kind, expected):
    file = read(parquet({"x": values, "label": [1, 0]}))
    assert file.input.features == {"x": kind}
    assert (file.features, file.labels) == ([{"x": expected}, {"x": None}], ["1", "0"])


def test_nested_columns_get_the_names_that_json_would_give(read):
    assert read(parquet(NESTED)).features[0] == {
        "card.country": "NZ",
        "card.limit.daily": 5,
        "readings.0": 1.5,
        "readings.1": None,
        "tags.a": 1,
    }


def test_flags_and_the_config_name_nested_columns(read):
    file = read(parquet(NESTED), {"features": {"readings.0": "number"}}, label="card.country")
    assert (file.features[0], file.labels) == ({"readings.0": 1.5}, ["NZ", None])


def test_the_index_of_pandas_is_the_id(read):
    file = read(gzip.compress(parquet({"x": [1], "y": ["a"], "__index_level_0__": [9]})))
    assert (file.ids, file.labels) == (["9"], ["a"])


def test_rows_are_read_as_they_are_needed(tmp_path):
    (tmp_path / "rows").write_bytes(parquet({"x": range(200_000), "label": ["a"] * 200_000}))
    with open_source(str(tmp_path / "rows")) as source:
        assert source.progress() < 0.1


def test_a_file_that_is_cut_short_is_refused(read):
    with pytest.raises(BadUsage, match="damaged or cut short"):
        read(parquet(NESTED)[:-20])


def test_without_pyarrow_the_extra_is_named(read, monkeypatch):
    content = parquet(NESTED)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "levbag.offline.readers.parquet", raising=False)
    with pytest.raises(BadUsage, match=r"pip install 'levbag\[parquet\]'"):
        read(content)
