"""Model files and snapshots as the service opens them: with a checked `input`, and its errors."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from levbag.config.input import InputConfig
from levbag.errors import BadUsage, Failure
from levbag_core import archive
from levbag_core.archive import State
from levbag_core.encoding.spellings import ClassIndex
from levbag_core.learning import literal
from levbag_core.learning.artifact import ModelFile
from levbag_core.learning.learner import Learner
from levbag_core.model import ModelFull
from levbag_core.settings import spelled


class Trained(NamedTuple):
    """A learner's state, the input config under which it was learned, and where it left off."""

    learner: State
    input: InputConfig
    aggregates: State | None = None
    waiting: State | None = None

    def restore(self) -> Learner:
        try:
            return Learner.restore(self.learner, self.input.declared)
        except (KeyError, TypeError, ValueError) as error:
            raise BadUsage(f"the model in it is damaged: {error}") from error


def save_learner(
    learner: Learner,
    input: InputConfig,
    path: Path,
    aggregates: State | None = None,
    waiting: State | None = None,
) -> None:
    """The file is replaced whole or not at all."""
    section = input.model_dump(mode="json")
    try:
        ModelFile(learner.export(), section, None, aggregates, waiting).write(path)
    except OSError as error:
        raise Failure(f"Cannot save the model to {path}: {error.strerror}.") from error


def open_trained(data: bytes | memoryview) -> Trained:
    """The file's learner, or a snapshot's champion.

    Raises `BadUsage` with a cause that reads on from the file's name and a colon.
    """
    try:
        file = ModelFile.from_state(archive.unpack(data))
        if file.labels is not None:  # A `Classifier` wrote it.
            _check_classes(file.labels)
            file = file._replace(learner=literal.for_events(file.learner))
        if unknown := sorted(file.input.keys() - InputConfig.model_fields.keys()):
            raise archive.NewerFormat(f"it uses input.{unknown[0]}")
        input = InputConfig.model_validate(file.input)
        return Trained(file.learner, input, file.aggregates, file.waiting)
    except archive.NewerFormat as error:
        raise BadUsage(f"it needs a newer levbag: {error}") from error
    except archive.Damaged as error:
        raise BadUsage(f"it is damaged, or is no saved model: {error}") from error
    except ModelFull as error:
        raise BadUsage(f"{error}: fit it with a higher max_memory") from error
    except (KeyError, TypeError, ValueError) as error:
        raise BadUsage("it is a levbag archive, but holds no model that we can read") from error


def _check_classes(labels: Sequence[object]) -> None:
    """A `Classifier` tells apart more spellings than the service does."""
    index = ClassIndex()
    for label in labels:
        if (other := index.find(spelled(label))) is not None:
            raise BadUsage(
                f"its classes {labels[other]!r} and {label!r} are one label in an event: "
                "rename one, and fit it again"
            )
        index.add(spelled(label))
