"""A trained learner in a file: one from `levbag evaluate --save`, or a service's snapshot."""

from pathlib import Path
from typing import Any, NamedTuple

from levbag.config.schema import InputConfig
from levbag.errors import BadUsage, Failure
from levbag_core import archive
from levbag_core.archive import State
from levbag_core.learning import stored
from levbag_core.learning.learner import Learner

FORMAT = 1
SNAPSHOT_FORMAT = 1
CHALLENGERS = "challengers"  # the part of a snapshot that holds them


class Trained(NamedTuple):
    """A learner's state, and the input config under which it was learned."""

    learner: State
    input: InputConfig

    def as_state(self) -> State:
        about = {"format": FORMAT, "input": self.input.model_dump(mode="json")}
        return State({"trained": about, "learner": self.learner.meta}, self.learner.arrays)

    def restore(self) -> Learner:
        try:
            return Learner.restore(self.learner, self.input.declared)
        except (KeyError, TypeError, ValueError) as error:
            raise BadUsage(f"the model in it is damaged: {error}") from error


def save_learner(learner: Learner, input: InputConfig, path: Path) -> None:
    """The file is replaced whole or not at all."""
    try:
        archive.write_file(path, Trained(learner.export(), input).as_state())
    except OSError as error:
        raise Failure(f"Cannot save the model to {path}: {error.strerror}.") from error


def open_trained(data: bytes | memoryview) -> Trained:
    """The file's learner, or a snapshot's champion.

    Raises `BadUsage` with a cause that reads on from the file's name and a colon.
    """
    try:
        state = archive.unpack(data)
        input = _input_of(state.meta)
        stored.check_readable(state.meta["learner"])
        return Trained(champion_of(state), input)
    except archive.NewerFormat as error:
        raise BadUsage(f"it needs a newer levbag: {error}") from error
    except archive.Damaged as error:
        raise BadUsage(f"it is damaged, or is no saved model: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise BadUsage("it is a levbag archive, but holds no model that we can read") from error


def champion_of(state: State) -> State:
    arrays = {k: v for k, v in state.arrays.items() if not k.startswith(f"{CHALLENGERS}/")}
    return State(state.meta["learner"], arrays)


def _input_of(meta: dict[str, Any]) -> InputConfig:
    if "service" in meta:
        found, newest = meta["service"]["format"], SNAPSHOT_FORMAT
    elif "trained" in meta:
        found, newest = meta["trained"]["format"], FORMAT
    elif "model" in meta:
        raise BadUsage(
            "it was written by Classifier.save, and knows its features only by position, whereas "
            "events name theirs. Train with `levbag evaluate SOURCE --save FILE` instead"
        )
    else:
        raise archive.Damaged("the archive holds something else")
    if found > newest:
        raise archive.NewerFormat(f"its format is {found}, and we read up to {newest}")
    input = (meta["service"]["blueprint"] if "service" in meta else meta["trained"])["input"]
    if unknown := sorted(input.keys() - InputConfig.model_fields.keys()):
        raise archive.NewerFormat(f"it uses input.{unknown[0]}")
    return InputConfig.model_validate(input)
