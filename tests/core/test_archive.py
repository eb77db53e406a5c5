"""The stored form of a state."""

import numpy as np
import pytest

from levbag_core import archive
from levbag_core.archive import Damaged, NewerFormat, State, pack, unpack

STATE = State(
    {"name": "é\n", "nested": [1, None, {"x": 0.1}]},
    {
        "strided": np.arange(12.0).reshape(3, 4).T,
        "empty": np.empty((0, 3), np.int32),
        "flags": np.array([True, False]),
        "single": np.array(7, ">u2"),
    },
)
PACKED = b"".join(pack(STATE))


def test_a_state_comes_back_as_it_was():
    meta, arrays = unpack(PACKED)
    assert meta == STATE.meta
    assert arrays.keys() == STATE.arrays.keys()
    for name, array in arrays.items():
        assert np.array_equal(array, STATE.arrays[name])
        assert array.dtype.name == STATE.arrays[name].dtype.name


def test_arrays_are_not_copied_either_way():
    array = np.arange(1000)
    pieces = list(pack(State({}, {"a": array})))
    assert any(np.shares_memory(np.frombuffer(piece, np.uint8), array) for piece in pieces)
    data = b"".join(pieces)
    assert np.shares_memory(unpack(data).arrays["a"], np.frombuffer(data, np.uint8))


def test_every_cut_and_every_flipped_bit_is_noticed():
    for position in range(len(PACKED)):
        flipped = bytearray(PACKED)
        flipped[position] ^= 1 << position % 8
        for damaged in (PACKED[:position], flipped):
            with pytest.raises(Damaged):
                unpack(damaged)


def test_another_kind_of_file_is_named_as_such():
    with pytest.raises(Damaged, match="not a levbag archive"):
        unpack(b"id,amount,label\n" * 9)


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 99)
        newer = b"".join(pack(STATE))
    with pytest.raises(NewerFormat, match="format 99"):
        unpack(newer)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model"
    archive.write_file(path, STATE)
    with pytest.raises(TypeError, match="only plain numbers"):
        archive.write_file(path, State({}, {"objects": np.array([None])}))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], PACKED)
