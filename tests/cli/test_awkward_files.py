"""`evaluate` on class names that look like markup, and on files with nothing to learn."""

import csv
import json

import pytest

AWKWARD = 'a "b",\n<script>[bold]\x1b[2J'


def test_a_class_name_stays_text_in_the_terminal_and_in_csv(levbag, tmp_path):
    labels = [AWKWARD, "plain"] * 25
    events = [{"key": name, "time": 1.7e9 + n, "label": name} for n, name in enumerate(labels)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, events)))
    config = "{input: {time: time}, aggregates: {key: {by: key, over: [1d]}}}"
    (tmp_path / "config.yaml").write_text(config)
    status, out, err = levbag(
        "evaluate", "rows.jsonl", "--config", "config.yaml", "--features-out", "features.csv"
    )
    assert (status, "\x1b" in out + err) == (0, False), err
    assert r"\n<script>[bold]\x1b[2J" in out
    with (tmp_path / "features.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["key"] for row in rows] == labels
    assert f"key.rate.{AWKWARD}.1d" in rows[0]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("rows.csv", "", "empty"),
        ("rows.csv", "x,label\n", "no valid row"),
        ("rows.jsonl", '{"x": 1, "label": []}\n' * 3, "label"),
    ],
)
def test_a_file_with_no_valid_row_exits_2_with_the_reason(levbag, tmp_path, name, text, reason):
    (tmp_path / name).write_text(text)
    status, out, err = levbag("evaluate", name)
    assert (status, out) == (2, "")
    assert "no valid row" in err
    assert reason in err
