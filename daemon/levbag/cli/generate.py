"""`levbag generate`: a generator's rows in a file."""

from pathlib import Path
from typing import Annotated

import typer

from levbag.errors import BadUsage


def generate(
    stream: Annotated[
        str, typer.Argument(metavar="STREAM", help="A generator such as 'SEA(50)' or PAYMENTS.")
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The file to write. Its name must end in .csv, .arff or .jsonl. Add .gz to "
            "compress it.",
        ),
    ],
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Write only the first N rows.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The random seed. The same seed gives the same rows.")
    ] = 1,
) -> None:
    """Write a generator's rows as CSV, ARFF or JSON Lines."""
    from levbag.offline.opening import files_in, is_file
    from levbag.offline.writing import write_stream
    from levbag_core.generators import open_generator

    if not is_file(stream) and (files := files_in(stream)):
        raise BadUsage(
            f"generate writes generators and their joins, and {files[0]!r} is neither. "
            "A join with a file can be given straight to evaluate or produce."
        )
    try:
        opened = open_generator(stream, seed)
    except ValueError as error:
        raise BadUsage(str(error)) from None
    write_stream(opened, limit, out)
