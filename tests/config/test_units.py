import pytest

from levbag.config.units import format_duration, parse_duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.001, "0.001s"),
        (0.5, "0.5s"),
        (10, "10s"),
        (90, "90s"),
        (5400, "90m"),
        (108_000, "30h"),
        (1_209_600, "14d"),
        (315_360_000, "3650d"),
    ],
)
def test_a_duration_is_written_in_its_largest_whole_unit_and_reads_back(seconds, text):
    assert format_duration(seconds) == text
    assert parse_duration(text) == seconds
