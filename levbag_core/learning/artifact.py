"""The model file, which `evaluate --save` and `Classifier.save` write and a snapshot embeds."""

from pathlib import Path
from typing import Any, NamedTuple

from levbag_core import archive
from levbag_core.aggregates import stored as stored_aggregates
from levbag_core.archive import State
from levbag_core.learning import literal, stored
from levbag_core.settings import Settings

# Format 2 adds times, aggregates, experts, the flag rate, and in a model file `labels` and the
# waiting events. What uses none of those is written as format 1, which release 0.1 can open.
FORMAT = SNAPSHOT_FORMAT = 2
CHALLENGERS, AGGREGATES, WAITING = "challengers", "aggregates", "waiting"  # parts of an archive
_LATER_TYPES = {"time", "text", "tags"}


class ModelFile(NamedTuple):
    """All that a learner has learned, and how the rows that it learned from were read."""

    learner: State
    input: dict[str, Any]  # the config's `input` section, as JSON values
    labels: list[str | int | float] | None = None  # a `Classifier`'s classes, in their own types
    aggregates: State | None = None
    waiting: State | None = None  # the events that had no label yet, in the service's own form
    # From a `Classifier` that goes by name: `names` in order, `has_names`, `categorical`, `text`.
    columns: dict[str, Any] | None = None

    def as_state(self) -> State:
        parts = {AGGREGATES: self.aggregates, WAITING: self.waiting}
        meta, arrays = stored.nested({name: part for name, part in parts.items() if part})
        is_plain = self.labels is None and not meta and not has_times(self.input)
        is_plain &= not needs_format_2(self.learner)
        about = {"format": 1 if is_plain else FORMAT, "input": self.input}
        own = {"labels": self.labels, "columns": self.columns}
        about |= {key: value for key, value in own.items() if value is not None}
        meta |= {"trained": about, "learner": self.learner.meta}
        return State(meta, self.learner.arrays | arrays)

    def write(self, path: Path) -> None:
        """The file is replaced whole or not at all."""
        archive.write_file(path, self.as_state())

    @classmethod
    def from_state(cls, state: State) -> "ModelFile":
        """A model file's contents, or a snapshot's champion. Raises `Damaged` or `NewerFormat`."""
        meta = state.meta
        if "classifier" in meta:
            return cls(*literal.from_release_0_1(state))
        if "service" in meta:
            _check_format(meta["service"]["format"], SNAPSHOT_FORMAT)
            about = meta["service"]["blueprint"]
        elif "trained" in meta:
            about = meta["trained"]
            _check_format(about["format"], FORMAT)
        else:
            raise archive.Damaged("the archive holds something else")
        stored.check_readable(meta["learner"])
        waiting = stored.part(state, WAITING) if WAITING in meta else None
        learner, aggregates = champion_of(state), aggregates_of(state)
        labels, columns = about.get("labels"), about.get("columns")
        return cls(learner, about["input"], labels, aggregates, waiting, columns)


def champion_of(state: State) -> State:
    """The learner of a model file or a snapshot, without the other parts."""
    others = tuple(f"{name}/" for name in (CHALLENGERS, AGGREGATES, WAITING))
    arrays = {name: array for name, array in state.arrays.items() if not name.startswith(others)}
    return State(state.meta["learner"], arrays)


def aggregates_of(state: State) -> State | None:
    """Those of a model file or a snapshot. Raises `NewerFormat`."""
    if AGGREGATES not in state.meta:
        return None
    stored_aggregates.check_readable(state.meta[AGGREGATES])
    return stored.part(state, AGGREGATES)


def has_times(input: dict[str, Any]) -> bool:
    """Whether an `input` section uses what format 1 lacks."""
    types = input.get("features") or input.get("types") or {}
    return "time" in input or "day_first" in input or bool(_LATER_TYPES & {*types.values()})


def has_flag_settings(settings: Settings) -> bool:
    """Format 1 lacks both."""
    return settings.flag_rate is not None or settings.flag_window is not None


def needs_format_2(learner: State) -> bool:
    return bool(stored.recipe_of(learner).experts) or has_flag_settings(stored.settings_of(learner))


def _check_format(found: int, newest: int) -> None:
    if found > newest:
        raise archive.NewerFormat(
            f"its format is {found}, and we read up to {newest}: upgrade to open it"
        )
