import pytest

from levbag.offline.checks.spellings import similar_pair


@pytest.mark.parametrize(
    "other",
    ["NOT OK", "not ok.", "not_ok", "**not ok**", "<b>not ok</b>", "\uff4eot ok", "not ok\0"],
)
def test_a_value_in_another_spelling_is_found(other):
    assert similar_pair(["not ok", "ok", other]) == ("not ok", other)


def test_two_words_for_yes_are_found():
    assert similar_pair(["Yes", "No", "Y"]) == ("Yes", "Y")


@pytest.mark.parametrize(
    "values", ["1 -1", "C C++ C#", "<=50K >50K", "A A+ A-", "1.5 15 1-5", "t y z", ". ,"]
)
def test_different_values_are_left_alone(values):
    assert similar_pair(values.split()) is None
