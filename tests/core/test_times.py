import math

import pytest

from levbag_core.encoding.table import Table
from levbag_core.features.times import AmbiguousDate, BadTime, format_time, parse_time, read_times

SECONDS = 1_524_665_131
INSTANT = "2018-04-25T14:05:31Z"


@pytest.mark.parametrize(
    "value",
    [
        INSTANT,
        " 2018-04-25t14:05:31z ",
        "2018-04-25 14:05:31",
        "2018-04-25 14:05:31+00",
        "2018-04-25 16:05:31+02",
        "2018-04-25T19:35:31+05:30",
        "2018-04-25T09:05:31.000-0500",
        "2018-04-25T14:05:31,000000000Z",
        "2018-04-25 14:05:31.0000000 +00:00",
        "2018-04-25 14:05:31 UTC",
        "2018-04-25 16:05:31 +0200 CEST",
        "2018-04-25T16:05:31+02:00[Europe/Paris]",
        "2018-4-25 14:05:31",
        "2018/04/25 14:05:31",
        "20180425T140531Z",
        "25.04.2018 14:05:31",
        "25/04/2018 14:05:31",
        "4/25/2018 2:05:31 PM",
        "25-APR-18 14:05:31",
        "25/Apr/2018:14:05:31 +0000",
        "Apr 25 2018  2:05:31PM",
        "April 25, 2018 at 2:05:31 p.m.",
        "Wed, 25 Apr 2018 14:05:31 GMT",
        "Wed Apr 25 14:05:31 UTC 2018",
        "Wed Apr 25 2018 16:05:31 GMT+0200 (Central European Summer Time)",
        "Wed Apr 25 16:05:31 GMT+02:00 2018",
        "Wed 25/04/2018 14:05:31",
        20180425140531,
        *(SECONDS * 1000**power for power in range(4)),
        *(str(SECONDS * 1000**power) for power in range(4)),
        float(SECONDS),
        "1.524665131e9",
    ],
)
def test_each_spelling_gives_the_same_instant(value):
    times, problems = read_times(Table.from_rows([{"at": value}, {}]), "at")
    assert (problems, format_time(times[0])) == ({}, INSTANT)
    assert math.isnan(times[1])


@pytest.mark.parametrize(
    ("value", "day_first", "expected"),
    [
        ("2018-04-03", True, "2018-04-03T00:00:00Z"),
        ("2018/04/03", True, "2018-04-03T00:00:00Z"),
        (20180403, None, "2018-04-03T00:00:00Z"),
        ("03.04.2018", None, "2018-04-03T00:00:00Z"),
        ("03/04/2018", True, "2018-04-03T00:00:00Z"),
        ("3/4/18 0:07", False, "2018-03-04T00:07:00Z"),
        ("Tue 03/04/2018 10:00", True, "2018-04-03T10:00:00Z"),
        ("10:00 03/04/2018", True, "2018-04-03T10:00:00Z"),
        ("15-MAR-70", None, "1970-03-15T00:00:00Z"),
        ("2026-03-01 9pm UTC+2", None, "2026-03-01T19:00:00Z"),
        ("04/04/2018 12:00 AM", None, "2018-04-04T00:00:00Z"),
        ("2018-04-03T24:00:00Z", None, "2018-04-04T00:00:00Z"),
        ("2016-12-31T23:59:60Z", None, "2017-01-01T00:00:00Z"),
        (SECONDS + 0.25, None, "2018-04-25T14:05:31.250Z"),
        (20_180_403.5, None, "1970-08-22T13:40:03.500Z"),
        (0, None, "1970-01-01T00:00:00Z"),
        (-86_400, None, "1969-12-31T00:00:00Z"),
        ("9999-12-31", None, "9999-12-31T00:00:00Z"),
    ],
)
def test_dates_and_edges(value, day_first, expected):
    assert format_time(parse_time(value, day_first)) == expected


@pytest.mark.parametrize("value", ["03/04/2018", "3-4-2018 10:00", "25/04/18", "Tue 03/04/2018"])
def test_a_date_that_could_be_two_is_refused(value):
    with pytest.raises(AmbiguousDate, match=r"input\.day_first"):
        parse_time(value)


@pytest.mark.parametrize(
    ("value", "day_first", "cause"),
    [
        ("2018-02-30", None, "date that doesn't exist"),
        ("2018-13-01T00:00:00Z", None, "month that doesn't exist"),
        ("25/04/2018", False, "month that doesn't exist"),
        ("2018-04-25 25:00", None, "time of day"),
        ("2018-04-25 14:05 CST", None, "time zone"),
        ("14:05:31", None, "not a time"),
        ("1/2/3", None, "not a time"),
        ("03 04 2026", True, "not a time"),
        (20260231, None, "date that doesn't exist"),
        ("April 2018", None, "lacks its year"),
        ("0000-00-00 00:00:00", None, "doesn't exist"),
        ("soon", None, "not a time"),
        ("true", None, "not a time"),
        ("2018-" * 1000, None, "not a time"),
        (1e25, None, "too large"),
    ],
)
def test_an_impossible_time_is_refused_with_its_cause(value, day_first, cause):
    with pytest.raises(BadTime, match=cause):
        parse_time(value, day_first)


def test_only_the_rows_with_a_bad_time_have_a_problem():
    values = [SECONDS, "soon", None, "n/a", 1e25, INSTANT, "soon"]
    times, problems = read_times(Table.from_rows([{"at": value} for value in values]), "at")
    assert sorted(problems) == [1, 4, 6]
    assert [at for at, time in enumerate(times) if time == SECONDS * 1000] == [0, 5]
