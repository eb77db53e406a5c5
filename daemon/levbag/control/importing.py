"""Whether a model that was trained elsewhere can serve here, and with which settings."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.models.artifact import Trained
from levbag.models.decisions import DECISIONS
from levbag.models.spec import ModelSpec
from levbag_core.archive import State
from levbag_core.encoding.values import FeatureType, Markers, quoted
from levbag_core.learning import stored
from levbag_core.model import ModelFull

_RESOURCE_SETTINGS = ("max_memory", "threads")  # always the config's, by which a pod is sized
# These are the config's if it has them.
_DECISION_SETTINGS = (*DECISIONS, "negative_weights")
_MOST_SHOWN = 5


def fitted(trained: Trained, spec: ModelSpec, in_use: Collection[str] = ()) -> State:
    """The learner to swap in. `in_use` names the features that the events are known to have.

    Raises `BadUsage` with a cause that reads on from the file's name and a colon.
    """
    parts = stored.Parts.of(trained.learner)
    if not parts.tally.learned:
        raise BadUsage("its model has learned nothing")
    features = parts.schema.feature_types
    if problems := list(_mismatches(features, trained.input, spec.input_config)):
        more = len(problems) - _MOST_SHOWN
        lines = [*problems[:_MOST_SHOWN], *([f"and {more} more"] if more > 0 else [])]
        raise BadUsage(
            "its model doesn't match the config's input:\n  "
            + "\n  ".join(lines)
            + "\nTrain it with `levbag evaluate SOURCE --config CONFIG --save FILE`, "
            "or change the config first"
        )
    if features and in_use and features.keys().isdisjoint(in_use):
        raise BadUsage(
            f"its features, such as {quoted(min(features))}, include none of the serving model's, "
            f"such as {quoted(min(in_use))}. Name the source's columns as the events' fields. If "
            "the events have changed, run `levbag reset --fresh-model` first"
        )
    wanted = spec.settings
    ours = {key: getattr(wanted, key) for key in (*_RESOURCE_SETTINGS, *_DECISION_SETTINGS)}
    given = {key: value for key, value in ours.items() if value is not None}
    try:
        settings = replace(stored.settings_of(trained.learner), **given)
        return stored.with_settings(trained.learner, settings)
    except ModelFull as error:
        raise BadUsage(f"model.{error}: raise it, or train with this config") from error
    except ValueError as error:
        raise BadUsage(f"its learner can't take the config's model.{error}") from error


def _mismatches(
    features: dict[str, FeatureType], theirs: InputConfig, ours: InputConfig
) -> Iterator[str]:
    declared, ignored = ours.declared, ours.ignored
    roles = {ours.id: "id", ours.label: "label", ours.weight: "weight"}
    for name, kind in features.items():
        steps = name.split(".")
        uses = f"it uses the feature {quoted(name)}"
        if any(".".join(steps[: n + 1]) in ignored for n in range(len(steps))):
            yield f"{uses}, which input.ignore leaves out"
        elif name in roles and name not in declared:
            yield f"{uses}, which is input.{roles[name]} here"
        elif ours.features and name not in declared:
            yield f"{uses}, which input.features doesn't list"
        elif declared.get(name, kind) != kind:
            yield f"{uses} as a {kind}, which is declared as a {declared[name]} here"
    for one, other, where in ((theirs, ours, "in its training"), (ours, theirs, "here")):
        markers = Markers(other.missing)
        for marker in one.missing:
            if marker not in markers:
                yield f"input.missing has {quoted(marker)} only {where}"
