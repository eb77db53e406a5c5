"""Text and tags in files: through `evaluate`, `init` and `report`."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from levbag.config.loading import load_config
from levbag.offline.source import open_source
from tests.support.messages import only, tickets

READER = "--set", "model.experts=[trees,network]"
ROWS = list(tickets(300))


def write_csv(rows):
    with Path("rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return "rows.csv"


def write_json(rows):
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return "rows.jsonl"


def write_parquet(rows, kind=None):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    if kind is not None:
        columns["topics"] = pa.array(columns["topics"], kind)
    pq.write_table(pa.table(columns), "rows.parquet")
    return "rows.parquet"


def with_topics(spell):
    return [{"topics": spell(row["topics"]), "label": row["label"]} for row in ROWS]


def with_tags_in(key):
    Path("c.yaml").write_text(f"input: {{{key}: {{topics: tags}}}}")
    return "--config", "c.yaml"


TAGS = {
    "JSON list": lambda: write_json(with_topics(list)),
    "JSON map": lambda: write_json(with_topics(Counter)),
    "CSV JSON": lambda: write_csv(with_topics(json.dumps)),
    "CSV pandas": lambda: write_csv(with_topics(repr)),
    "CSV commas": lambda: write_csv(with_topics(", ".join)),
    "CSV spaces": lambda: write_csv(with_topics(" ".join)),
    "Parquet list": lambda: write_parquet(with_topics(list)),
    "Parquet map": lambda: write_parquet(with_topics(Counter), pa.map_(pa.string(), pa.int8())),
    "Parquet struct": lambda: write_parquet(with_topics(Counter)),
}


@pytest.fixture
def evaluate(levbag):
    def run(source, *flags):
        status, out, said = levbag("evaluate", source, "--json", *READER, *flags)
        assert status == 0, said
        summary = json.loads(out)
        assert summary["rejected"] == 0, said
        return summary

    return run


@pytest.fixture
def init(levbag):
    def run(source):
        status, _, said = levbag("init", source, "--out", "c.yaml")
        assert status == 0, said
        return load_config(Path("c.yaml")).input

    return run


def test_free_text_is_recognised_alike_in_every_format(evaluate):
    rows = [{"body": "Ok", "label": "billing"}, *only(ROWS, "body")]
    summaries = [evaluate(write(rows)) for write in (write_csv, write_json, write_parquet)]
    assert len({summary["log_loss"] for summary in summaries}) == 1
    assert summaries[0]["accuracy"] > 0.8
    assert all("'body' is taken for free text" in one["notes"][-1] for one in summaries)


def test_a_table_whose_text_starts_with_a_number_is_text_too(evaluate):
    rows = [{"body": "645", "label": "billing"}, *only(ROWS, "body")]
    assert evaluate(write_csv(rows))["accuracy"] > 0.8


@pytest.mark.parametrize("key", ["types", "features"])
def test_tags_are_the_same_in_every_format_and_spelling(evaluate, key):
    summaries = [evaluate(write(), *with_tags_in(key)) for write in TAGS.values()]
    assert len({summary["log_loss"] for summary in summaries}) == 1
    assert summaries[0]["accuracy"] > 0.85


def test_a_bad_cell_is_rejected_by_line_and_field(levbag, init):
    rows = with_topics(json.dumps)
    rows[4]["topics"] = '["a", '
    assert init(write_csv(rows)).types == {"topics": "tags"}
    _, _, said = levbag("evaluate", "rows.csv", *READER, "--config", "c.yaml")
    assert "line 6: field 'topics' holds tags, but" in said


def test_the_records_of_a_table_and_its_served_features_keep_both(evaluate):
    source = write_parquet(ROWS)
    with open_source(source) as rows:
        record = json.loads(next(iter(rows.records())).value)
    assert record["features"] == {name: ROWS[0][name] for name in ("body", "topics")}
    evaluate(source, *with_tags_in("types"), "--features-out", "out.csv")
    with Path("out.csv").open() as file:
        first = next(csv.DictReader(file))
    assert (first["body"], json.loads(first["topics"])) == (ROWS[0]["body"], ROWS[0]["topics"])


@pytest.mark.parametrize("form", ["JSON list", "CSV JSON", "CSV commas", "Parquet list"])
def test_init_declares_tags(init, form):
    assert init(TAGS[form]()).types == {"topics": "tags"}


def test_init_tells_nested_tags_from_nested_features(init, evaluate):
    rows = [
        {
            "body": row["body"],
            "user": {"visits": {f"site{n % 40}.com": 1 + n % 3, "home": 1}, "age": 20.5 + n % 9},
            "route": [f"from{n % 3}", f"to{n % 5}"],
            "readings": [n / 7, n / 3][: 1 + n % 2],
            "label": row["label"],
        }
        for n, row in enumerate(ROWS)
    ]
    types = init(write_json(rows)).types
    assert (types.pop("body"), types.pop("user.visits")) == ("text", "tags")
    assert types.keys() == {"user.age", "route.0", "route.1", "readings.0", "readings.1"}
    assert evaluate("rows.jsonl", "--config", "c.yaml")["accuracy"] > 0.8


def test_init_leaves_a_few_long_values_and_places_as_categories(init):
    rows = [
        {"why": ROWS[n % 9]["body"], "place": f"Town{n % 8}, State{n % 7}", "label": n % 2}
        for n in range(300)
    ]
    assert init(write_csv(rows)).types == {"why": "category", "place": "category"}


def test_the_report_shows_the_telling_words_as_text(levbag):
    marked = [row | {"topics": ["<b>"] * (row["label"] == "outage")} for row in ROWS]
    Path("c.yaml").write_text("input: {types: {topics: tags}}\nmodel: {experts: [trees, network]}")
    status, _, said = levbag("report", write_json(marked), "--config", "c.yaml", "--out", "r.html")
    assert status == 0, said
    page = Path("r.html").read_text()
    assert {"refund", "crashed", "&lt;b&gt;", "text", "tags"} <= set(re.findall(r">([^<]+)<", page))
    assert "Text and tags have no rank" in page
    assert ("Expect some gap with text" in page) == ("No sign of overtraining" not in page)


def test_compare_says_once_that_other_learners_cannot_read_text(levbag):
    learners = [f"--learner={name}" for name in ("levbag", "online-bagging", "hoeffding-tree")]
    status, _, said = levbag("compare", write_csv(only(ROWS, "body")), *learners)
    assert (status, said.count("'body' holds text, which this model can't split")) == (0, 1)
    assert "rows.csv, with online-bagging: Feature 'body' holds text" in said
