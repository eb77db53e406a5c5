import gzip

import pytest

from levbag.errors import BadUsage
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.table import SAMPLE_ROWS

CLEAN = "amount,city,label\n1200.5,Zürich,yes\n-3.25,Oslo,no\n7,Oslo,yes\n0.5,Zürich,no\n"
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")

SAVED_AS = {
    "as it is": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "joined files with marks": CLEAN.replace("7,", f"\ufeff{HEADER}\n7,").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas, grouped": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "single quotes": CLEAN.replace(",yes", ",'yes'").replace(",no", ",'no'"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Payments\n\n" + CLEAN,
    "padded title": "Payments,,\n,,\n" + CLEAN,
    "comment": "# exported, as is\n" + CLEAN,
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("-3.25", "-$3.25"),
    "euros": SEMICOLONS.replace(".", ",").replace("1200,5", "1.200,50\xa0€"),
    "percentages": CLEAN.replace("\n0.5", "\n50%").replace("\n7", "\n700 %"),
    "brackets": CLEAN.replace("-3.25", "($3.25)"),
    "trailing minus": CLEAN.replace("-3.25", "3.25-"),
    "units below the header": CLEAN.replace("label\n", "label\nEUR,,\n"),
    "repeated header": CLEAN.replace("7,", HEADER + "\n7,"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_each_way_of_saving_gives_the_same_events(read, content):
    file = read(content)
    assert file.objects == [
        {"id": 1, "features": {"amount": 1200.5, "city": "Zürich"}, "label": "yes"},
        {"id": 2, "features": {"amount": -3.25, "city": "Oslo"}, "label": "no"},
        {"id": 3, "features": {"amount": 7, "city": "Oslo"}, "label": "yes"},
        {"id": 4, "features": {"amount": 0.5, "city": "Zürich"}, "label": "no"},
    ]
    assert file.input.features == {"amount": "number", "city": "category"}
    assert file.problems == []


@pytest.mark.parametrize("body", [BODY, "red,yes\nblue,no\nred,no\nblue,yes\nred,yes\n"])
def test_without_a_header_the_first_row_is_data(read, body):
    file = read(body)
    assert len(file.events) == body.count("\n")
    assert "column1" in file.features[0]
    assert "no header" in file.notes


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("colour,answer\nred,yes\nblue,no\nred,no\nblue,yes\n", ["colour"]),
        ("0,1,2\n0.5,3,1\n0.25,4,0\n", ["0", "1"]),
        ("2023,2024,y\n5,6,a\n7,8,a\n5,9,b\n1,2,b\n", ["2023", "2024"]),
        ("%share,n,y\n0.5,1,a\n0.25,2,b\n", ["%share", "n"]),
        ("Sizes,,Answer\nw,h,y\n1,2,a\n3,4,b\n", ["w", "h"]),
        ("w,h,y\nkg,cm,\n1,2,a\n3,4,b\n", ["w", "h"]),
    ],
)
def test_unusual_headers_are_found(read, content, names):
    assert list(read(content).input.features) == names


def test_an_unnamed_first_column_is_the_id(read):
    file = read(",x,label\n7,0.5,a\n9,1.5,b\n")
    assert (file.ids, list(file.input.features)) == (["7", "9"], ["x"])


def test_digits_first_and_text_later_is_a_category(read):
    file = read("zip,label\n" + "".join(f"0{n},a\n" for n in range(500)) + "SW1,b\n")
    assert file.input.features == {"zip": "category"}
    assert file.features[7] == {"zip": "07"}
    assert "line 502 has 'SW1'" in file.notes


def test_a_word_among_many_fractions_leaves_a_number(read):
    file = read("x,label\n" + "".join(f"{n}.5,a\n" for n in range(50)) + "oops,b\n")
    assert file.input.features == {"x": "number"}
    assert file.features[-1] == {"x": "oops"}


@pytest.mark.parametrize("marker", ["", " ", "?", "NA", "N/A", "null", "NaN", "unknown"])
def test_a_missing_value_decides_no_type(read, marker):
    file = read(f"x,label\n{marker},a\n1,b\n2,a\n", {"missing": ["unknown"]})
    assert file.input.features == {"x": "number"}
    assert file.labels == ["a", "b", "a"]


def test_a_column_that_fills_only_after_the_sample_is_kept(read):
    file = read("x,late,label\n" + "1,,a\n" * SAMPLE_ROWS + "2,red,b\n")
    assert file.features[-1] == {"x": 2, "late": "red"}
    assert "late" not in file.input.declared


@pytest.mark.parametrize(
    ("content", "value", "role"),
    [('x,y\n"1,234",a\n5,b\n', 1234, "thousands"), ("x;y\n1,234;a\n5;b\n", 1.234, "decimal")],
)
def test_an_ambiguous_comma_is_never_read_silently(read, content, value, role):
    file = read(content)
    assert file.features[0] == {"x": value}
    assert f"'1,234', whose comma is taken for a {role} separator" in file.notes


@pytest.mark.parametrize(
    ("content", "flag", "hint", "features"),
    [
        ('x,y\n"1,234",a\n5,b\n', "--decimal ','", {"decimal": ","}, {"x": 1.234}),
        ("x;y\n1,234;a\n5;b\n", "--decimal '.'", {"decimal": "."}, {"x": 1234}),
        ("x;y\n1.234;a\n5;b\n", "--decimal ','", {"decimal": ","}, {"x": 1234}),
        ("400,500\n1.5,0\n2.5,1\n", "--header", {"header": True}, {"400": 1.5}),
        ("red,yes\nblue,no\n", "--no-header", {"header": False}, {"column1": "red"}),
        ("a;b,y\n1;2,u\n3;4,v\n", "--separator", {"separator": ","}, {"a;b": "1;2"}),
        ("x,y\nЯд,a\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, {"x": "Яд"}),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(read, content, flag, hint, features):
    assert f"give {flag}" in read(content).notes
    settled = read(content, hints=Hints(**hint))
    assert settled.features[0] == features
    assert flag not in settled.notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "rows_before", [0, 16_380, 40_000]
)  # the second ends a block in mid-letter
def test_the_first_accent_may_come_anywhere(read, encoding, rows_before):
    file = read(("xyz,label\n" + "1,a\n" * rows_before + "1,abcé\n1,€ß\n").encode(encoding))
    assert file.labels[-2:] == ["abcé", "€ß"]
    assert ("Windows-1252" in file.notes) == (encoding == "cp1252")


def test_a_late_byte_of_another_encoding_is_kept_and_noted(read):
    content = ("x,label\n" + "1,é\\\n" * 20_000).encode()
    assert read(content).notes == ""
    file = read(content + b"1,\xe9\n")
    assert file.labels[-2:] == ["é\\", "\\xe9"]
    assert "some bytes are not utf-8" in file.notes


def test_a_control_character_may_be_the_separator(read):
    assert read("x\x01y\n1\x01a\n", hints=Hints(separator="\x01")).features == [{"x": 1}]


def test_an_unusual_separator_is_asked_for(read):
    with pytest.raises(BadUsage, match="--separator"):
        read("x^y\n1^a\n")
    assert read("x^y\n1^a\n", hints=Hints(separator="^")).features == [{"x": 1}]


def test_digits_may_first_be_grouped_after_the_sample(read):
    file = read("x,label\n" + "1.5,a\n" * SAMPLE_ROWS + '"1,234.5",b\n')
    assert file.features[-1] == {"x": 1234.5}


@pytest.mark.parametrize(
    ("cells", "note"),
    [(["$1.5", "€2"], "mixes $ and €"), (["1.5 kg", "2 kg"], "line 2 has '1.5 kg'")],
)
def test_units_that_are_not_understood_are_noted(read, cells, note):
    assert note in read("x,label\n" + "".join(f"{cell},a\n" for cell in cells)).notes


def test_a_spreadsheets_error_decides_no_type(read):
    assert read("x,label\n1,a\n#DIV/0!,b\n2,a\n").input.features == {"x": "number"}


@pytest.mark.parametrize("totals", ["Total,3,", "Grand total:,3,1", "Summe,3,\nFrom the ledger"])
def test_a_row_of_totals_is_left_out_and_reported(read, totals):
    file = read(f"n,x,label\n1,1,0\n2,2,1\n{totals}\n")
    assert (file.labels, file.input.features) == (["0", "1"], {"n": "number", "x": "number"})
    assert file.problems[0] == "line 4: a row of totals, which is no event"


def test_a_category_may_be_called_total(read):
    assert read("loss,x,label\ntotal,1,0\npartial,2,1\ntotal,3,1\n").labels == ["0", "1", "1"]


def test_two_stray_quotes_do_not_swallow_the_rows_between(read):
    file = read('x,note,label\n1,n,a\n2,"oops,b\n3,n,a\n4,"oops,b\n5,n,a\n')
    assert file.ids == [1, 3, 5]


def test_bad_rows_are_reported_by_line_and_keep_their_number(read):
    file = read('x,note,label\n1,"two\nlines",a\n2,b\n3,n,a\n4,n,a,extra\n5,n,b\n')
    assert file.features[0]["note"] == "two\nlines"
    assert file.ids == [1, 3, 5]
    assert file.problems == [
        "line 4: expected 3 fields, found 2",
        "line 6: expected 3 fields, found 4",
    ]


@pytest.mark.parametrize("rows_after", [2, 30_000])
def test_a_stray_quote_costs_one_row(read, rows_after):
    file = read('x,note,label\n1,n,a\n2,"oops,b\n' + "3,n,a\n" * rows_after)
    assert len(file.events) == 1 + rows_after
    assert file.problems == ['line 3: a quote (") is opened and not closed']


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (HEADER, "nothing below it"),
        (",,\n,,\n", "only separators"),
        ("a\n1\n2\n", "no columns found"),
        ("a,a,y\n1,2,x\n", "2 columns are called 'a'"),
        ("a,b,c\n1,2,3,4\n", "line 2: expected 3 fields, found 4"),
        (b"PK\x03\x04rest", "save it as CSV"),
        (b"\x89PNG\x00\x00\x01\x02" + bytes(range(200)), "not a text file"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(BadUsage, match=f"(?s)rows: .*{cause}"):
        read(content)


def test_line_breaks_in_quoted_cells_do_not_hide_the_separator(read):
    rows = "".join(f'{n},5;"Hello,\nplease call me";no\n{n},25;"a\nb";yes\n' for n in range(40))
    file = read(f"amount;body;label\n{rows}")
    assert file.features[0] == {"amount": 0.5, "body": "Hello,\nplease call me"}
    assert file.labels == ["no", "yes"] * 40


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("name", ['"{}"', "car{}"])
def test_a_header_that_is_one_field_short_leaves_the_first_for_the_id(read, separator, name):
    rows = [['"temp"', '"light"', '"busy"']]
    rows += [[name.format(n), f"{n}.5", str(n % 3), str(n % 2)] for n in range(1, 13)]
    result = read("".join(separator.join(row) + "\n" for row in rows))
    assert result.ids[1] == name.format(2).strip('"')
    assert (result.features[1], result.labels[1]) == ({"temp": 2.5, "light": 2}, "0")
    assert "one field short" in result.notes
    assert not result.problems


def test_a_first_field_that_repeats_is_no_row_name(read):
    with pytest.raises(BadUsage, match="expected 3 fields, found 4"):
        read("a,b,c\n" + "1,2,3,x\n2,2,3,y\n" * 10)


def test_the_names_of_rows_that_r_drew_twice_are_ids_too(read):
    rows = (f'"{n}{again}",{n}.5,{n % 2}\n' for n in range(1, 7) for again in ("", ".1"))
    result = read('"temp","busy"\n' + "".join(rows))
    assert (result.ids[:2], result.features[1]) == (["1", "1.1"], {"temp": 1.5})
