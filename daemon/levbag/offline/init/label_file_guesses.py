"""Guesses the id that joins a file of labels to its events, and that file's time."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from levbag.errors import BadUsage
from levbag.offline.history.label_columns import TIME_NAMES
from levbag.offline.init.sample import SampledColumn
from levbag.offline.init.time_columns import holds_times
from levbag.offline.readers.hints import Hints
from levbag.offline.roles import ColumnFlags, same_name
from levbag.offline.source import open_source
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import quoted

_ROWS = 1000


class _Columns(NamedTuple):
    """What a file's first rows show. The column that is called `label` or the like is left out."""

    id: str | None  # the one that is called so
    others: list[str]
    times: list[str]  # among the others


def with_guesses(
    events: str, labels: str, flags: ColumnFlags, hints: Hints
) -> tuple[ColumnFlags, list[str]]:
    """The flags with what they leave open filled in, and a note for each guess."""
    notes: list[str] = []
    if (flags.id and flags.label_time) or not (theirs := _columns(labels, hints)):
        return flags, notes
    if flags.id is None and (ours := _columns(events, hints)) and not (ours.id and theirs.id):
        taken = [*theirs.times, *filter(None, [flags.label, flags.label_time])]
        shared = [n for n in ours.others if same_name(n, theirs.others) and not same_name(n, taken)]
        if len(shared) == 1:
            flags = replace(flags, id=shared[0])
            notes.append(
                f"the id is taken to be {quoted(shared[0])}, as in both files; if not, give --id"
            )
    times = [name for name in theirs.times if name != flags.id]
    is_named = any(same_name(name, theirs.others) for name in TIME_NAMES)
    if flags.label_time is None and len(times) == 1 and not is_named:
        flags = replace(flags, label_time=times[0])
        notes.append(
            f"the labels' time is taken to be {quoted(times[0])}; if not, give --label-time"
        )
    return flags, notes


def _columns(name: str, hints: Hints) -> _Columns | None:
    """None for a pipe, which can be read only once, and for a fault, which the reading reports."""
    if not Path(name).is_file():
        return None
    flags = ColumnFlags(guesses_label=False, keeps_codes=True)
    try:
        with open_source(name, None, flags, hints, limit=_ROWS) as source:
            tables = [batch.features for batch in source.batches() if len(batch)]
    except BadUsage:
        return None
    if not tables:
        return None
    table = Table.concatenate(tables)
    names = list(dict.fromkeys(table.number_names + table.text_names))
    times = [one for one in names if holds_times(SampledColumn.of(table, one, fraction=1.0))]
    return _Columns(source.columns.id, names, times)
