import math
from types import SimpleNamespace

import pytest

from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.roles import ColumnFlags
from levbag.offline.source import open_source


@pytest.fixture
def join(tmp_path, monkeypatch):
    """Save the files given by keyword, and read all of a source."""
    monkeypatch.chdir(tmp_path)

    def join(name, config=None, flags=None, limit=None, seed=1, **files):
        for file, text in files.items():
            (tmp_path / file).write_text(text)
        config = InputConfig.model_validate(config or {})
        with open_source(name, config, flags, limit=limit, seed=seed) as source:
            decode = Decoder(source.input).decode
            events = [decode(record.value, record.key) for record in source.records()]
        labels = "".join(event.label for event in events)
        return SimpleNamespace(source=source, events=events, labels=labels)

    return join


def rows(column, label, count):
    return f"{column},label\n" + "".join(f"{n}.5,{label}\n" for n in range(count))


def test_files_are_joined_along_the_sigmoid_with_each_row_once_and_in_order(join):
    files = {"a": rows("x", "a", 3000), "b": rows("y", "b", 3000)}
    read = join("JOIN(a, b, 2000, 1000)", **files)
    for at in (1000, 1750, 2000, 2250, 3000):
        chance = 1 / (1 + math.exp(-4 * (at - 2000) / 1000))
        share = read.labels[at - 150 : at + 150].count("b") / 300
        assert share == pytest.approx(chance, abs=0.08)
    for label, column in ("ax", "by"):
        own = [event.features for event in read.events if event.label == label]
        assert own == [{column: n + 0.5} for n in range(3000)]
    assert len({event.id for event in read.events}) == 6000
    assert read.source.input.features == {"x": "number", "y": "number"}
    assert read.labels != join("JOIN(a, b, 2000, 1000)", seed=2).labels


def test_a_part_that_runs_out_gives_way_to_the_other(join):
    files = {name: rows("x", name, 4) for name in "abc"}
    assert join("JOIN(a,b,100,1)", **files).labels == "aaaabbbb"
    assert join("JOIN(JOIN(a,b,3.5,0.01),c,5.5,0.01)").labels == "aaaabbccccbb"


def test_parts_of_any_format_share_features_of_one_name_and_kind(join):
    read = join(
        "JOIN(JOIN(a,b,0.5,0.01),c,1.5,0.01)",
        a="x,zip,class\n1.5,90210.5,a\n",
        b="@relation r\n@attribute x real\n@attribute zip {N1}\n@attribute y {b}\n@data\n2,N1,b\n",
        c='{"x": 3.5, "user": {"age": 7}, "target": "c"}\n',
    )
    assert [event.features for event in read.events] == [
        {"x": 1.5, "zip": 90210.5},
        {"x": 2.0, "zipb": "N1"},
        {"x": 3.5, "user.age": 7},
    ]
    assert read.labels == "abc"


def test_flags_and_config_concern_the_files_and_not_a_generator(join):
    read = join(
        "JOIN(a,SEA(50),0.5,0.01)",
        config={"label": "y", "id": "$key", "envelope": "debezium"},
        flags=ColumnFlags(weight="w", ignore=["note"]),
        limit=2,
        a="y,w,note,x\nyes,3,hello,1.5\n",
    )
    own, generated = read.events
    assert (own.id, own.features, own.label, own.weight) == ("a:1", {"x": 1.5}, "yes", 3)
    assert (generated.id, list(generated.features)) == ("b:1", ["f1", "f2", "f3"])


def test_a_bad_row_is_reported_with_its_own_file_and_line(join):
    read = join("JOIN(a,b,2,1)", a=rows("x", "a", 3), b=rows("x", "b", 30) + "1,2,3\n")
    assert len(read.events) == 33
    [problem] = read.source.rejections.describe()
    assert problem.startswith("line 32: b: ")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("JOIN(a,absent,1,1)", "absent"),
        ("JOIN(a,header,1,1)", "header: no valid row"),
        ("JOIN(a,SEE(50),1,1)", "not a known generator"),
        ("JOIN(a,a,1)", "two sources, a position and a width"),
        ("JOIN(a,,1,1)", "two sources, a position and a width"),
        ("JOIN(a,a,1,0)", "width above 0"),
        ("JOIN(-,-,1,1)", "only once"),
        ("JOIN(" * 200 + "a" + ",a,1,1)" * 200, "two sources"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_join_is_refused(join, name, message):
    with pytest.raises(BadUsage, match=message):
        join(name, a=rows("x", "a", 3), header="x,label\n")
