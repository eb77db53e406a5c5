"""The arguments that the commands which read a SOURCE have in common."""

from typing import Annotated

import typer

_COLUMNS = "Columns"
_TIMES = "Times"
_FORM = "The file's form, where it is not found from the content"

SourceArgument = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A CSV, ARFF, JSON or Parquet file (gzip too), - for standard input, "
        "a generator such as 'SEA(50)', or 'JOIN(a,b,position,width)' of any two.",
        show_default=False,
    ),
]
Label = Annotated[
    str | None,
    typer.Option(
        "--label",
        metavar="COL",
        help="The class. By default the column called label, class or target, else the last.",
        rich_help_panel=_COLUMNS,
    ),
]
Id = Annotated[
    str | None,
    typer.Option(
        "--id",
        metavar="COL",
        help="The event's id. By default the column called id, else the row's number.",
        rich_help_panel=_COLUMNS,
    ),
]
Weight = Annotated[
    str | None,
    typer.Option(
        "--weight",
        metavar="COL",
        help="The example's weight. By default each weighs 1.",
        rich_help_panel=_COLUMNS,
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="COL",
        help="A column to leave out. Repeat it, or give several with commas.",
        rich_help_panel=_COLUMNS,
    ),
]
Time = Annotated[
    str | None,
    typer.Option(
        "--time",
        metavar="COL",
        help="When each event happened. Rows are taken in this order. By default input.time.",
        rich_help_panel=_TIMES,
    ),
]
LabelTime = Annotated[
    str | None,
    typer.Option(
        "--label-time",
        metavar="COL",
        help="When each label became known. By default late_labels.time.",
        rich_help_panel=_TIMES,
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="A file with the labels: each with its event's id, and when it became known.",
        rich_help_panel=_TIMES,
    ),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether a CSV file's first row names its columns.",
        show_default=False,
        rich_help_panel=_FORM,
    ),
]
Separator = Annotated[
    str | None,
    typer.Option(
        "--separator",
        metavar="CHAR",
        help="What separates a CSV file's cells: a character, tab or space.",
        rich_help_panel=_FORM,
    ),
]
DecimalMark = Annotated[
    str | None,
    typer.Option(
        "--decimal", metavar="CHAR", help="A CSV file's decimal mark: . or ,", rich_help_panel=_FORM
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The text's encoding, such as cp1251 or shift-jis.",
        rich_help_panel=_FORM,
    ),
]
Delay = Annotated[
    int | None,
    typer.Option("--delay", metavar="N", min=0, help="Reveal each label N events later."),
]
ScoreFrom = Annotated[
    str | None,
    typer.Option(
        "--score-from",
        metavar="TIME|50%",
        help="Learn from all events, but score only those from this time or share on.",
    ),
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="N", min=1, help="Read only the first N rows.")
]
