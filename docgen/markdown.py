"""Markdown that GitHub and MkDocs render alike."""

import re
from collections.abc import Iterable, Sequence

_CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|[\\*|<\[]")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def prose(text: str) -> str:
    """A description on one line. Code in backticks stays code, and the rest stays plain text."""

    def escaped(found: re.Match[str]) -> str:
        return found[1] or ("&lt;" if found[0] == "<" else f"\\{found[0]}")

    return _CODE_OR_MARKUP.sub(escaped, " ".join(text.split()))


def code(value: object) -> str:
    """A value as it is written in YAML or on the command line."""
    if isinstance(value, list | tuple):
        return f"`[{', '.join(map(str, value))}]`"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def one_of(values: Iterable[object]) -> str:
    *others, last = map(code, values)
    return f"{', '.join(others)} or {last}" if others else last
