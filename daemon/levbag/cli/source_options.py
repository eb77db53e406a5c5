"""The arguments that the commands which read a SOURCE have in common."""

from typing import Annotated

import typer

_COLUMNS = "Columns"

SourceArgument = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A CSV, ARFF or JSON Lines file (gzip too), - for standard input, "
        "or a generator such as 'SEA(50)'.",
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
Delay = Annotated[
    int | None,
    typer.Option("--delay", metavar="N", min=0, help="Reveal each label N events later."),
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="N", min=1, help="Read only the first N rows.")
]
