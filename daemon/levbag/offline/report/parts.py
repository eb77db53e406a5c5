"""What a page is made of. The template draws each kind, and escapes every text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

Width = Literal["whole", "half", "third"]


class Key(NamedTuple):
    """An entry of a legend."""

    name: str
    colour: str
    mark: Literal["area", "line", "dashes", "dot"] = "line"
    detail: str = ""


@dataclass(kw_only=True)
class Panel:
    """One box in a section of the page. On its own it has only a title, a legend and a note."""

    kind: ClassVar[str] = "panel"  # what the template and the style sheet call it
    title: str = ""
    width: Width = "half"
    keys: Sequence[Key] = ()
    note: str = ""


@dataclass(kw_only=True)
class Chart(Panel):
    """A panel that shows a picture."""

    kind = "chart"
    url: str
    description: str  # for those who can't see it


@dataclass(kw_only=True)
class TablePanel(Panel):
    """A panel that shows a table of text."""

    kind = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # each a name, then figures


class Bar(NamedTuple):
    """One horizontal bar, and the text beside it."""

    length: float  # from 0 to 1
    colour: str
    text: str


@dataclass(kw_only=True)
class Bars(Panel):
    """A panel that shows named rows of horizontal bars."""

    kind = "bars"
    rows: Sequence[tuple[str, Sequence[Bar]]]


class Cell(NamedTuple):
    """One shaded cell of a `Grid`."""

    text: str
    colour: str
    strength: float  # from 0 to 1
    detail: str  # shown under the pointer


@dataclass(kw_only=True)
class Grid(Panel):
    """A panel that shows a matrix as a heat map."""

    kind = "grid"
    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]


@dataclass
class Section:
    """A heading of the page, with its text and panels."""

    title: str
    lead: str  # how to read it, or why it is empty
    panels: Sequence[Panel] = field(default_factory=list)
    verdict: str = ""
    is_alarming: bool = False

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def percent(ratio: float | None, digits: int = 1) -> str:
    return "-" if ratio is None else f"{ratio:.{digits}%}"


def decimal(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
