import base64
import csv
import json
import random
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

GOLDEN = Path(__file__).parent.parent / "golden/sets/0.1/snapshots"
NEED_ROWS = {"learning-curve", "overtraining-check", "inputs-by-class", "correlations"}
SECTIONS = NEED_ROWS | {
    "confusion-matrix",
    "roc-and-precision-recall",
    "output-distribution",
    "calibration",
    "experts",
    "ranking-of-variables",
    "the-model",
}


class Page(HTMLParser):
    """The texts under each section's id, or under "head", and what a browser would act on."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.tags, self.attributes, self.empty = {"head": []}, set(), [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        if tag == "section":
            attrs = dict(attrs)
            self.texts[attrs["id"]] = []
            self.empty |= {attrs["id"]} if attrs["class"] == "empty" else set()

    def handle_data(self, data):
        if data.strip():
            next(reversed(self.texts.values())).append(data.strip())

    def after(self, text, section="head"):
        return self.texts[section][self.texts[section].index(text) + 1]


def write(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def write_shifted(path, labels=("low", "high"), seed=1):
    draw = random.Random(seed)
    truths = [draw.random() < 0.3 for _ in range(600)]
    rows = [[draw.gauss(4 * truth, 1), draw.random(), labels[truth]] for truth in truths]
    write(path, ["signal", "noise", "label"], rows)


def test_the_page_has_every_section_and_the_figures_of_evaluate(levbag, tmp_path):
    write_shifted(tmp_path / "rows.csv")
    arguments = ["rows.csv", "--members", 3, "--delay", 5, "--set", "positive_class=low"]
    assert levbag("report", *arguments)[:2] == (0, "")
    page = Page(tmp_path / "report.html")
    figures = json.loads(levbag("evaluate", *arguments, "--json")[1])
    assert (page.texts.keys() - {"head"}, page.empty) == (SECTIONS, set())
    assert page.after("Accuracy") == f"{figures['accuracy']:.2%}"
    assert page.after("Log loss") == f"{figures['log_loss']:.4f}"
    assert page.after("Average precision") == f"{figures['average_precision']:.4f}"
    assert any(text.startswith("6 rows came before the first label") for text in page.texts["head"])
    assert "Probability of low" in page.texts["output-distribution"]
    assert page.texts["ranking-of-variables"][2] == "signal"


@pytest.mark.parametrize("experts", ["all", "[network]"])
def test_the_page_and_evaluate_show_the_same_weights(levbag, tmp_path, experts):
    write_shifted(tmp_path / "rows.csv")
    arguments = ["rows.csv", "--members", 3, "--delay", 5, "--set", f"experts={experts}"]
    weights = json.loads(levbag("evaluate", *arguments, "--json")[1])["experts"]
    shown = {name: f"{weight:.2f}" for name, weight in weights.items()}
    printed = levbag("evaluate", *arguments, "--save", "m.levbag")[1]
    assert f"experts' weights   {', '.join(map(' '.join, shown.items()))}\n" in printed
    unranked = set() if "trees" in weights else {"ranking-of-variables"}
    for subject, suffix, empty in (
        (arguments, " at the end", set()),
        (["m.levbag"], "", NEED_ROWS),
    ):
        assert levbag("report", *subject)[0] == 0
        page = Page(tmp_path / "report.html")
        assert {name: page.after(name, "experts").removesuffix(suffix) for name in shown} == shown
        assert page.empty == empty | unranked


def test_names_stay_text_and_the_page_loads_nothing(levbag, tmp_path):
    features = [
        "<script>x()</script>",
        "$\\x$",
        "_温度",
        'a" onload="x',
        "é" * 300 + "end",
        "\u202eb",
    ]
    classes = ["</table><svg>", "$y^$", "_hidden", "詐欺", *(f"{'c' * 99}{n}" for n in range(20))]
    draw = random.Random(1)
    rows = [
        [n % 24 + 0.5, draw.choice(["", 1, 2]), *draw.choices(["<b>", "{{ 1 }}"], k=4), n % 3, name]
        for n in range(240)
        for name in [classes[n % 24]]
    ]
    write(tmp_path / "<i>&.csv", [*features, "w", "label"], rows)
    assert levbag("report", "<i>&.csv", "--weight", "w", "--members", 1)[0] == 0
    page = Page(tmp_path / "report.html")
    assert {*features[:4], "\\u202eb", "<b>", "{{ 1 }}"} <= set(page.texts["inputs-by-class"])
    assert {*classes[:4], "(other classes)"} <= set(page.texts["confusion-matrix"])
    assert ("title", features[4]) in page.attributes
    assert "<i>&.csv" in page.texts["head"]
    assert not page.tags & {"script", "svg", "link", "iframe"}
    assert not any(name.startswith("on") for name, _ in page.attributes)
    assert all(value[0] == "#" for name, value in page.attributes if name == "href")
    pictures = [value for name, value in page.attributes if name == "src"]
    assert len(pictures) > 10
    for picture in pictures:
        svg = base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(svg).tag.endswith("svg")
        assert not re.search(rb'href="[^#]|url\([^#]', svg)


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("x,label\n1.5,a\n", "inputs-by-class"),
        ("x,label\n,a\n,b\n,a\n", "calibration"),
        ("x,y,label\n1,3,a\n5e-324,3.0000000000000004,b\n0,3.000000000000001,a\n", "correlations"),
    ],
    ids=["one row", "no value", "close values"],
)
def test_a_tiny_file_gets_what_can_be_drawn_and_the_same_each_time(levbag, tmp_path, text, drawn):
    (tmp_path / "rows.csv").write_text(text)
    assert levbag("report", "rows.csv", "--header", "--members", 1)[0] == 0
    page = Page(tmp_path / "report.html")
    assert (drawn in page.empty, "overtraining-check" in page.empty) == (False, True)
    if drawn == "inputs-by-class":
        levbag("report", "rows.csv", "--header", "--members", 1, "--out", "again.html")
        assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


def test_a_stored_model_is_shown_alone_or_applied_without_learning(levbag, tmp_path):
    write_shifted(tmp_path / "rows.csv")
    saving = ["rows.csv", "--members", 3, "--save", "model.levbag", "--json"]
    accuracy = json.loads(levbag("evaluate", *saving)[1])["accuracy"]
    assert levbag("report", "model.levbag")[0] == 0
    page = Page(tmp_path / "report.html")
    assert (page.empty, page.after("Accuracy")) == (NEED_ROWS, f"{accuracy:.2%}")
    assert "give the report a source" in page.texts["correlations"][1]

    # A model that learned would soon get these right.
    write_shifted(tmp_path / "swapped.csv", labels=("HIGH", "new"), seed=2)
    status, _, err = levbag("report", "swapped.csv", "--snapshot", "model.levbag")
    page = Page(tmp_path / "report.html")
    assert (status, page.empty, "never learned 1 of the source's classes" in err) == (
        0,
        set(),
        True,
    )
    assert float(page.after("Accuracy").rstrip("%")) < 5
    assert "has learned 600 labels" in page.texts["the-model"][1]


def test_a_service_s_snapshot_is_found_by_its_id(levbag, tmp_path):
    stored = max(GOLDEN.rglob("*.levbag"))
    (tmp_path / "state/snapshots/m").mkdir(parents=True)
    shutil.copy(stored, tmp_path / "state/snapshots/m")
    config = "name: m\nkafka: {bootstrap.servers: '127.0.0.1:1'}\ntopics: {events: [e]}\n"
    (tmp_path / "levbag.yaml").write_text(config)
    assert levbag("report", stored.stem, "--config", "levbag.yaml")[0] == 0
    inspected = levbag("snapshot", "inspect", stored.stem, "--config", "levbag.yaml", "--json")
    about, page = json.loads(inspected[1]), Page(tmp_path / "report.html")
    assert page.after("Accuracy") == f"{about['quality']['accuracy']:.2%}"
    assert {*about["features"], *about["classes"]} <= set(page.texts["the-model"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a SOURCE"),
        (["rows.csv", "--out", "rows.csv"], "would overwrite the input"),
        (["rows.csv", "--out", "absent/report.html"], "Cannot write"),
        (["rows.csv", "--out", "."], "is a folder"),
        (["--snapshot", "rows.csv"], "no saved model"),
        (["absent.levbag"], "Cannot read the snapshot"),
        (["model.levbag", "--members", 3], "drop --members"),
        (["20260101T000000Z-0123abcd-7"], "give the service's --config"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(levbag, tmp_path, arguments, message):
    (tmp_path / "rows.csv").write_text("x,label\n1,a\n")
    status, _, err = levbag("report", *arguments)
    assert (status, message in err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x,label\n1,a\n"]


def test_the_extra_is_named_when_it_is_absent(levbag, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    status, _, err = levbag("report", "SEA(50)")
    assert (status, 'pip install ".[analysis]"' in err) == (2, True)
