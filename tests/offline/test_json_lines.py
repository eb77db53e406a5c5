import json

import pytest

from levbag.errors import BadUsage


def test_an_event_with_an_id_is_sent_as_it_is(read):
    line = b'{"id": "p-1", "features": {"x": 1.50}, "label": "ok"}'
    (record,) = read(line + b"\r\n").records
    assert (record.key, record.value) == (b"p-1", line)


def test_an_event_without_an_id_gets_its_row_number(read):
    file = read('{"x": 1, "label": "a"}\n\n{"id": null, "x": NaN, "label": "b"}\n')
    assert (file.ids, file.features) == ([1, 2], [{"x": 1}, {"x": None}])


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ('{"Class": "a", "x": 1}', "a"),
        ('{"x": 1, "churn": "a", "id": 4}', "a"),
        ('{"features": {"x": 1}, "source": "web"}', None),
    ],
)
def test_the_label_has_a_usual_name_or_comes_last(read, line, label):
    file = read(line)
    assert (file.features, file.labels) == ([{"x": 1}], [label])


def test_a_last_field_that_is_a_quantity_is_no_label(read):
    file = read("".join(f'{{"x": 1, "amount": {n}.5}}\n' for n in range(50)))
    assert set(file.labels) == {None}


def test_flags_take_dotted_paths(read):
    line = '{"meta": {"ref": 7, "y": "a", "w": 2}, "features": {"x": 1, "email": "e"}}'
    (event,) = read(line, label="meta.y", id="meta.ref", weight="meta.w", ignore=["email"]).events
    assert (event.id, event.label, event.weight, event.features) == (7, "a", 2, {"x": 1})


def test_a_flag_that_names_no_field_is_refused(read):
    with pytest.raises(BadUsage, match="did you mean 'churn'"):
        read('{"x": 1, "churn": "a"}', label="chrun")


def test_bad_lines_are_reported_even_at_the_top(read):
    file = read('oops\n{"x": 1, "label": "a"}\n[1]\n')
    assert file.ids == [2]
    assert [problem[:36] for problem in file.problems] == [
        "line 1: the record is not JSON (JSON",
        "line 3: the record is not a JSON obj",
    ]


ROWS = [{"id": n, "x": n / 2, "note": "a ]}, [", "label": "ab"[n % 2]} for n in range(3000)]
LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)
SAVED_AS = {
    "an array on one line": json.dumps(ROWS),
    "an indented array": json.dumps(ROWS, indent=2),
    "an array with a row on each line": "[" + LINES.replace("\n", ",\n") + "]",
    "indented objects": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "UTF-16 and CRLF": LINES.replace("\n", "\r\n").encode("utf-16"),
    "a byte order mark": LINES.encode("utf-8-sig"),
    "blank lines and tombstones": LINES.replace("\n", "\n \nnull\n"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_each_way_of_saving_gives_the_same_events(read, content):
    file = read(content)
    assert (file.objects, file.problems) == (ROWS, [])


def test_an_item_that_is_no_object_is_reported_by_its_line(read):
    file = read('\n[\n {"x": 1,\n  "label": "a"},\n 7,\n {"x": NaN, "label": "b"}\n]')
    assert (file.labels, file.problems) == (
        ["a", "b"],
        ["line 5: the record is not a JSON object: send one object per record"],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"x": 1},\n{"x" 2}]', "line 3: the JSON is broken"),
        ('[{"x": 1},\n{"x": 2},', "line 2: the JSON array is not closed"),
        ('[{"x":' + "[" * 100_000, "nested deeper than the limit"),
        ('{"data": [{"x": 1}, {"x": 2}]}', "rows seem to be in 'data'"),
    ],
    ids=["broken", "cut short", "deep", "in an object"],
)
def test_a_document_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(BadUsage, match=cause):
        read(content)
