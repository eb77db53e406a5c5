"""The model file, which `evaluate --save` and `Classifier.save` write and a snapshot embeds."""

from pathlib import Path
from typing import Any, NamedTuple

from levbag_core import archive
from levbag_core.archive import State
from levbag_core.learning import stored

FORMAT = 2  # It adds `labels`. A file without them is written as format 1, which 0.1 can open.
SNAPSHOT_FORMAT = 1
CHALLENGERS = "challengers"  # the part of a snapshot that holds them


class ModelFile(NamedTuple):
    """All that a learner has learned, and how the rows that it learned from were read."""

    learner: State
    input: dict[str, Any]  # the config's `input` section, as JSON values
    labels: list[str | int | float] | None = None  # a `Classifier`'s classes, in their own types

    def as_state(self) -> State:
        about = {"format": 1, "input": self.input}
        if self.labels is not None:
            about |= {"format": FORMAT, "labels": self.labels}
        return State({"trained": about, "learner": self.learner.meta}, self.learner.arrays)

    def write(self, path: Path) -> None:
        """The file is replaced whole or not at all."""
        archive.write_file(path, self.as_state())

    @classmethod
    def from_state(cls, state: State) -> "ModelFile":
        """A model file's contents, or a snapshot's champion. Raises `Damaged` or `NewerFormat`."""
        meta = state.meta
        if "service" in meta:
            _check_format(meta["service"]["format"], SNAPSHOT_FORMAT)
            about = meta["service"]["blueprint"]
        elif "trained" in meta:
            about = meta["trained"]
            _check_format(about["format"], FORMAT)
        else:
            raise archive.Damaged("the archive holds something else")
        stored.check_readable(meta["learner"])
        return cls(champion_of(state), about["input"], about.get("labels"))


def champion_of(state: State) -> State:
    """The learner of a model file or a snapshot, without the snapshot's challengers."""
    arrays = {k: v for k, v in state.arrays.items() if not k.startswith(f"{CHALLENGERS}/")}
    return State(state.meta["learner"], arrays)


def _check_format(found: int, newest: int) -> None:
    if found > newest:
        raise archive.NewerFormat(
            f"its format is {found}, and we read up to {newest}: upgrade to open it"
        )
