"""However a file is broken, little of it is held, and each line is parsed only a few times."""

import pytest

from levbag.errors import BadUsage
from levbag.offline.readers.files import open_file
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.layout import Dialect
from levbag.offline.readers.lines import Lines
from levbag.offline.readers.splitting import split_rows
from levbag.offline.readers.table import MOST_COLUMNS, BadRow
from levbag.offline.source import open_source
from levbag_core.encoding import limits

MIB = 2**20


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("x,label\n1,", "line 2 is over 16 MiB"),
        ("%", "line 1 is over 16 MiB"),
        ('[{"x": "', "over the limit of 4,194,304"),
    ],
)
def test_a_giant_line_is_refused_before_its_end(tmp_path, start, cause):
    # A reader that went on would meet the bad byte, and say so instead.
    (tmp_path / "rows").write_bytes((start + "a" * 18 * MIB).encode("utf-16") + b"\x00\xdc")
    hints = Hints(encoding="utf-16")
    with pytest.raises(BadUsage, match=cause), open_source(str(tmp_path / "rows"), hints=hints):
        pass


def test_a_long_line_comes_in_pieces(tmp_path):
    (tmp_path / "rows").write_text("a" * MIB + "\nb")
    with open_file(str(tmp_path / "rows")) as file:
        pieces = list(file.text(None))
    assert max(map(len, pieces)) < MIB / 10
    assert list(Lines(iter(pieces))) == [(1, "a" * MIB), (2, "b")]


@pytest.mark.parametrize(
    ("head", "row"),
    [("[", '{"x": "%s", "label": "a"},'), ("", '{"x": "%s", "y": "a"}\n'), ("x,y\n", "%s,a\n")],
)
def test_the_sample_of_a_file_of_long_rows_is_short(tmp_path, head, row):
    (tmp_path / "rows").write_text(head + row % ("w" * (MIB // 2)) * 80)
    with open_source(str(tmp_path / "rows")) as source:
        assert source.progress() < 0.5


def test_quotes_that_never_close_cost_two_passes_and_bounded_memory():
    line = 'a","' + "b" * 1000 + "\n"
    read = parsed = 0

    def lines():
        nonlocal read
        while read < 15_000:
            read += 1
            yield line

    class Counting(Dialect):
        def split(self, lines, strict=False):
            lines = iter(lines)

            class Counted:
                def __iter__(self):
                    return self

                def __next__(self):
                    nonlocal parsed
                    parsed += 1
                    return next(lines)

            return super().split(Counted(), strict)

    rows = split_rows(Lines(lines()), Counting(",", '"'))
    assert next(rows) == BadRow(1, 'a quote (") is opened and not closed')
    assert read * len(line) < 2 * limits.RECORD_BYTES
    assert sum(1 for _ in rows) == 14_999
    assert parsed < 4 * 15_000


def test_a_long_cell_is_read(read):
    assert read("x,text,label\n1," + "1" * MIB + "x,a\n", ignore=["text"]).features == [{"x": 1}]


@pytest.mark.parametrize(
    ("width", "cause"),
    [(limits.FEATURES + 2, "limit of 4,096 features.*--ignore"), (MOST_COLUMNS + 1, "65,536 col")],
)
def test_too_many_columns_are_refused_at_once(read, width, cause):
    with pytest.raises(BadUsage, match=cause):
        read(",".join(f"x{n}" for n in range(width)) + "\n" + ",".join("1" * width))
