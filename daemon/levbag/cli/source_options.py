"""The arguments that the commands which read a SOURCE have in common."""

from typing import Annotated

import typer

_COLUMNS = "Columns"
_TIMES = "Times"
_FORM = "File format (detected by default)"

SourceArgument = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A CSV, ARFF, JSON or Parquet file, which may be gzipped; - for standard "
        "input; a generator such as 'SEA(50)'; or 'JOIN(a,b,position,width)', which "
        "drifts from one source to another.",
        show_default=False,
    ),
]
Label = Annotated[
    str | None,
    typer.Option(
        "--label",
        metavar="COL",
        help="The column to predict. By default the column called label, class or "
        "target, or else the last column.",
        rich_help_panel=_COLUMNS,
    ),
]
Id = Annotated[
    str | None,
    typer.Option(
        "--id",
        metavar="COL",
        help="The column that identifies an event. By default the column called id, or "
        "else the row's number.",
        rich_help_panel=_COLUMNS,
    ),
]
Weight = Annotated[
    str | None,
    typer.Option(
        "--weight",
        metavar="COL",
        help="The column with each row's weight. Keep the mean weight near 1. By default "
        "every row has weight 1.",
        rich_help_panel=_COLUMNS,
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="COL",
        help="A column that the model should not learn from. Repeat the flag, or "
        "separate several names with commas.",
        rich_help_panel=_COLUMNS,
    ),
]
Time = Annotated[
    str | None,
    typer.Option(
        "--time",
        metavar="COL",
        help="The column with the time of each event. Rows are replayed in this order. "
        "By default input.time in the config.",
        rich_help_panel=_TIMES,
    ),
]
LabelTime = Annotated[
    str | None,
    typer.Option(
        "--label-time",
        metavar="COL",
        help="The column with the time at which each label became known. By default "
        "late_labels.time in the config.",
        rich_help_panel=_TIMES,
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="A separate file of labels. Each row has an event's id, its label, and the "
        "time at which the label became known.",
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
        help="The separator of a CSV file: one character, or the word tab or space.",
        rich_help_panel=_FORM,
    ),
]
DecimalMark = Annotated[
    str | None,
    typer.Option(
        "--decimal",
        metavar="CHAR",
        help="The decimal mark of a CSV file: '.' or ','.",
        rich_help_panel=_FORM,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of a text file, such as cp1251 or shift-jis.",
        rich_help_panel=_FORM,
    ),
]
Delay = Annotated[
    int | None,
    typer.Option(
        "--delay",
        metavar="N",
        min=0,
        help="Hold each label back until N more events have passed. For rows without times.",
    ),
]
ScoreFrom = Annotated[
    str | None,
    typer.Option(
        "--score-from",
        metavar="TIME|50%",
        help="Learn from all events, but score only those after this time, or after this "
        "percentage of the events.",
    ),
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="N", min=1, help="Read only the first N rows.")
]
