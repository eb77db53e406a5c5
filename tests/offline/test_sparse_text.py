import pytest

from levbag.errors import BadUsage
from levbag.offline.readers.hints import Hints


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("LIBSVM", "-1 1:27.74 2:0 3:1\n+1 1:90.45 2:0 3:0\n"),
        ("LIBSVM", "# a comment\n0\n1 3:1e-3 70:.5\n2 5:1 # why\n1 4:1\n"),
        ("LIBSVM", "3 qid:1 1:0.5\t2:1\n"),
        ("LIBSVM", "1,4 1:0.5 9:2\n2 3:1\n"),
        ("LIBSVM", "1 0:12:1 1:40:0.5\n"),
        ("LIBSVM", "1 " + " ".join(f"{n}:0.25" for n in range(1, 900)) + "\n"),
        ("Vowpal Wabbit", "1 | amount:27.7 web\n-1 | amount:9 country=NO\n"),
        ("Vowpal Wabbit", "1 2.0 'first|pay amount:2 |where NO\n-1 'second|pay amount:3\n"),
        ("Vowpal Wabbit", "1 |text refund my order\n-1 |text thanks a lot\n"),
        ("Vowpal Wabbit", "1 | refund my order\n-1 | thanks a lot\n"),
        ("Vowpal Wabbit", "1 |f 1:0.5 2:3\n"),
        ("Vowpal Wabbit", "|pay amount:2\n"),
        ("fastText", "__label__refund my order, please\n__label__other __label__b thanks\n"),
    ],
    ids=lambda value: value[:20],
)
def test_another_learners_format_is_refused_by_its_name(read, name, text):
    with pytest.raises(BadUsage, match=name):
        read(text * 10)


@pytest.mark.parametrize(
    "text",
    [
        "1|2.5|ok\n2|3.5|bad\n",
        "1 | 2.5 | ok\n2 | 3.5 | bad\n",
        "1|2024-01-05 08:00|ok\n2|2024-01-06 09:30|bad\n",
        "1,0,2024-01-05 08:00,ok\n2,1,2024-01-06 09:30,bad\n",
        "1 08:00 ok\n2 09:30 bad\n",
        "n | text | label\n1 | see code:7 now | ok\n2 | see code:8 now | bad\n",
    ],
)
def test_a_table_with_bars_or_colons_is_still_read(read, text):
    assert set(read(text * 10, hints=Hints(header=False)).labels) >= {"ok", "bad"}


def test_a_separator_says_that_it_is_a_table(read):
    hints = Hints(header=False, separator=" ")
    assert read("1 8:30\n2 9:45\n" * 10, hints=hints).labels[:2] == ["8:30", "9:45"]
