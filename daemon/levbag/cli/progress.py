"""What the commands that read a source say on stderr while they work."""

import sys
import time
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

if TYPE_CHECKING:
    from levbag.offline.source import Source
    from levbag_core.presets import Recipe

_Item = TypeVar("_Item")
_REDRAW_SECONDS = 0.1


def printable(text: str) -> str:
    """Text in which nothing can steer the terminal, or is beyond its encoding."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say_notes(source: "Source", prefix: str = "") -> None:
    """Each is said once, so call it again for those that later rows bring."""
    while source.notes:
        source.said_notes.append(note := source.notes.pop(0))
        say(f"Note: {prefix}{note}.")


def say_rejections(source: "Source") -> None:
    if count := source.rejections.count:
        say(f"Rejected {count:,} of {source.rows_read:,} rows of {source.name}:")
        for problem in source.rejections.describe():
            say(f"  {problem}")


def compile_learners(*recipes: "Recipe") -> None:
    """Load the compiled code, and explain the wait if it has to be made first."""
    from levbag_core.compiled.notice import on_compile
    from levbag_core.model import warm_up

    notice = "Compiling the learners for this machine. Later runs will start at once."
    with on_compile(lambda: say(notice)):
        warm_up(*recipes)


def with_progress(
    items: Iterable[_Item], source: "Source", verb: str
) -> Generator[_Item, None, None]:
    """Pass `items` on under a bar that follows the source, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    bar = Progress(
        TextColumn(verb),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[rows]:,} rows"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(verb, total=None if source.progress() is None else 1.0, rows=0)
    next_redraw = 0.0
    with bar:
        for item in items:
            if (now := time.monotonic()) >= next_redraw:
                next_redraw = now + _REDRAW_SECONDS
                bar.update(task, completed=source.progress(), rows=source.rows_read, refresh=True)
            yield item


def with_notes(items: Iterable[_Item], source: "Source", verb: str) -> Iterator[_Item]:
    """As `with_progress`, for one of several sources: its notes are said too, under its name."""
    say_notes(source, f"{source.name}: ")
    yield from with_progress(items, source, verb)
    say_notes(source, f"{source.name}: ")
