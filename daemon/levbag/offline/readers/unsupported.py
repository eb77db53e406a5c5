"""Recognises the text formats of other learners, which would pass for a CSV file."""

import re
from collections.abc import Sequence

from levbag.errors import BadUsage

# `(?>(?:...)*)` means `(?:...)*+`, which Python before 3.11.5 would match wrongly here.
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_LABELS = rf"{_NUMBER}(?>(?:[,:]{_NUMBER})*)"
_PAIR = rf"\w++(?::\w++(?=:))?:(?:{_NUMBER}|nan)"  # LIBFFM has a field before the index.
_LIBSVM = re.compile(rf"(?:{_PAIR}|{_LABELS}|[^\W\d][\w-]*+)((?>(?:\s++{_PAIR})*))\s*+(?:#.*)?")
# Before the first bar: the label, its importance and a tag, each of them optional.
_VW_START = re.compile(rf"(?>(?:{_LABELS}\s++)*)[^\s|]*+\s*+\|")
# What a table with bars between its cells doesn't have.
_VW_FEATURES = re.compile(
    rf"\|.*\s[^\W\d][^\s:|]*+:{_NUMBER}(?:\s|$)"  # a named value
    rf"|^{_LABELS}\s(?:[^|]*\s)?(?:'[^\s|]*+)?\|[^\s|]++ [^\s|]"  # a namespace and its features
    rf"|^{_LABELS}\s[^|]*+\| (?:[^\s|]++ [^\s|]|\d++:)[^|]*+$"  # features without a namespace
)
_FASTTEXT = re.compile(r"__label__[^\s,;]++ ")
_LONGEST = 2000  # characters of a line that are looked at


def check_is_no_sparse_text(first_lines: Sequence[str]) -> None:
    """The first line must fit as well as most others, as a table's header would not."""
    rows = [_start(line) for line in first_lines if line and not line.startswith("#")]
    if not rows:
        return
    matches = list(map(_LIBSVM.fullmatch, rows))
    if matches[0] and 2 * sum(bool(match and match[1]) for match in matches) > len(rows):
        raise _refusal("LIBSVM (SVMlight)", "label index:value ...")
    if all(map(_FASTTEXT.match, rows)):
        raise _refusal("fastText", "__label__name words ...")
    fitting = (row for row in rows if _VW_START.match(row) and _VW_FEATURES.search(row))
    has_header = re.match(r"[^\W\d]", rows[0]) and not _VW_FEATURES.search(rows[0])
    if not has_header and 2 * sum(1 for _ in fitting) > len(rows):
        raise _refusal("Vowpal Wabbit", "label |namespace feature:value ...")


def _start(line: str) -> str:
    return line if len(line) <= _LONGEST else line[:_LONGEST].rsplit(maxsplit=1)[0]


def _refusal(name: str, form: str) -> BadUsage:
    return BadUsage(
        f"this is in the {name} format ({form}), which levbag doesn't read. Convert it to CSV, "
        "JSON Lines, ARFF or Parquet. If it is a table after all, give --separator"
    )
