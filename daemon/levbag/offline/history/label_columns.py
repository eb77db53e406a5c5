"""Which columns of a `--labels` file are the id, the label and the label's time."""

from collections.abc import Sequence

from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.roles import (
    LABEL_TIME_OPTIONS,
    ColumnFlags,
    find_column,
    listing,
    same_name,
    usual_label,
)
from levbag.offline.wrapping import key_field

VAGUE_TIME_NAMES = ("time", "timestamp", "date")  # An event may have one of these of its own.
TIME_NAMES = ("label_time", "labeled_at", "labelled_at", *VAGUE_TIME_NAMES)


def for_labels_file(
    names: Sequence[str], flags: ColumnFlags, config: InputConfig
) -> tuple[ColumnFlags, InputConfig]:
    """Its id is read as its one feature, so that a row without one doesn't get a number."""

    def first_of(role: str, cure: str, *usual: str | None) -> str:
        if name := next(filter(None, (same_name(one, names) for one in usual if one)), None):
            return name
        raise BadUsage(f"name the column of {role} with {cure}; {listing(names)}")

    ids = flags.id, key_field(config.id) or config.id, "id"
    event_id = first_of("the event's id", "--id or late_labels.id", *ids)
    if flags.label_time:
        time = find_column(flags.label_time, names, LABEL_TIME_OPTIONS)
    else:
        time = first_of("the label's time", "--label-time", *TIME_NAMES, config.time)
    others = [name for name in names if name not in (event_id, time)]
    shared = config.model_dump(include={"envelope", "missing", "day_first"})
    own = InputConfig(id=None, features={event_id: "category"}, **shared)
    if flags.label:
        label = find_column(flags.label, names, "--label or late_labels.label")
    elif others:
        only = others[0] if len(others) == 1 else None
        cure = "--label, or keep only the id and the time if all rows are of one class"
        label = first_of("the label", cure, config.label, usual_label(others), only)
    else:
        return ColumnFlags(label_time=time, only_class=flags.only_class or "1"), own
    return ColumnFlags(label, label_time=time), own
