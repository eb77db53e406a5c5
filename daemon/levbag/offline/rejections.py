"""The rows of a source that could not be used."""

from collections.abc import Iterator

from levbag.offline.readers.table import BadRow

_KINDS_KEPT = 8
_LINES_KEPT = 5


class Rejections:
    """Counts the rows that were left out, and keeps a few line numbers for the report."""

    def __init__(self) -> None:
        self.count = 0
        self._counts: dict[str, int] = {}
        self._lines: dict[str, list[int]] = {}

    def add(self, row: BadRow) -> None:
        self.count += 1
        if row.problem in self._counts or len(self._counts) < _KINDS_KEPT:
            self._counts[row.problem] = self._counts.get(row.problem, 0) + 1
            if len(lines := self._lines.setdefault(row.problem, [])) < _LINES_KEPT:
                lines.append(row.line)

    def describe(self) -> Iterator[str]:
        """One line of text for each problem."""
        for problem, lines in self._lines.items():
            more = self._counts[problem] - len(lines)
            where = ("line " if len(lines) == 1 else "lines ") + ", ".join(map(str, lines))
            yield f"{where}{f' and {more:,} more' if more else ''}: {problem}"
        if others := self.count - sum(self._counts.values()):
            yield f"and {others:,} more, with other problems"

    def explain_no_valid_row(self) -> str:
        if not self.count:
            return "no valid row: there is a header and nothing below it"
        return "\n  ".join(["no valid row:", *self.describe()])
