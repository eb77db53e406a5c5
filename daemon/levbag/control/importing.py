"""Whether a model that was trained elsewhere can serve here, and with which settings."""

import re
from collections.abc import Collection, Iterator

from levbag.config.input import InputConfig
from levbag.config.schema import CHALLENGER_NAME, CHAMPION, FORMER
from levbag.errors import BadUsage
from levbag.models.artifact import Trained
from levbag.models.imported import under_config
from levbag.models.spec import ModelSpec
from levbag_core.aggregates.stored import definitions_in
from levbag_core.archive import State
from levbag_core.encoding.values import FeatureType, Markers, quoted, spoken
from levbag_core.features.computed import time_features
from levbag_core.features.input_rules import feature_name, with_parents
from levbag_core.learning import stored
from levbag_core.model import ModelFull
from levbag_core.settings import Settings

_MOST_SHOWN = 5


def check_challenger_name(name: str) -> None:
    if not re.fullmatch(CHALLENGER_NAME, name):
        raise BadUsage(
            f"{quoted(name)} can't be a challenger's name. Use up to 63 letters, digits, dots, "
            "underscores and hyphens, and start with a letter or a digit."
        )
    if name in (CHAMPION, FORMER):
        raise BadUsage(f"levbag uses the name {name} itself. Choose another for the challenger.")


def fitted(
    trained: Trained, spec: ModelSpec, in_use: Collection[str] = (), challenger: str | None = None
) -> State:
    """The learner to swap in, as the champion or as the challenger of that name.

    `in_use` names the features that the events are known to have.

    Raises `BadUsage` with a cause that reads on from the file's name and a colon.
    """
    parts = stored.Parts.of(trained.learner)
    if not parts.tally.learned:
        raise BadUsage("its model has learned nothing")
    features = parts.schema.feature_types
    computed = dict(_computed(features, trained, spec))
    raw = {name: kind for name, kind in features.items() if name not in computed}
    problems = list(dict.fromkeys(filter(None, computed.values())))
    if problems := [*problems, *_mismatches(raw, trained.input, spec.input_config)]:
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
    section, wanted = _section(spec, challenger)
    try:
        return under_config(trained.learner, wanted)
    except ModelFull as error:
        raise BadUsage(f"{section}.{error}: raise it, or train with this config") from error
    except ValueError as error:
        raise BadUsage(f"its learner can't take the config's {section}.{error}") from error


def _section(spec: ModelSpec, challenger: str | None) -> tuple[str, Settings]:
    """The name and the settings of the config's section that the model comes under."""
    model = spec.settings
    if challenger is None:
        return "model", model
    if challenger in spec.challengers:
        return f"challengers.{challenger}", spec.challenger_settings[challenger]
    return "model", Settings(max_memory=model.max_memory, threads=model.threads)


def _computed(
    features: Collection[str], trained: Trained, spec: ModelSpec
) -> Iterator[tuple[str, str | None]]:
    """The features that levbag computed in its training, each with why it wouldn't do so here."""
    theirs, ours = time_features(trained.input), time_features(spec.input_config)
    for field, names in theirs.items():
        is_own = field == feature_name(trained.input.time or "")
        where = "input.time" if is_own else "a time in input.types"
        problem = f"it uses the time in {quoted(field)}, which is not {where} here, or is ignored"
        is_same = ours.get(field) == names
        yield from ((name, None if is_same else problem) for name in names if name in features)
    here = {one.name: one for one in spec.definitions}
    for one in definitions_in(trained.aggregates) if trained.aggregates else ():
        own = here.get(one.name)
        for name in filter(one.gives, features):
            if own is None or own.by != one.by:
                yield (
                    name,
                    f"it uses aggregates.{one.name}, by {', '.join(one.by)}, which is not here",
                )
            else:
                lacking = f"it uses the feature {quoted(name)}, which aggregates.{one.name} lacks"
                yield name, None if own.gives(name) else lacking


def _mismatches(
    features: dict[str, FeatureType], theirs: InputConfig, ours: InputConfig
) -> Iterator[str]:
    declared, ignored = ours.declared, ours.ignored
    roles = {ours.id: "id", ours.label: "label", ours.weight: "weight"}
    roles[ours.time and feature_name(ours.time)] = "time"
    for name, kind in features.items():
        uses = f"it uses the feature {quoted(name)}"
        if not ignored.isdisjoint(with_parents([name])):
            yield f"{uses}, which input.ignore leaves out"
        elif name in roles and name not in declared:
            yield f"{uses}, which is input.{roles[name]} here"
        elif ours.features and name not in declared:
            yield f"{uses}, which input.features doesn't list"
        elif kind == "tags" and name not in declared:
            yield f"{uses} as tags, which input.types doesn't declare here"
        elif declared.get(name, kind) not in (kind, theirs.declared.get(name)):
            yield f"{uses} as {spoken(kind)}, which is declared as {spoken(declared[name])} here"
    for one, other, where in ((theirs, ours, "in its training"), (ours, theirs, "here")):
        markers = Markers(other.missing)
        for marker in one.missing:
            if marker not in markers:
                yield f"input.missing has {quoted(marker)} only {where}"
