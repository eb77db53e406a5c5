"""Files that can be read, but whose figures would mislead without a note or a warning."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

FORMATS = ["csv", "jsonl", "arff", "parquet"]
SMALL = ("--learner", "hoeffding-tree")


def payments(count=300):
    random = np.random.default_rng(0)
    amounts = random.uniform(0, 100, count).round(2).tolist()
    countries = random.choice(["Kenya", "Japan"], count).tolist()
    return [
        {"id": n, "amount": x, "country": country, "label": "fraud" if x > 60 else "ok"}
        for n, (x, country) in enumerate(zip(amounts, countries, strict=True))
    ]


def with_first(rows, **columns):
    """The rows with more columns, before their own."""
    return [{name: cells[n] for name, cells in columns.items()} | row for n, row in enumerate(rows)]


@pytest.fixture
def save(tmp_path):
    def save(rows, format="csv"):
        path = tmp_path / f"rows.{format}"
        if format == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
            return path
        with path.open("w", newline="", encoding="utf-8") as file:
            if format == "jsonl":
                file.writelines(json.dumps(row) + "\n" for row in rows)
                return path
            if format == "csv":
                file.write(",".join(rows[0]) + "\n")
            else:
                kinds = {k: "string" if type(v) is str else "numeric" for k, v in rows[0].items()}
                file.writelines(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
                file.write("@data\n")
            csv.writer(file).writerows(row.values() for row in rows)
        return path

    return save


@pytest.fixture
def evaluate(levbag):
    """The summary, once it is checked that its notes are those on stderr."""

    def evaluate(*arguments):
        status, out, err = levbag("evaluate", *arguments, *SMALL, "--json")
        assert status == 0, err
        summary = json.loads(out)
        said = [line for line in err.splitlines() if line.startswith(("Note: ", "Warning: "))]
        assert sorted(summary["notes"]) == sorted(line.split(": ", 1)[1][:-1] for line in said)
        return summary | {"notes": "\n".join(summary["notes"])}

    return evaluate


@pytest.fixture
def config(tmp_path):
    def config(**sections):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(sections))
        return "--config", "config.yaml"

    return config


@pytest.mark.parametrize("format", FORMATS)
def test_a_sound_file_gets_no_note(evaluate, save, format):
    assert evaluate(save(payments(), format))["notes"] == ""


@pytest.mark.parametrize("format", FORMATS)
def test_a_guessed_label_is_noted_and_one_class_is_a_warning(evaluate, save, format):
    rows = payments()
    for row in rows:
        row.update(verdict=row.pop("label"), remarks="checked")
    summary = evaluate(save(rows, format))
    assert summary["label"] == "remarks"
    assert "the label is taken to be 'remarks'" in summary["notes"]
    assert "only one class" in summary["notes"]
    assert "the label" not in evaluate(save(rows, format), "--label", "verdict")["notes"]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_column_called_class_that_is_not_the_last_is_noted(evaluate, save, format):
    rows = [{"class": row["country"], "x": row["amount"], "y": row["label"]} for row in payments()]
    assert "the label is taken to be 'class'" in evaluate(save(rows, format))["notes"]


@pytest.mark.parametrize(("relation", "label"), [("'pay: -C 1'", "fraud"), ("pay", "web")])
def test_an_arff_file_may_mark_its_first_attribute_as_the_label(
    evaluate, tmp_path, relation, label
):
    header = f"@relation {relation}\n@attribute fraud {{0,1}}\n@attribute web {{0,1}}\n@data\n"
    (tmp_path / "rows.arff").write_text(header + "0,1\n1,0\n" * 20)
    summary = evaluate("rows.arff")
    assert summary["label"] == label
    assert f"the label is taken to be '{label}'" in summary["notes"]


@pytest.mark.parametrize("format", FORMATS)
def test_rows_sorted_by_class_get_a_warning(evaluate, save, format):
    rows = sorted(payments(), key=lambda row: row["label"])
    assert "sorted by class" in evaluate(save(rows, format))["notes"]


def test_sorted_rows_are_no_fault_if_their_times_give_the_order(evaluate, levbag, save):
    rows = with_first(payments(), time=range(1_700_000_000, 1_700_300_000, 1000))
    path = save(sorted(rows, key=lambda row: row["label"]))
    assert "sorted by class" not in evaluate(path, "--time", "time")["notes"]
    assert "sorted by class" not in levbag("init", path, "--out", "new.yaml")[2]


@pytest.mark.parametrize("format", FORMATS)
def test_repeated_ids_get_a_warning(evaluate, save, format):
    assert "ids repeat: about 50%" in evaluate(save(payments() * 2, format))["notes"]


@pytest.mark.parametrize("id_path", ["id", "$key.id"])
def test_updates_in_a_change_log_get_a_warning(evaluate, save, config, id_path):
    changes = [{"op": op, "after": row} for row in payments() for op in "cuu"]
    lent = config(input={"envelope": "debezium", "id": id_path})
    assert "ids repeat: about 67%" in evaluate(save(changes, "jsonl"), *lent)["notes"]


@pytest.mark.parametrize("sections", [{}, {"late_labels": {"inline": True}}])
def test_an_event_that_comes_again_with_its_label_is_no_repeat(evaluate, save, config, sections):
    rows = [each for row in payments() for each in (row | {"label": None}, row)]
    assert "repeat" not in evaluate(save(rows), *config(model={}, **sections))["notes"]


@pytest.mark.parametrize(
    ("input", "flags"),
    [({"label": "label"}, []), ({}, []), ({}, ["--label", "label"])],
    ids=["config", "default", "flag"],
)
def test_an_inline_label_may_first_come_after_the_sample(evaluate, save, config, input, flags):
    rows = payments(1200)
    labels = [{"id": row["id"], "label": row.pop("label")} for row in rows[:]]
    path = save(with_first(rows, **{"class": "ab" * 600}) + labels, "jsonl")
    summary = evaluate(path, *config(input=input, late_labels={"inline": True}), *flags)
    assert (summary["label"], summary["learned"]) == ("label", 1200)
    assert set(summary["recall"]) == {"ok", "fraud"}


def test_a_table_of_inline_labels_is_not_given_another_label(levbag, save, config):
    rows = [{key: row[key] for key in ("id", "amount", "country")} for row in payments()]
    lent = config(input={"label": "label"}, late_labels={"inline": True})
    status, _, err = levbag("evaluate", save(rows), *lent, *SMALL)
    assert status == 2
    assert "no column is called 'label'" in err


@pytest.mark.parametrize("format", FORMATS)
def test_integer_codes_are_noted_and_init_types_them(evaluate, levbag, save, tmp_path, format):
    random = np.random.default_rng(1)
    shares = random.lognormal(0, 1.5, 60)
    rows = with_first(
        payments(2000),
        customer_id=random.integers(0, 200, 2000).tolist(),
        app=random.choice(60, 2000, p=shares / shares.sum()).tolist(),
        age=random.normal(45, 10, 2000).astype(int).tolist(),
    )
    path = save(rows, format)
    assert "in 'customer_id' and 'app' are read as quantities" in evaluate(path)["notes"]
    levbag("init", path, "--out", "new.yaml")
    types = yaml.safe_load((tmp_path / "new.yaml").read_text())["input"]["types"]
    assert [types[name] for name in ("customer_id", "app", "age")] == ["category"] * 2 + ["number"]
    assert evaluate(path, "--config", "new.yaml")["notes"] == ""


def test_a_code_that_is_declared_a_number_gets_no_note(evaluate, save, config):
    path = save(with_first(payments(), shop_id=[n * 7 % 30 for n in range(300)]))
    assert "'shop_id'" in evaluate(path)["notes"]
    assert evaluate(path, *config(input={"types": {"shop_id": "number"}}))["notes"] == ""


@pytest.mark.parametrize(("weight", "is_warned"), [(1 / 300, True), (2, False), (5000, True)])
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_weights_far_from_one_get_a_warning(evaluate, save, format, weight, is_warned):
    path = save(with_first(payments(), w=[weight] * 300), format)
    assert ("the mean weight is" in evaluate(path, "--weight", "w")["notes"]) == is_warned


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_two_spellings_of_a_label_or_a_category_get_a_warning(evaluate, save, format):
    rows = payments()
    rows[5].update(label="fraud.", country="KENYA")
    notes = evaluate(save(rows, format))["notes"]
    assert "'fraud.' count as two classes" in notes
    assert "'KENYA', which count as two categories" in notes


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_lists_of_tags_are_noted_until_they_are_declared(evaluate, save, config, format):
    random = np.random.default_rng(2)
    lists = [random.choice(list("abcdefgh"), n % 3 + 1).tolist() for n in range(300)]
    cells = lists if format == "jsonl" else list(map(json.dumps, lists))
    path = save(with_first(payments(), items=cells), format)
    assert "lists of tags in 'items'" in evaluate(path)["notes"]
    assert "lists of" not in evaluate(path, *config(input={"types": {"items": "tags"}}))["notes"]


@pytest.mark.parametrize(
    "command",
    [
        ["init", "--out", "new.yaml"],
        ["compare", *SMALL],
        ["tune", *SMALL, "--trials", 1],
        ["report", *SMALL],
    ],
    ids=lambda command: command[0],
)
def test_every_command_says_it_once(levbag, save, command):
    rows = sorted(with_first(payments(), w=[0.001] * 300) * 2, key=lambda row: row["label"])
    path = save([{"y" if key == "label" else key: x for key, x in row.items()} for row in rows])
    status, _, err = levbag(*command, path, "--weight", "w")
    assert status == 0
    repeats = "repeat an id" if command[0] == "init" else "ids repeat"
    for finding in ("taken to be 'y'", "sorted by class", "mean weight is 0.001", repeats):
        assert err.count(finding) == 1


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_spellings_that_the_model_matches_get_no_warning(evaluate, save, config, format):
    rows = with_first(payments(), web=["true", "false"] * 100 + ["1", "0"] * 50)
    for n, row in enumerate(rows):
        is_fraud = row["label"] == "fraud"
        row["label"] = is_fraud if n > 100 else int(is_fraud)
        row["country"] = ["P\u00e9rou", "Pe\u0301rou", "Japon"][n % 3]
    path = save(rows, format)
    assert "count as two" not in evaluate(path, *config(input={"envelope": "connect"}))["notes"]
    plain = evaluate(path)["notes"]
    assert "count as two classes" in plain
    assert "'country'" not in plain


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(("marker", "cells"), [("__deleted", ["true", "false"]), ("__op", "dc")])
def test_a_table_of_changes_is_read_as_the_service_reads_it(
    evaluate, save, config, format, marker, cells
):
    rows = payments()
    for n, row in enumerate(rows):
        row |= {"churn": row.pop("label"), marker: cells[n % 3 > 0]}
    connect = config(input={"envelope": "connect"})
    found = evaluate(save(rows, format), *connect)
    assert "'churn'" in found["notes"]
    assert (found["events"], found["rejected"]) == (200, 0)
    assert marker not in found["notes"]
    assert "marks deleted rows" in evaluate(save(rows, format), "--label", "churn")["notes"]


def test_an_unavailable_value_in_a_table_of_changes_is_missing(evaluate, save, config):
    rows = payments()
    for row in rows[::3]:
        row["country"] = "__debezium_unavailable_value"
    assert "placeholder" in evaluate(save(rows))["notes"]
    assert (
        "placeholder" not in evaluate(save(rows), *config(input={"envelope": "connect"}))["notes"]
    )
