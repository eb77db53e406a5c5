"""Lines that are split many at once give what they give one by one."""

import os
import random

import pytest

from levbag.offline.readers import chunking
from levbag.offline.source import open_source

ODD_CELLS = ["", " ", "?", "NA", "10", "é", "東", " 1", "\xa0", '"', '"a\nb"', "'x'", "%", "1\0a"]
ARFF = "@relation r\n@attribute a real\n@attribute b {0,1}\n@attribute c string\n@attribute y {u,v}"


def text_of(draw, separator, is_arff):
    header = separator.join("abcy")
    odd_lines = ["", header, separator * 3, "1", f"Total{separator}1{separator}1{separator}1"]
    lines = [f"{ARFF}\n@data" if is_arff else header]
    for _ in range(400):
        cells = [repr(draw.gauss(0, 9)), draw.choice("01"), draw.choice("pq"), draw.choice("uv")]
        if draw.random() < 0.05:
            cells[draw.randrange(4)] = draw.choice(ODD_CELLS)
        lines.append(draw.choice(odd_lines) if draw.random() < 0.02 else separator.join(cells))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("separator", [",", "\t", " ", "arff"])
def test_regular_lines_need_no_rule_of_a_single_row(read, monkeypatch, separator, seed):
    is_arff = separator == "arff"
    content = text_of(random.Random(seed), "," if is_arff else separator, is_arff)
    monkeypatch.setattr(chunking, "chunk_rows", lambda width: 24)
    monkeypatch.setattr(chunking, "_LINES_PROBED", 2)
    at_once = read(content)
    for reader in ("arff", "delimited"):
        monkeypatch.setattr(f"levbag.offline.readers.{reader}._regular_columns", lambda *_: None)
    one_by_one = read(content)
    assert (at_once.records, at_once.problems) == (one_by_one.records, one_by_one.problems)


def test_a_pipes_rows_are_passed_on_without_waiting_for_more():
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb", buffering=0) as pipe:
        pipe.write(b"x,label\n" + b"1,a\n" * 10_050)
        with open_source(f"/dev/fd/{reading}") as source:
            records = source.records()
            assert [next(records).line for _ in range(10_050)][-1] == 10_051
            pipe.write(b"2,b\n")
            assert next(records).line == 10_052
    os.close(reading)
