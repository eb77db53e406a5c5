import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from levbag.errors import BadUsage
from levbag.offline.readers.table import BadRow
from levbag.offline.rejections import Rejections
from levbag.offline.roles import ColumnFlags
from levbag.offline.source import open_source
from levbag_core.generators import open_stream


def test_a_generator_keeps_its_exact_numbers():
    stream = open_stream("SEA(50)", seed=3)
    rows, labels = next(stream.batches())
    with open_source("SEA(50)", limit=20, seed=3) as source:
        events = [json.loads(record.value) for record in source.records()]
    assert [list(event["features"].values()) for event in events] == rows[:20].tolist()
    assert [event["label"] for event in events] == [stream.classes[n] for n in labels[:20]]


def test_a_file_is_read_as_it_is_needed(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("x,label\n" + "1.5,a\n" * 100_000)
    with open_source(str(path)) as source:
        assert source.progress() < 0.2
        assert sum(1 for _ in source.records()) == 100_000
        assert source.progress() == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.csv", "no such file"), (".", "Is a directory"), ("SEE(1)", "not a known generator")],
)
def test_a_source_that_is_not_there_is_refused(name, cause):
    with pytest.raises(BadUsage, match=cause), open_source(name):
        pass


def test_a_flood_of_rejections_stays_short():
    rejections = Rejections()
    for line in range(1, 1001):
        rejections.add(BadRow(line, "same" if line <= 900 else f"odd {line}"))
    report = list(rejections.describe())
    assert report[0] == "lines 1, 2, 3, 4, 5 and 895 more: same"
    assert report[-1] == "and 93 more, with other problems"


PIECES = [
    *",;\t \"'\n\n{}[]%?$()\\é",
    "Total",
    "1",
    "2,5",
    "a",
    "b",
    "label",
    '{"a":',
    "@attribute a ",
    "real",
]


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(["", "x,y\n", "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n"]),
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
)
def test_any_text_gives_records_or_one_message(tmp_path, start, text):
    path = tmp_path / "rows"
    path.write_text(start + text, encoding="utf-8")
    try:
        with open_source(str(path)) as source:
            accounted_for = len(list(source.records())) + source.rejections.count
        outcome = accounted_for == source.rows_read > 0
    except BadUsage as error:
        outcome = str(error).startswith(str(path))
    assert outcome


@pytest.mark.parametrize(
    ("name", "flags", "rows", "numbers", "categories", "classes"),
    [
        ("adult.data.gz", {}, 32_561, 6, 8, {"<=50K", ">50K"}),
        (
            "atlas-higgs-10k.csv.gz",
            {"id": "EventId", "weight": "Weight"},
            10_000,
            30,
            0,
            {"s", "b"},
        ),
        ("bank-additional-full.csv.gz", {"ignore": ["duration"]}, 41_188, 9, 10, {"yes", "no"}),
        ("electricity.arff.gz", {}, 45_312, 7, 1, {"UP", "DOWN"}),
        ("mammography.csv.gz", {}, 11_183, 6, 0, {"-1", "1"}),
        ("telco-churn.csv", {"id": "customerID"}, 7043, 4, 15, {"Yes", "No"}),
        ("arff/sparse-australian.arff.gz", {"label": "Y"}, 85, 14, 0, {"-1", "1"}),
        ("arff/titanic.arff.gz", {"label": "survived"}, 1309, 6, 7, {"0", "1"}),
    ],
)
def test_public_files_are_read_whole(data_dir, name, flags, rows, numbers, categories, classes):
    with open_source(str(data_dir / name), flags=ColumnFlags(**flags)) as source:
        labels = [json.loads(record.value)["label"] for record in source.records()]
    types = list(source.input.features.values())
    assert (len(labels), set(labels)) == (rows, classes)
    assert (types.count("number"), types.count("category")) == (numbers, categories)
