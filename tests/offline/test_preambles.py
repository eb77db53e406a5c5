import json

import pytest

from levbag.offline.source import open_source

TABLE = "a,b,c,y\n" + "".join(f"{n},{n / 2},t{n % 2},k{n % 2}\n" for n in range(30))


def read(path, text):
    path.write_text(text)
    with open_source(str(path)) as source:
        return source, [record.value for record in source.records()]


def test_a_spreadsheets_notes_above_the_header_are_passed_over(tmp_path):
    notes = "Report,Churn,,\nExported,2024-01-01,,\n,,,\n"
    assert read(tmp_path / "a.csv", notes + TABLE)[1] == read(tmp_path / "b.csv", TABLE)[1]


def test_json_takes_an_id_in_capitals_and_says_which_label_it_guessed(tmp_path):
    rows = (json.dumps({"ID": n, "x": n / 2, "churn": n % 2}) for n in range(30))
    source, _ = read(tmp_path / "a.jsonl", "\n".join(rows))
    assert (source.input.id, source.input.label) == ("ID", "churn")
    assert source.notes == ["the label is taken to be 'churn'; if not, give --label"]


@pytest.mark.parametrize("units", [",,kg", "-,,[kg]", ",,-"])
def test_a_row_of_units_may_have_one_or_none(tmp_path, units):
    rows = "".join(f"k{n % 2},t{n % 3},{n}\n" for n in range(30))
    source, records = read(tmp_path / "a.csv", f"label,c,mass\n{units}\n{rows}")
    assert records == read(tmp_path / "b.csv", f"label,c,mass\n{rows}")[1]
    assert not source.rejections.count
