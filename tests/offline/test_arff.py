import pytest

from levbag.errors import BadUsage

HEADER = """% A comment, with 'a quote
@RELATION 'some data'

@attribute 'net size' REAL % in cm
@Attribute day{1,2,3}
@attribute note string
@attribute class {'yes, really', no}
@DATA
"""


def test_types_come_from_the_header(read):
    file = read(HEADER + "1.5,2,7,no\n")
    assert file.input.features == {"net size": "number", "day": "category", "note": "category"}


@pytest.mark.parametrize(
    ("row", "features", "label"),
    [
        ("1.5,2,x,no", [1.5, "2", "x"], "no"),
        ("1.5,2,x,no,", [1.5, "2", "x"], "no"),
        ("1.5\t2\tx\tno", [1.5, "2", "x"], "no"),
        ("?, ? ,?,?", [None, None, None], None),
        (r"""1, 3, 'it\'s 5%, {ok}', "no" % why""", [1, "3", "it's 5%, {ok}"], "no"),
        ("{0 4, 2 'a, b', 3 no}", [4, "1", "a, b"], "no"),
        ("{}", [0, "1", None], "yes, really"),
    ],
)
def test_each_form_of_row(read, row, features, label):
    (event,) = read(f"{HEADER}% more\n\n{row}\n").events
    assert (list(event.features.values()), event.label) == (features, label)


def test_dates_are_seconds_since_1970(read):
    file = read(
        "@relation r\n@attribute a date\n@attribute b date \"dd.MM.yyyy 'at' HH\"\n"
        "@attribute class {x}\n@data\n1970-01-01T00:01:00,'02.01.1970 at 01',x\n"
    )
    assert file.features == [{"a": 60, "b": 90_000}]


def test_bad_rows_are_reported_by_line(read):
    file = read(HEADER + "1,2,x\n1,9,x,no\n{7 1}\n1,2,x,no,{5}\n1,2,x,no\n")
    assert file.ids == [5]
    assert file.problems == [
        "line 9: expected 4 values, found 3",
        "line 10: the header has no value '9' for 'day'",
        "line 11: expected an index below 4 and a value, found '7 1'",
        "line 12: weights in braces are not read; make them a column and use --weight",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER, "no valid row"),
        (HEADER.replace("@DATA", ""), "no @data line"),
        (HEADER.replace("string", "relational"), "line 6: 'note' has the type 'relational'"),
        (HEADER.replace("note", "day"), "line 6: 'day' is declared twice"),
        (HEADER.replace("note string", "note"), "line 6: expected '@attribute NAME TYPE'"),
    ],
)
def test_a_bad_header_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(BadUsage, match=cause):
        read(content)


def test_a_declaration_may_go_on_over_several_lines(read):
    header = """@relation
    pay
    @attribute
    amount % in euros
    numeric
    @attribute 'the country'

    {NO, BR,
     'New Zealand'
     KE
    }
    @attribute day date
    'yyyy/MM/dd'
    @attribute at date
    @attribute class
    {ok,fraud}
    @data
    """
    result = read(header + "2.5,KE,1970/01/02,1970-01-01T00:00:09,ok\n1,'New Zealand',?,?,fraud\n")
    assert result.features[0] == {"amount": 2.5, "the country": "KE", "day": 86_400, "at": 9}
    assert result.labels == ["ok", "fraud"]


def test_an_attribute_that_never_gets_a_type_is_refused_with_its_line(read):
    with pytest.raises(BadUsage, match="line 2: expected '@attribute NAME TYPE'"):
        read("@relation r\n@attribute x\n@attribute class {a,b}\n@data\n1,a\n")
