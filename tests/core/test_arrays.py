"""Copying settings into the records that compiled code reads."""

from types import SimpleNamespace

import pytest

from levbag_core.arrays import record_from
from levbag_core.compiled.records import CStruct, Float64, Int32


class Limits(CStruct):
    depth: Int32
    gain: Float64


def test_each_field_is_given_or_copied_by_name():
    memory = record_from(Limits, SimpleNamespace(depth=6, gain=0.1, other=1), gain=0.5)
    assert memory.view(Limits.dtype).tolist() == [(6, 0.5)]


@pytest.mark.parametrize(
    ("source", "given", "error"),
    [
        ({"depth": 6, "min_gain": 0.5}, {}, AttributeError),
        ({"depth": 6, "gain": None}, {}, TypeError),
        ({"depth": 6, "gain": 0.5}, {"min_gain": 0.5}, ValueError),
    ],
    ids=["renamed in the source", "unset", "renamed in the record"],
)
def test_a_field_is_never_left_at_zero(source, given, error):
    with pytest.raises(error, match="gain"):
        record_from(Limits, SimpleNamespace(**source), **given)
