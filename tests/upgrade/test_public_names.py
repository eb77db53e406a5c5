"""The code has exactly the listed public names. test_upgrade.py holds the list to the release."""

from tests.upgrade.public_names import in_the_code, listed


def test_no_public_name_has_gone():
    assert sorted(listed() - in_the_code()) == [], "users rely on these: bring them back"


def test_every_public_name_is_listed():
    assert sorted(in_the_code() - listed()) == [], "run `make names`"
