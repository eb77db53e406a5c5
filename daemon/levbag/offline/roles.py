"""Which of a file's columns is the label, the id, the weight or a time, and which are features."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from levbag.codecs.keys import names_the_key
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.wrapping import key_field
from levbag_core.aggregates.layout import Definition
from levbag_core.encoding import limits
from levbag_core.encoding.values import Value, as_number, quoted
from levbag_core.features.input_rules import feature_name

_LABEL_NAMES = ("label", "class", "target")
_MOST_CLASSES = 256
_MOST_FRACTIONAL_CLASSES = 20
_NAMES_SHOWN = 12
LABEL_TIME_OPTIONS = "--label-time or late_labels.time"


@dataclass(frozen=True)
class ColumnFlags:
    """What the command line says about columns. It overrides the config."""

    label: str | None = None
    id: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    time: str | None = None
    label_time: str | None = None
    aggregates: tuple[Definition, ...] = ()  # Their fields are read even if they are ignored.
    has_labels_apart: bool = False  # whether the labels are in another file
    is_labels_file: bool = False  # whether this is that file
    only_class: str | None = None  # that of every row, if that file has no column for it
    guesses_label: bool = True  # whether the last column may pass for it
    config_names_label: bool = False  # whether input.label is written in the config
    has_inline_labels: bool = False  # whether labels come in rows of their own, after their events
    takes_config: bool = True  # whether the command has --config
    keeps_codes: bool = False  # whether digits that a float would change, such as 007, stay text

    @property
    def may_guess_label(self) -> bool:
        return self.guesses_label and not self.has_labels_apart


@dataclass(frozen=True)
class RawColumns:
    """The columns that are read whether or not they are features."""

    time: str | None
    label_time: str | None
    kept: dict[str, str]  # these two and the aggregates' fields, each with what asks for it

    @property
    def never_features(self) -> list[str]:
        return [self.label_time] if self.label_time and self.label_time != self.time else []


def raw_columns(names: Sequence[str], flags: ColumnFlags, config: InputConfig) -> RawColumns:
    """A name that is not among `names` stays as it was given."""
    time, label_time = (
        wanted and (same_name(wanted, names) or feature_name(wanted))
        for wanted in (flags.time or config.time, flags.label_time)
    )
    kept = {f: f"aggregates.{one.name}" for one in flags.aggregates for f in (*one.by, *one.of)}
    if label_time in kept and label_time != time:
        raise BadUsage(f"{kept[label_time]} names the label's time, which no event has yet")
    if label_time:
        kept[label_time] = LABEL_TIME_OPTIONS
    if time:
        kept[time] = "--time" if flags.time else "input.time, which --time overrides,"
    return RawColumns(time, label_time, kept)


def check_has_ids(flags: ColumnFlags, has_ids: bool, names: Sequence[str]) -> None:
    if flags.has_labels_apart and not has_ids:
        raise BadUsage(f"--labels are joined by id: name its column with --id; {listing(names)}")


def for_events_file(names: Sequence[str], flags: ColumnFlags) -> ColumnFlags:
    """With labels apart, --label names a column of the other file, which this one may have too."""
    if flags.has_labels_apart and flags.label:
        return replace(flags, label=same_name(flags.label, names))
    return flags


@dataclass(frozen=True)
class Roles:
    """The names of a table's label, id, weight, ignored and feature columns."""

    label: str | None
    id: str | None
    weight: str | None
    ignored: list[str]
    features: list[str]
    label_is_guessed: bool  # by its place, as nothing names it
    notes: list[str]


def assign_roles(
    names: Sequence[str], flags: ColumnFlags, config: InputConfig, marked: str | None = None
) -> Roles:
    """Give roles by the flags first, then by the config, then by the columns' names.

    `marked` is the column that the file itself marks as its label.
    """
    flags, raw = for_events_file(names, flags), raw_columns(names, flags, config)
    chosen = {
        role: find_column(wanted, names, f"--{role}")
        for role, wanted in (("label", flags.label), ("id", flags.id), ("weight", flags.weight))
        if wanted is not None
    }
    ignored = find_columns(flags.ignore, names, "--ignore")
    if len({*chosen.values(), *ignored}) < len(chosen) + len(set(ignored)):
        raise BadUsage("--label, --id, --weight and --ignore must name different columns")
    ignored += [name for name in config.ignore if name in names and name not in chosen.values()]
    ignored += raw.never_features

    # A column of lists is listed by what is in it: `readings.0`.
    listed = {part for name in config.features or () for part in _ways_to_name(name)}

    def unclaimed() -> list[str]:
        taken = {*chosen.values(), *ignored, *listed, *raw.kept}
        return [name for name in names if name not in taken]

    # A config's `label: label` may only name the field that a table's label is sent in. With inline
    # labels a guess would turn every event into a label, so there the config is taken literally.
    is_literal = flags.config_names_label and flags.has_inline_labels
    for role, path in (("label", config.label), ("id", config.id), ("weight", config.weight)):
        if role in chosen or path is None:
            continue
        if role == "label" and path == "label":
            name = same_name(path, unclaimed()) if is_literal else usual_label(unclaimed())
        elif role == "label" and flags.has_labels_apart:
            name = same_name(path, names)
        elif role == "id" and (path == "id" or names_the_key(path)):
            name = same_name(key_field(path) or "id", unclaimed())
        else:
            name = find_column(path, names, f"input.{role}, which --{role} overrides,")
        if name is not None:
            chosen[role] = name

    check_has_ids(flags, "id" in chosen, names)
    for role, name in chosen.items():
        if name in raw.kept:
            raise BadUsage(f"{raw.kept[name]} names {quoted(name)}, which is the {role}")

    may_guess = flags.may_guess_label and not (is_literal and not listed)
    label_is_guessed = "label" not in chosen and bool(unclaimed()) and may_guess
    notes = []
    if label_is_guessed and marked in unclaimed()[:-1]:
        reason = f", which the file marks as such, and not the last column, {quoted(names[-1])}"
        chosen["label"] = marked
        notes.append(label_note(marked, reason))
    elif label_is_guessed:
        chosen["label"] = unclaimed()[-1]
        notes.append(label_note(chosen["label"]))
    elif "label" not in chosen and flags.may_guess_label and is_literal and not listed:
        notes.append(
            "no column is called 'label', as input.label says; to use another, give --label"
        )
    elif "label" in chosen and flags.label is None and config.label == "label":
        rivals = {chosen["label"], *unclaimed()}
        others = [name for name in names if name in rivals]
        notes += usual_label_notes(chosen["label"], others) if flags.may_guess_label else []
    taken = {*chosen.values(), *ignored}
    features = [name for name in names if name not in taken and (name in listed or not listed)]
    if not (features or flags.aggregates):
        raise BadUsage(f"no column is left to learn from; {listing(names)}")
    if len(features) > limits.FEATURES:
        raise BadUsage(
            f"{len(features):,} columns are over the limit of {limits.FEATURES:,} features; "
            "leave some out with --ignore, or list those to use in input.features"
        )
    label, event_id, weight = (chosen.get(role) for role in ("label", "id", "weight"))
    ignored = list(dict.fromkeys(ignored))
    return Roles(label, event_id, weight, ignored, features, label_is_guessed, notes)


def label_note(name: str, reason: str = "") -> str:
    return f"the label is taken to be {quoted(name)}{reason}; if not, give --label"


def usual_label_notes(name: str, candidates: Sequence[str]) -> list[str]:
    """A `class` or a `target` that is not the last column may be a feature, as a ticket's is."""
    return [] if _folded(name) == "label" or name in candidates[-1:] else [label_note(name)]


def _ways_to_name(feature: str) -> set[str]:
    name = feature.removeprefix("features.")
    return {feature, name, re.sub(r"(\.\d+)+(\..*)?$", "", name)}


def usual_label(names: Collection[str]) -> str | None:
    return next(filter(None, (same_name(usual, names) for usual in _LABEL_NAMES)), None)


def could_be_classes(values: Iterable[Value]) -> bool:
    """False for the values of a quantity or an id, which a last column may well hold."""
    distinct = set(values)
    fractional = any(number % 1 > 0 for number in filter(None, map(as_number, distinct)))
    return len(distinct) <= (_MOST_FRACTIONAL_CLASSES if fractional else _MOST_CLASSES)


def find_column(wanted: str, names: Sequence[str], asked_by: str) -> str:
    if (name := same_name(wanted, names)) is not None:
        return name
    raise no_such_column(wanted, names, asked_by)


def no_such_column(wanted: str, names: Sequence[str], asked_by: str) -> BadUsage:
    close = difflib.get_close_matches(wanted, names, n=1)
    nearest = same_name(wanted, names) or next(iter(close), None)
    hint = f"did you mean {quoted(nearest)}?" if nearest else listing(names)
    return BadUsage(f"{asked_by} names {quoted(wanted)}, but there is no such column; {hint}")


def no_kept_column(wanted: str, names: Sequence[str], asked_by: str) -> BadUsage:
    """For one of `RawColumns.kept`."""
    error = no_such_column(wanted, names, asked_by)
    if asked_by != LABEL_TIME_OPTIONS:
        return error
    stop = "" if str(error).endswith("?") else "."
    return BadUsage(f"{error}{stop} If the labels are in another file, give it with --labels")


def find_columns(flags: Sequence[str], names: Sequence[str], asked_by: str) -> list[str]:
    """`a,b` is two columns, unless one has that very name."""
    parts = [part for flag in flags for part in ([flag] if flag in names else flag.split(","))]
    return [find_column(part.strip(), names, asked_by) for part in parts]


def same_name(wanted: str, names: Collection[str]) -> str | None:
    if wanted in names:
        return wanted
    return next((name for name in names if _folded(name) == _folded(wanted)), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"the columns are {', '.join(map(quoted, names[:_NAMES_SHOWN]))}{more}"
